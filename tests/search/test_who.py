"""From scored visits to stays. The scores are the test's own."""

from itertools import groupby, product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from drawn_tracks import BLUE, FPS, Seen, person, windows

from artstvg_cli.core.pace import Pace
from artstvg_cli.core.platt import PlattScaling
from artstvg_cli.index.mending.mender import Mender
from artstvg_cli.index.reading import Stretch
from artstvg_cli.index.subjects import Subjects
from artstvg_cli.index.visit_log import VisitLog
from artstvg_cli.query.embedding import Query
from artstvg_cli.query.phrases import alternatives
from artstvg_cli.query.reader import read
from artstvg_cli.search.who.cutting import best_spans
from artstvg_cli.search.who.scorer import Scores
from artstvg_cli.search.who.stage import Who
from artstvg_cli.video import Recording


def stays(text, shown, inside_at, length_s=20, fps=FPS, calibration=(1, 0)):
    """`inside_at` gives the logits of times [T, 1] and the boxes' left edges [T, H]."""

    def scorer(scene, _):
        w, zeros = scene.window, torch.zeros(scene.window.seen.shape)
        inside = zeros + torch.as_tensor(inside_at(w.time_s[:, None], w.box[..., 0]))
        return Scores(
            torch.stack([zeros, zeros, inside], -1), scene.window.box, zeros, zeros, zeros
        )

    (phrases,) = alternatives(plan := read(text))
    query, recording = (
        Query(text, plan, phrases, None, [SimpleNamespace(phrases=x) for x in phrases.steps]),
        Recording(SimpleNamespace(size_px=(100, 100))),
    )
    who = Who(0, query, query, scorer, None, recording, PlattScaling(*calibration), 0.5, fps)
    mender, log, found = Mender(1.5), VisitLog(Pace(fps, fps), Subjects()), []
    for w in [
        *(x for raw in windows(shown, length_s, fps) for x in mender.add(raw)),
        *mender.finish(),
    ]:
        found += who.add(Stretch(w, log.add(w), []), SimpleNamespace(window=w))
    found += who.add(Stretch(None, log.finish(length_s), []), None)
    return sorted((one.tube for one in found), key=lambda tube: (tube.start, -tube.score)), who


def one(_):
    return [Seen(0, person(0.2))]


def spans(tubes):
    return [(tube.start, tube.end) for tube in tubes]


def test_a_description_gets_all_of_a_visit_however_poorly_a_part_is_seen():
    tubes, _ = stays("a man in red", one, lambda t, _: torch.where(t < 10, 3, -6))
    assert spans(tubes) == [(0, 20)] and (tubes[0].kind, tubes[0].subject) == ("person", 1)


def test_an_activity_gets_its_part_of_a_visit_and_survives_a_dip():
    tubes, _ = stays(
        "a man dances", one, lambda t, _: torch.where((t // 5 == 1) & (t != 7.5), 3, -4)
    )
    assert spans(tubes) == [(4.875, 9.875)]


def test_the_same_seconds_give_the_same_answer_at_any_rate():
    def inside_at(t, _):  # a dip of half a second is bridged, and one of four is not
        return torch.where((t >= 5) & (t < 30) & (t // 0.5 != 20) & (t // 4 != 5), 3, -6)

    def found(fps):
        return [
            (t.start, t.end, 10 * t.score)
            for t in stays("a man dances", one, inside_at, 40, fps)[0]
        ]

    assert len(found(3.2)) == 2
    for fps in (2, 16):
        np.testing.assert_allclose(found(fps), found(3.2), atol=0.3)


def test_a_long_visit_that_comes_in_parts_is_one_stay_if_it_fits(monkeypatch):
    monkeypatch.setattr("artstvg_cli.index.visit_log.PART_S", 20)

    def two(_):
        return [Seen(0, person(0.2)), Seen(1, person(0.8), BLUE)]

    tubes, who = stays("a man", two, lambda t, x: torch.where(x < 0.5, 3, -3 - t / 50), 300)
    assert spans(x for x in tubes if x.score > 0.5) == [(0, 300)] and len(tubes[0].boxes) == 1200
    # Of the other, only the best few parts are kept.
    assert (
        len(tubes) == 6 and min((timeline := who.timeline(0)).scores) == 0.95 and timeline.step == 1
    )


def test_calibration_recovers_the_true_chance():
    rng, truth = np.random.default_rng(0), PlattScaling(2, -1)
    raw = rng.random(4000)
    fitted = PlattScaling.fit(raw, rng.random(4000) < list(map(truth.score, raw)), np.ones(4000))
    assert fitted == pytest.approx(truth, abs=0.15)
    assert fitted.raw(fitted.score(0.3)) == pytest.approx(0.3)
    (plain,), (scaled,) = (
        stays("a man", one, lambda *_: 1, calibration=x)[0] for x in ((1, 0), truth)
    )
    assert scaled.score == pytest.approx(truth.score(plain.score), abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_linear_search_finds_what_trying_everything_does(seed):
    rng = np.random.default_rng(seed)
    inside = np.repeat(rng.normal(0, 5, 4), 3)
    start, end = rng.normal(2, 2, (2, 12))
    peak = np.convolve(1 / (1 + np.exp(-inside)), np.ones(5) / 5, "valid").max()
    level = 0.15 * peak
    gain = np.clip(inside - np.log(level / (1 - level)), -2, 2)
    enter, leave = (2 + np.logaddexp(0, -x).clip(max=4) for x in (start, end))
    enter[0] = leave[-1] = 0

    def worth(found):
        return sum(gain[a : b + 1].sum() - enter[a] - leave[b] for a, b in found)

    def runs(flags):
        groups = [list(run) for on, run in groupby(range(12), flags.__getitem__) if on]
        return [(run[0], run[-1]) for run in groups]

    best = max(worth(runs(flags)) for flags in product([0, 1], repeat=12))
    assert best > 0
    assert worth(best_spans(start, end, inside, 3.2)) == pytest.approx(best)


@pytest.mark.parametrize(
    ("gap_s", "previous_s", "sampled_fps", "is_pause"),
    [
        (1.5, 0.3, 3.2, False),
        (3, 0.3, 3.2, True),
        (4, 4, 3.2, False),
        (4, None, 3.2, False),
        (600, None, 3.2, True),
        (60, 60, 3.2, True),
        (60, 60, 1 / 60, False),
        (0.04, 0.04, 1000, False),
    ],
)
def test_a_pause_is_told_from_a_slow_rate(gap_s, previous_s, sampled_fps, is_pause):
    assert Pace(3.2, sampled_fps).is_pause(gap_s, previous_s) == is_pause
