"""With the real models: who was there, learning from a review, and an action by example."""

import json
import shutil

import pytest
from helpers import assert_refused, ffmpeg
from scripted import hits_of, served, until

from artstvg_cli import Result
from artstvg_cli.outputs.review.identity import hit_id
from artstvg_cli.outputs.review.matching import with_places
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.training.reviews import samples_in

QUERY = "a cyclist in a helmet"


@pytest.fixture(scope="module")
def cams(bikes, tmp_path_factory):
    """Two cameras, which see the same cyclist from either side."""
    folder = tmp_path_factory.mktemp("cams")
    for name, turn in ("door", "null"), ("yard", "hflip"):
        # What is cut off is a helmet on a scooter, which the detector takes for a person.
        view = f"crop=568:272:0:0,{turn}"
        ffmpeg("-ss", 4, "-t", 1.4, "-i", bikes, "-vf", view, folder / f"{name}.mp4")
    return folder


@pytest.fixture
def review_of(artstvg, cams, tmp_path):
    def write(verdict):
        """It decides on the door's best hit."""
        assert artstvg("ground", cams / "door.mp4", QUERY, "--no-video", "-o", tmp_path).stdout
        result = Result.load(tmp_path / "door.json")
        key = hit_id(result, result.hits[0])
        decisions = with_places({key: {"id": key, "verdict": verdict}}, [result])
        path = tmp_path / "leads.review"
        path.write_text(json.dumps({"review": 2, "decisions": [*decisions.values()]}))
        return path

    return write


def test_an_overview_lists_and_counts_with_no_query(artstvg, cams):
    done = artstvg("overview", cams, "--json", "--every", 1)
    door, yard = map(json.loads, done.stdout.splitlines())
    assert door["video"]["path"].endswith("door.mp4") and done.returncode == 0
    for one in door, yard:
        # Someone stands behind him. The car is at the edge of being listed.
        assert one["counts"] | {"car": 1} == {"person": 2, "bicycle": 1, "car": 1}
        assert all(x["start"] < 0.5 and x["end"] > 1 for x in one["visits"])
        assert [x["counts"] for x in one["stretches"]] == [one["counts"]] * 2
    table = artstvg("overview", cams).stdout
    assert "In 2 videos" in table and "person: 4" in table and "█" in table
    assert_refused(artstvg("overview", cams, "--every", 0), 2, "--every")


@pytest.mark.parametrize("has_result", [True, False])
def test_a_rejection_teaches_another_cameras_search(session, cams, review_of, has_result):
    review = review_of("reject")
    if not has_result:  # the door is then searched again
        (review.parent / "door.json").unlink()
    (before,), (after,) = (
        session.ground(cams / "yard.mp4", QUERY, **x).results for x in ({}, {"review": review})
    )
    assert before.tubes and not after.tubes
    (fallen,) = (x for x in after.possible if x.boxes == before.top.boxes)
    assert fallen.learnt.score_before == before.top.score
    assert fallen.evidence[-1].text.startswith("looks like the rejected hit")


def test_a_folder_that_is_done_is_ranked_again_when_it_gets_a_review(artstvg, cams, review_of):
    out = (review := review_of("reject")).parent / "out"
    for options, found in ((), True), (("--review", review), False):
        done = artstvg("ground", cams, QUERY, "--json", "--no-video", "-o", out, *options)
        answers = [json.loads(line)["results"][0] for line in done.stdout.splitlines()]
        assert [bool(x["tubes"]) for x in answers] == [found, found], done.stderr


def test_a_review_is_labels_to_train_on(artstvg, review_of, tmp_path):
    review, mine = review_of("keep"), tmp_path / "mine.safetensors"
    (sample,), kept = samples_in([review], None), Result.load(tmp_path / "door.json").hits[0].tube
    assert (sample.query, sample.events[0].boxes) == (QUERY, kept.boxes)
    done = artstvg("train", "--review", review, "-o", mine, "--scenes", 0, "--epochs", 3)
    assert done.returncode == 0, done.stderr
    shipped, tuned = (load_checkpoint(name).network.norm.weight for name in ("open", mine))
    assert 0 < (tuned - shipped).abs().max() < 0.05


def test_the_page_goes_from_a_visit_to_its_subject_and_learns(page, session, cams, tmp_path):
    with served(session, shutil.copytree(cams, tmp_path / "cams"), output=tmp_path / "out") as api:
        until(lambda: api.json("GET", "status")["ready"])
        page.open(api.url)
        page.until_text("#progress", "person: 4")
        page.click_card("person")
        page.press("l")
        page.until("search.latest?.state == 'done'")
        sections = api.json("GET", f"searches/{page.js('search.id')}")["sections"]
        assert [x["hits"][0]["kind"] for x in sections] == ["hit", "hit"]

        search = api.search(QUERY)
        assert [x["kind"] for x in hits_of(search)].count("hit") == 2
        page.open(f"{api.url}#{search['id']}")
        page.click_card("found")
        page.press("x")
        page.until_text("#list", "↓")
        page.press("u")
        page.until(lambda: "↓" not in page.text("#list"))
