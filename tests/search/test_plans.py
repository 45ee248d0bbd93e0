"""What each part of a plan does to the answer."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import torch
from helpers import ffmpeg

from artstvg_cli import Result
from artstvg_cli.core.boxes import box_area, box_intersection, box_iou
from artstvg_cli.core.pace import Pace
from artstvg_cli.index.reading import read_visits
from artstvg_cli.index.window import unpack
from artstvg_cli.query.embedding import OtherKinds
from artstvg_cli.query.other_kinds import kinds_for
from artstvg_cli.query.reader import read
from artstvg_cli.search.whether.verification import best_other_kind
from artstvg_cli.search.who.unlisted import NounProposer
from artstvg_cli.video import Recording, open_footage


@pytest.fixture(scope="module")
def cyclist(bikes, tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "cyclist.mp4"
    ffmpeg("-ss", 4.3, "-i", bikes, "-t", 1, path)
    return path


def test_rewordings_and_alternatives_give_one_answer(agreeing, cyclist):
    same = "a cyclist", "THE CYCLISTS!", "is there a cyclsit?", "a giraffe or a cyclist"
    first, *others, twice = agreeing.ground(cyclist, [*same, "a cyclist or a man"]).results
    assert first.tubes and all(other.tubes == first.tubes for other in others)
    overlaps = [box_iou(x.boxes_at(0.5), first.tubes[0].boxes_at(0.5)) for x in twice.tubes]
    assert sum(overlap > 0.5 for overlap in overlaps) == 1


def test_the_box_goes_on_the_part(agreeing, cyclist):
    man, helmet = agreeing.ground(cyclist, ["a man", "the man's helmet"]).results
    (part,) = helmet.tubes
    whole, box = man.tubes[0].boxes_at(part.middle), part.boxes_at(part.middle)
    assert box_area(box) < 0.25 * box_area(whole) and box[3] < (whole[1] + whole[3]) / 2
    assert box_intersection(box, whole) > 0.5 * box_area(box)


def test_the_table_names_the_weakest_part_and_the_result_holds_the_plan(
    artstvg, verifier, cyclist, tmp_path
):
    query = "a man in a helmet with an umbrella"
    done = artstvg("ground", cyclist, query, "--no-video", "--threshold", 1, cwd=tmp_path)
    path = tmp_path / "artstvg-out/cyclist.json"
    (answer,) = Result.load(path).results
    scores = {part.text: part.score for part in answer.best_rejected.evidence}
    assert scores["a man in a helmet"] > 0.5 > scores["a man with an umbrella"]
    assert 'weakest: "a man with an umbrella"' in done.stdout and answer.plan == read(query)
    saved = json.loads(path.read_text())["results"][0]["plan"]
    assert saved == json.loads(json.dumps(asdict(read(query))))


def test_a_subject_must_beat_other_kinds(agreeing, cyclist):
    # The zone leaves out a blur behind the bicycle, which some processors take for a boat.
    options = {"threshold": 0, "top": 1, "zones": ["60%,96%,100%,100%"]}
    right, wrong = agreeing.ground(cyclist, ["a bicycle", "a boat"], **options).results
    assert right.tubes[0].evidence[-1].score > 0.9 > 0.1 > wrong.tubes[0].evidence[-1].score
    assert wrong.tubes[0].score < 0.1


def test_a_kinds_other_names_are_not_other_kinds():
    assert kinds_for("a puppy", "animal")["a dog"] and not kinds_for("a puppy", "animal")["a cat"]
    assert not kinds_for("an animal", "animal") and not kinds_for("a man", "person")
    kinds = OtherKinds(torch.eye(3)[:1], torch.eye(3)[1:], ("a cat", "a fox"))
    assert best_other_kind(kinds, np.array([[0.1, 0.05, 0.09]])) == ("a fox", 0)
    assert best_other_kind(kinds, np.array([[0.1, 0.15, 0.09]])) == ("a cat", 1)


def test_a_noun_that_is_not_an_everyday_one_proposes_boxes(first_pass, bikes):
    grounder = first_pass.open_grounder
    fence, car = (x for (x,) in grounder.embedder.queries(["a fence", "a car"]))
    assert fence.is_unlisted and not car.is_unlisted
    detector, text = grounder.index.models.detector, fence.embeddings.detector[:1]
    with torch.inference_mode():
        stretch, _ = read_visits(grounder.index, Recording(open_footage(bikes, (6, 7))))
        proposer, slots = (
            NounProposer(detector, text, "fence", Pace(3.2, 3.2)),
            len(stretch.window.ids),
        )
        extended = proposer.extend(stretch, 7).window
        logits = detector.logits(unpack(extended.embedding), extended.extras, text)[..., 0]
    logits = logits.where(extended.seen, -torch.inf)
    assert logits[:, slots:].max() > logits[:, :slots].max() + 0.5
    left, _, right, _ = extended.box[:, slots:].flatten(0, 1)[logits[:, slots:].argmax()]
    assert right - left > 0.8  # the fence runs across the whole picture
