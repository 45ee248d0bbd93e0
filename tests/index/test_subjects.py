import json
import pickle

import numpy as np
from helpers import ffmpeg

from artstvg_cli.index.palettes import palettes, unit_palettes
from artstvg_cli.index.subjects import Descriptor, Subjects


def person(who, light=1.0, has_crop=True):
    """One of many people, who differ in their coats and trousers."""
    rng, picture = np.random.default_rng(who), np.zeros((60, 20, 3))
    picture[:30], picture[30:] = rng.uniform(20, 200, (2, 3))
    palette = palettes((light * picture).astype(np.uint8), np.array([[0.0, 0, 1, 1]]))[0]
    crop = 2 + rng.normal(size=64)
    return Descriptor(unit_palettes(palette), has_crop * crop / np.linalg.norm(crop))


def numbers(*visits, kind="person"):
    subjects = Subjects()
    return [subjects.number(kind, (start, end), looks) for start, end, looks in visits]


def test_one_who_returns_keeps_a_number_and_another_gets_the_next():
    first = (0, 5, person(1)), (6, 9, person(2)), (20, 25, person(3))
    again = (30, 35, person(2)), (3600, 3605, person(1, 1.1))
    assert numbers(*first, *again) == [1, 2, 3, 2, 1]


def test_twins_in_view_together_are_two_and_then_neither_is_known_again():
    assert numbers((0, 9, person(1)), (8.5, 12, person(1)), (20, 25, person(1))) == [1, 2, 3]


def test_looks_never_join_vehicles_nor_what_was_hardly_seen():
    assert numbers((0, 5, person(1)), (9, 12, person(1)), kind="car") == [1, 2]
    assert numbers((0, 5, person(1)), (9, 12, person(1, has_crop=False))) == [1, 2]
    assert numbers((0, 5, person(1)), (9, 12, None), (20, 25, person(2))) == [1, 1001, 2]


def test_what_is_remembered_stops_growing_and_a_regular_is_not_forgotten(monkeypatch):
    monkeypatch.setattr("artstvg_cli.index.subjects.MAX_SUBJECTS", 8)
    subjects, sizes = Subjects(), []
    for n in range(200):
        assert subjects.number("person", (20 * n, 20 * n + 5), person(0)) == 1
        stranger = person(n + 1)._replace(appearance=np.eye(64)[n % 64])
        assert subjects.number("person", (20 * n + 10, 20 * n + 15), stranger) == n + 2
        sizes.append(len(pickle.dumps([vars(subjects)[x] for x in ("_known", "_gallery")])))
    assert sizes[-1] - sizes[20] < 100


def test_a_real_person_is_recognised_after_a_cut_to_another(artstvg, bikes, tmp_path):
    shots = "4.3:4.9", "6:6.3", "1.25:1.85", "6.3:6.6", "4.9:5.4"  # with a fence between them
    cut = "".join(f"[0]trim={x},setpts=2*(PTS-STARTPTS)[s{n}];" for n, x in enumerate(shots))
    cut += "[s0][s1][s2][s3][s4]concat=5"
    ffmpeg("-i", bikes, "-filter_complex", cut, tmp_path / "back.mp4")
    options = "--no-video", "--verifier", "none"
    done = artstvg("ground", "back.mp4", "a man", *options, cwd=tmp_path)
    tubes = json.loads((tmp_path / "artstvg-out/back.json").read_text())["results"][0]["tubes"]
    first, other, again = (t["subject"] for t in sorted(tubes, key=lambda t: t["start"]))
    assert first == again != other
    assert "2 subjects, 3 appearances" in done.stdout
