import json
import pickle

import numpy as np
from helpers import ffmpeg, tube

from artstvg_cli.search.config import ModelConfig
from artstvg_cli.search.subjects import Descriptor, Subjects, mean_of_best

MAX_DISTANCE = ModelConfig().max_subject_distance


def person(who, noise=0.0, seed=0, has_crop=True):
    """One of many people, seen with some noise."""
    theirs, rng = np.random.default_rng(who), np.random.default_rng([who, seed])
    embedding, appearance = theirs.normal(size=(2, 64)) + noise * rng.normal(size=(2, 64))
    return Descriptor(
        embedding, theirs.dirichlet(np.full(100, 0.1), 3) ** 0.5, appearance * has_crop
    )


def numbers(subjects, *stays):
    return [subjects.number(tube(start, end), seen) for start, end, seen in stays]


def test_one_who_returns_keeps_a_number_and_another_gets_the_next():
    stays = (0, 5, person(1)), (6, 9, person(2)), (3600, 3605, person(1, 0.3)), (20, 25, person(3))
    assert numbers(Subjects(MAX_DISTANCE), *stays, (30, 35, person(2, has_crop=False))) == [
        1,
        2,
        1,
        3,
        2,
    ]


def test_twins_in_sight_together_are_two():
    assert numbers(Subjects(MAX_DISTANCE), (0, 9, person(1)), (4, 12, person(1))) == [1, 2]
    assert numbers(Subjects(MAX_DISTANCE), (0, 9, person(1)), (8.5, 12, person(1))) == [1, 1]


def test_what_is_remembered_stops_growing_and_a_regular_is_not_forgotten(monkeypatch):
    monkeypatch.setattr("artstvg_cli.search.subjects.MAX_SUBJECTS", 8)
    subjects, sizes = Subjects(MAX_DISTANCE), []
    for n in range(200):
        stays = (20 * n, 20 * n + 5, person(0, 0.1, n)), (20 * n + 10, 20 * n + 15, person(n + 1))
        assert numbers(subjects, *stays) == [1, n + 2]
        sizes.append(len(pickle.dumps(subjects)))
    assert sizes[-1] < 1.02 * sizes[20]


def test_a_tube_is_known_by_its_frames_that_are_most_like_the_query():
    by_frame = np.array([person(2)] * 30 + [person(1, 0.2, n) for n in range(8)])
    seen = mean_of_best(by_frame, np.repeat([0.4, 0.9], [30, 8]), 8)
    assert seen.distance(person(1)) < 0.05 < MAX_DISTANCE
    assert seen.distance(person(2)) > MAX_DISTANCE


def test_a_real_person_is_recognised_after_a_cut_to_another(artstvg, bikes, tmp_path):
    shots = "4.3:4.9", "6:6.3", "1.25:1.85", "6.3:6.6", "4.9:5.4"  # with a fence between them
    cut = "".join(f"[0]trim={x},setpts=2*(PTS-STARTPTS)[s{n}];" for n, x in enumerate(shots))
    cut += "[s0][s1][s2][s3][s4]concat=5"
    ffmpeg("-i", bikes, "-filter_complex", cut, tmp_path / "back.mp4")
    options = "--no-video", "--verifier", "none", "--threshold", 0.7
    done = artstvg("ground", "back.mp4", "a man", *options, cwd=tmp_path)
    tubes = json.loads((tmp_path / "artstvg-out/back.json").read_text())["results"][0]["tubes"]
    assert [t["subject"] for t in sorted(tubes, key=lambda t: t["start"])] == [1, 2, 1]
    assert "2 subjects, 3 appearances" in done.stdout
