import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import assert_refused, ffmpeg, read_all, run, tube
from PIL import Image

from artstvg_cli import ArtstvgError
from artstvg_cli.cascade.losses import boundary_bumps, boundary_kl
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.evaluation.overlap import best_overlap
from artstvg_cli.query.embedding import TextEmbedder
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.training.compose import compose_scene, compose_stay
from artstvg_cli.training.crowds import compose_crowd, describe_people, stills_in
from artstvg_cli.training.questions import STAY, as_written, rewrites
from artstvg_cli.training.validate import choose_threshold


def sample(query):
    return Sample(query, Path("v.mp4"), query, (tube(0, 1),))


def test_boundary_loss_is_nil_at_the_truth_and_for_an_absent_target():
    inside = torch.zeros(2, 20).bool()
    inside[0, 5:12] = True
    bumps, counts = boundary_bumps(inside), torch.ones(2, 20).bool()
    assert bumps[0].argmax(0).tolist() == [5, 11] and not bumps[1].any()
    logits = (bumps + 1e-6).log()
    logits[1] = torch.randn(20, 2)
    assert boundary_kl(logits, bumps, counts).abs() < 1e-4
    assert boundary_kl(logits.roll(4, 1), bumps, counts) > 0.1


def test_rewrites_are_true_when_shortened_and_false_when_changed():
    target = sample("a man in a red shirt kicks a ball")
    vague, other = sample("a man runs"), sample("a man in blue sits")
    questions = {q.text: q for q in rewrites(target, [vague, other])}
    short = questions["a man in a red shirt"]
    assert (short.true_of, short.false_of) == ((target,), (other,))
    recoloured = [q for text, q in questions.items() if "red" not in text.split()]
    assert recoloured and all(q.false_of == (target,) and not q.true_of for q in recoloured)


def test_a_true_sentence_never_comes_back_as_a_false_one():
    for number in range(20):
        target = sample(f"the left man in black throws {number} balls")
        assert all(q.true_of for q in rewrites(target, []) if q.text == target.query)


def test_a_sentence_is_no_negative_for_what_it_may_describe():
    same, woman = sample("a man is running"), sample("a woman runs")
    assert as_written("a man runs", [same, woman], lambda a, b: True).false_of == (woman,)


def test_the_threshold_falls_between_present_and_absent():
    chosen = choose_threshold([0.7, 0.8, 0.9], [0.1, 0.2, 0.3])
    assert chosen == {"threshold": pytest.approx(0.5, abs=0.02), "balanced_accuracy": 100}


def test_a_composed_scenes_labels_lie_on_its_subject(numbered, tmp_path):
    # The subject is the black strip of a clip's first frame; the backdrop has it painted out.
    strip = Sample("a", numbered, "a strip", (tube(0, 0.1, (0, 0, 320, 40)),))
    (label,) = compose_scene([strip], [], tmp_path / "scene.mp4", seed=1)
    frames = {frame.time_s: frame.rgb for frame in read_all(tmp_path / "scene.mp4")}
    assert label.events
    for timed in (timed for event in label.events for timed in event.boxes):
        x1, y1, x2, y2 = map(round, timed.box)
        assert np.median(frames[timed.time][y1:y2, x1:x2]) < 30 < np.median(frames[timed.time])


def test_a_composed_stay_labels_only_the_action(numbered, tmp_path):
    # The subject is the strip that counts frames, so it changes only while it acts.
    strip = Sample("a", numbered, "a strip jumps", (tube(0, 3, (0, 0, 320, 40)),))
    (label,) = compose_stay([strip], [], tmp_path / "stay.mp4", seed=2)
    (event,) = label.events
    x1, y1, x2, y2 = map(round, event.boxes[0].box)
    read = {f.time_s: f.rgb[y1:y2, x1:x2] for f in read_all(tmp_path / "stay.mp4")}
    cells = {t: tuple(rgb[len(rgb) // 2, 19::38, 0] > 128) for t, rgb in read.items()}
    assert len({cells[timed.time] for timed in event.boxes}) == len(event.boxes) > 8
    assert cells[event.start - 0.625] == cells[event.start]
    assert not list(rewrites(replace(label, kind=STAY), []))


def test_people_are_described_and_cross_a_scene_inside_their_labels(first_pass, tmp_path):
    rgb, mask = np.full((300, 400, 3), 150, np.uint8), np.zeros((300, 400), np.uint8)
    for level, (left, top_rgb) in enumerate([(60, (200, 20, 30)), (260, (20, 150, 40))], 1):
        for part, (x, y, width, height) in (
            ((225, 180, 150), (18, 30, 24, 30)),
            (top_rgb, (0, 60, 60, 100)),
            ((20, 20, 25), (6, 160, 20, 110)),
            ((20, 20, 25), (34, 160, 20, 110)),
        ):
            where = np.s_[y : y + height, left + x : left + x + width]
            rgb[where], mask[where] = part, level
    Image.fromarray(rgb).save(tmp_path / "a.jpg")
    with pytest.raises(ArtstvgError, match=r"no NAME\.jpg with a NAME-mask\.png"):
        stills_in(tmp_path)
    Image.fromarray(mask).save(tmp_path / "a-mask.png")
    people = describe_people(stills_in(tmp_path), first_pass.grounder.index.models.appearance)
    assert [person.description.split()[4] for person in people] == ["red", "green"]

    (label,) = compose_crowd(people[:1], tmp_path / "crowd.mp4", seed=2)
    frames = {frame.time_s: frame.rgb for frame in read_all(tmp_path / "crowd.mp4")}
    timed = label.events[0].boxes[len(label.events[0].boxes) // 2]
    x1, y1, x2, y2 = map(round, timed.box)
    red, green, _ = frames[timed.time][y1 + (y2 - y1) // 3, (x1 + x2) // 2]
    assert label.query.startswith(people[0].description) and red > 150 > 80 > green


def write_labels(path, video, boxes):
    event = {"start": 1.0, "end": 2.4, "boxes": boxes}
    record = {"id": "a", "video": str(video), "query": "a man on a bike", "events": [event]}
    path.write_text(json.dumps(record))
    return path


def test_labels_without_boxes_and_a_taken_name_are_refused(bikes, tmp_path):
    labels = write_labels(tmp_path / "labels.jsonl", bikes, [])
    assert_refused(run("train", labels, cwd=tmp_path), 1, labels, "without boxes")
    write_labels(labels, bikes, [[1, 0, 0, 9, 9]])
    assert_refused(run("train", labels, "-o", labels), 1, labels, "already exists")


def test_training_learns_its_labels_and_ground_takes_the_checkpoint(
    artstvg, first_pass, bikes, tmp_path, monkeypatch
):
    # Embedding the reference phrases takes a minute, and the shipped model holds them already.
    monkeypatch.setattr(TextEmbedder, "references", lambda *_: load_checkpoint("open").references)
    ffmpeg("-ss", 3, "-i", bikes, "-t", 3.5, clip := tmp_path / "clip.mp4")
    labels = write_labels(tmp_path / "labels.jsonl", clip, [[1.7, 360, 10, 490, 250]])
    checkpoint = tmp_path / "own.safetensors"
    done = artstvg("train", labels, "-o", checkpoint, "--scenes", "0", "--epochs", "60", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["checkpoint"] == str(checkpoint)
    assert load_checkpoint(checkpoint).network.cascade.temporal_head[-1].weight.any()
    (label,) = read_manifest(labels)
    before, after = (
        first_pass.with_options(model=m).ground(clip, label.query).results[0]
        for m in ("prior", checkpoint)
    )
    assert after.tubes
    assert best_overlap(after, label)[0] > best_overlap(before, label)[0] + 0.03


def test_the_fine_tuning_example_starts_from_the_shipped_weights_and_learns(
    first_pass, bikes, tmp_path
):
    script = Path(__file__).parents[2] / "examples/fine_tune.py"
    lines = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True).splitlines()
    before, after = (np.array(json.loads(line.partition(" is ")[2])) for line in lines[-2:])
    label = [360, 10, 490, 250]
    assert np.abs(after - label).sum() < np.abs(before - label).sum() / 3
    # The box shows what was learnt. The score need not rise, since the shipped model already finds
    # this man at about 0.74, but he must still be found.
    tuned = first_pass.with_options(model=tmp_path / "mine.safetensors")
    assert tuned.ground(bikes, "a man on a bike").results[0].tubes
    shipped, mine = (load_checkpoint(name) for name in ("open", tmp_path / "mine.safetensors"))
    assert mine.config == shipped.config
    assert 0 < (mine.network.norm.weight - shipped.network.norm.weight).abs().max() < 0.05
