import pickle
from itertools import groupby, product

import numpy as np
import pytest

from artstvg_cli.core.pace import Pace
from artstvg_cli.core.results import QueryResult
from artstvg_cli.search.stays.builder import TubeBuilder
from artstvg_cli.search.stays.cutting import PEAK_SHARE, best_spans
from artstvg_cli.search.stays.platt import PlattScaling
from artstvg_cli.search.stays.segments import smoothed
from artstvg_cli.search.subjects import Descriptor
from artstvg_cli.search.values import FrameScores, Thresholds, best_first

FRAMES, STEP_S = 80, 0.25
LEFT, RIGHT = (0.1, 0.1, 0.3, 0.9), (0.6, 0.1, 0.8, 0.9)


def scored(time_s, after_cut, track, *rest):
    descriptor = Descriptor(np.ones(4), np.ones((2, 3)), np.zeros(4))
    camera, cues = np.tile(np.eye(2, 3), (len(time_s), 1, 1)), np.zeros((*track.shape, 2))
    descriptors = np.full(track.shape, descriptor)
    return FrameScores(time_s, after_cut, camera, track, *rest, cues, descriptors)


def new_builder(calibration=(1, 0), fps=3.2, sampled_fps=None, **options):
    pace, thresholds = Pace(fps, sampled_fps or fps), Thresholds(0.5, 0.2, 0.5, 0.5)
    return TubeBuilder(pace, thresholds, PlattScaling(*calibration), **options)


def tubes_of(shortlists):
    """The finished tubes, best first, and then the weak ones."""
    finished = sorted(
        (one for shortlist in shortlists for one in shortlist.finished), key=best_first
    )
    return [candidate.tube for candidate in (*finished, *shortlists[-1].weak)]


def answer(*tracks, cuts=(), chunk=16, **options):
    """Each track is (frames, box, inside logits)."""
    track = np.full((FRAMES, len(tracks)), -1)
    box, timing = np.zeros((*track.shape, 4)), np.zeros((*track.shape, 3))
    for slot, (frames, corners, inside) in enumerate(tracks):
        track[frames, slot], box[frames, slot], timing[frames, slot, 2] = slot, corners, inside
    time = np.arange(FRAMES)
    scores = scored(time * STEP_S, np.isin(time, cuts), track, track >= 0, box, timing)
    builder = new_builder(**options)
    windows = (FrameScores(*(x[t : t + chunk] for x in scores)) for t in range(0, FRAMES, chunk))
    shortlists = [builder.add(window, (100, 100)) for window in windows]
    tubes = tubes_of([*shortlists, builder.finish((100, 100), FRAMES * STEP_S)])
    found = tuple(tube for tube in tubes if tube.score >= 0.5)
    return QueryResult("query", found, None if found else tubes[0])


def spans(result):
    return [(tube.start, tube.end) for tube in result.tubes]


def test_a_lower_peak_share_keeps_a_subject_that_is_seen_less_well_for_a_while():
    track = slice(None), LEFT, np.repeat([3.0, -2.2], FRAMES // 2)
    assert spans(answer(track)) == [(0, 10 - STEP_S / 2)]
    assert spans(answer(track, peak_share=0.06)) == [(0, 20)]


@pytest.mark.parametrize(("last_x", "hits"), [(0.95, 2), (0.5, 1)])
def test_a_hit_ends_when_its_subject_leaves_the_picture_but_not_when_it_is_hidden(last_x, hits):
    x = last_x - 0.03 * np.arange(12)[::-1, None]
    going = np.hstack([x - 0.05, 0 * x + 0.1, x + 0.05, 0 * x + 0.9])
    assert len(answer((range(12), going, 3), (range(17, 29), going[::-1], 3)).tubes) == hits


@pytest.mark.parametrize("chunk", [1, 16, 80])
def test_repeats_come_best_first(chunk):
    result = answer((range(8, 20), LEFT, 1), (range(60, 80), RIGHT, 3), chunk=chunk)
    assert spans(result) == [(14.875, 20), (1.875, 4.875)]
    assert result.tubes[0].boxes[0].box == (60, 10, 80, 90)
    assert result.best_rejected is None


def test_an_absent_target_leaves_the_closest_miss():
    result = answer((range(8, 20), LEFT, -9), (range(40, 60), RIGHT, -6))
    assert result.tubes == ()
    assert (result.best_rejected.start, result.best_rejected.end) == (9.875, 14.875)


def test_a_span_is_the_action_not_the_stay_and_survives_a_dip():
    inside = np.full(FRAMES, -4.0)
    inside[20:40], inside[30] = 3, -4
    assert spans(answer((range(FRAMES), LEFT, inside))) == [(4.875, 9.875)]


@pytest.mark.parametrize(("follows_changes", "expected"), [(True, 9.875), (False, 4.875)])
def test_someone_who_falls_keeps_one_stay_though_the_tracker_breaks(follows_changes, expected):
    standing, lying = (range(8, 20), LEFT, 3), (range(21, 40), (0.15, 0.7, 0.8, 0.9), -0.5)
    assert spans(answer(standing, lying, follows_changes=follows_changes)) == [(1.875, expected)]


def test_calibration_recovers_the_true_chance_and_keeps_the_order():
    rng, truth = np.random.default_rng(0), PlattScaling(2, -1)
    raw = rng.random(4000)
    fitted = PlattScaling.fit(raw, rng.random(4000) < list(map(truth.score, raw)), np.ones(4000))
    assert fitted == pytest.approx(truth, abs=0.15)
    assert fitted.raw(fitted.score(0.3)) == pytest.approx(0.3)
    tracks = (range(8, 20), LEFT, 1), (range(60, 80), RIGHT, 3)
    plain, scaled = answer(*tracks), answer(*tracks, calibration=PlattScaling(1, -1.5))
    assert spans(scaled) == spans(plain)[:1] and scaled.tubes[0].score < plain.tubes[0].score


def test_a_broken_track_is_joined_but_not_across_a_cut_or_a_distance():
    first, second = (range(8, 20), LEFT, 3), (range(22, 40), LEFT, 3)
    assert spans(answer(first, second)) == [(1.875, 9.875)]
    assert len(answer(first, second, cuts=[21]).tubes) == 2
    assert len(answer(first, (range(22, 40), RIGHT, 3)).tubes) == 2


def test_a_tube_says_when_its_target_was_out_of_sight():
    (tube,) = answer(([*range(8, 20), *range(24, 30), *range(31, 40)], LEFT, 3)).tubes
    assert tube.gaps == ((4.75, 6),)  # one missed sample is no gap
    assert [tube.is_seen_at(time_s) for time_s in (4.75, 4.8, 5.9, 6)] == [True, False, False, True]


def test_an_idle_stretch_is_no_gap_even_after_a_missed_sample():
    builder = new_builder()
    for times_s, seen in (np.arange(16) / 4, np.arange(16) < 14), (np.array([600.0]), [True]):
        track, count = np.zeros((len(times_s), 1), int), len(times_s)
        box, timing = np.tile(LEFT, (count, 1, 1)), np.tile([0, 0, 3.0], (count, 1, 1))
        scores = scored(times_s, times_s < 0, track, np.c_[seen], box, timing)
        builder.add(scores, (100, 100), is_idle=count == 1)
    (tube,) = tubes_of([builder.finish((100, 100), 600.3)])
    assert (tube.end, tube.gaps) == (600.3, ())


def test_a_part_of_the_target_is_no_second_hit():
    upper_body = (0.1, 0.1, 0.3, 0.4)
    assert len(answer((range(8, 40), LEFT, 3), (range(10, 30), upper_body, 2)).tubes) == 1


def endless(builder, windows, inside_at):
    """Two tracks that never end. Yields each hit, and the time at which it was told."""
    for number in range(windows):
        time_s, timing = (16 * number + np.arange(16)) * STEP_S, np.zeros((16, 2, 3))
        timing[..., 2] = inside_at(time_s)
        track, box = np.tile([0, 1], (16, 1)), np.tile([LEFT, RIGHT], (16, 1, 1))
        scores = scored(time_s, time_s < 0, track, track >= 0, box, timing)
        yield from ((hit.tube, time_s[-1]) for hit in builder.add(scores, (100, 100)).finished)


def test_a_hit_is_told_soon_after_it_ends_though_another_match_stays():
    def inside_at(time_s):
        return np.column_stack([np.where(time_s % 60 // 10 == 2, 3, -4), np.full(16, 3)])

    builder = new_builder()
    told = list(endless(builder, 600, inside_at))
    assert [hit.start for hit, _ in told] == [19.875 + 60 * n for n in range(40)]
    assert max(at_s - hit.end for hit, at_s in told) < 7
    assert [(hit.start, hit.end) for hit, *_ in builder.finish((100, 100), 2400).finished] == [
        (0, 2400)
    ]
    timeline = builder.timeline()
    assert (timeline.step, len(timeline.scores), min(timeline.scores)) == (8, 300, 0.95)


def test_what_a_builder_holds_does_not_grow_while_nothing_is_found():
    def held_bytes(windows):
        builder = new_builder()
        assert not list(endless(builder, windows, lambda time_s: -3))
        return len(pickle.dumps(builder))

    assert held_bytes(128 * 9 + 1) < 1.1 * held_bytes(128 * 4 + 1)


def test_steadying_damps_jitter_without_lag():
    frame = np.array([0, 1, 2, 5, 6, 7, 8, 9])
    line = frame[:, None] * np.ones(4)
    np.testing.assert_allclose(smoothed(frame, line), line)
    shaky = line + (-1.0) ** frame[:, None]
    assert np.abs(smoothed(frame, shaky) - line)[1:-1].max() < 0.5


@pytest.mark.parametrize("seed", range(12))
def test_the_linear_search_finds_what_trying_everything_does(seed):
    rng = np.random.default_rng(seed)
    inside = np.repeat(rng.normal(0, 5, 4), 3)
    start, end = rng.normal(2, 2, (2, 12))
    peak = np.convolve(1 / (1 + np.exp(-inside)), np.ones(5) / 5, "valid").max()
    level = PEAK_SHARE * peak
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


def test_the_same_seconds_give_the_same_answer_at_any_rate():
    def found(fps):
        time_s = np.arange(round(40 * fps)) / fps
        timing, track = np.zeros((len(time_s), 1, 3)), np.zeros((len(time_s), 1), int)
        # A dip of half a second is bridged, and one of four is not.
        is_in = (time_s >= 5) & (time_s < 30) & (time_s // 0.5 != 20) & (time_s // 4 != 5)
        timing[:, 0, 2], box = np.where(is_in, 3, -6), np.tile(LEFT, (len(time_s), 1, 1))
        builder = new_builder(fps=fps)
        first = builder.add(scored(time_s, time_s < 0, track, track == 0, box, timing), (100, 100))
        tubes = tubes_of([first, builder.finish((100, 100), 40)])
        return np.array([(t.start, t.end, 10 * t.score) for t in tubes])

    assert len(found(3.2)) == 2
    for fps in (2, 16):
        np.testing.assert_allclose(found(fps), found(3.2), atol=0.3)


def timed(times_s, is_there, pauses=(), sampled_fps=3.2):
    """The spans of one track's samples at these times."""
    count = len(times_s)
    track = (
        np.cumsum(np.diff(is_there, prepend=0) > 0) + 100 * np.isin(range(count), pauses).cumsum()
    )
    track = np.where(is_there, track, -1)[:, None]
    box, timing = np.tile(LEFT, (count, 1, 1)), np.tile([0, 0, 3.0], (count, 1, 1))
    after_cut = np.isin(range(count), pauses)
    builder = new_builder(sampled_fps=sampled_fps)
    scores = scored(np.array(times_s, float), after_cut, track, track >= 0, box, timing)
    rows = (FrameScores(*(x[row : row + 1] for x in scores)) for row in range(count))
    shortlists = [builder.add(row, (100, 100)) for row in rows]
    tubes = tubes_of([*shortlists, builder.finish((100, 100), times_s[-1] + 0.1)])
    assert all(len({b.time for b in t.boxes}) == len(t.boxes) for t in tubes)
    return sorted((tube.start, tube.end) for tube in tubes if tube.score >= 0.5)


def test_no_hit_reaches_into_a_pause():
    times_s = [*np.arange(8) / 4, *(600 + np.arange(8) / 4)]
    assert timed(times_s, [0] * 8 + [1] * 8, [8]) == [(600, 601.85)]
    assert timed(times_s, [1] * 16, [8]) == [(0, 2), (600, 601.85)]


def test_a_sparse_frame_counts_for_as_long_as_it_is_shown():
    is_there = [0, 1, 0, 0, 0, 0, 1, 0]
    assert timed(np.arange(8) * 4.0, is_there) == [(4, 8), (24, 28)]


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


@pytest.mark.parametrize("fps", [0.2, 0.5, 1, 1.3, 3.2, 12])
@pytest.mark.parametrize("seed", range(3))
def test_long_crowded_random_tracks_give_sound_tubes_at_any_rate(fps, seed):
    rng, shape = np.random.default_rng(seed), (600, 6)
    time_s = np.cumsum(rng.choice([1, 1, 1, 2], shape[0]) / fps)
    track = np.cumsum(rng.random(shape) < 0.06, 0) * shape[1] + np.arange(shape[1])
    corner = rng.uniform(0, 0.8, (track.max() + 1, 2))[track] + rng.normal(0, 0.005, (*shape, 2))
    timing = rng.normal(0, 3, (*shape, 3))
    timing[..., 2] += rng.normal(0, 4, (shape[0] // 4, shape[1])).repeat(4, 0)
    box, seen = np.concatenate([corner, corner + 0.15], -1), rng.random(shape) < 0.9
    scores = scored(time_s, rng.random(shape[0]) < 0.005, track, seen, box, timing)
    builder = new_builder(sampled_fps=max(fps, 3.2), follows_changes=seed == 1)
    windows = (FrameScores(*(x[t : t + 5] for x in scores)) for t in range(0, shape[0], 5))
    shortlists = [builder.add(window, (100, 100)) for window in windows]
    tubes = tubes_of([*shortlists, builder.finish((100, 100), time_s[-1] + 1)])
    assert len(tubes) > 20
    for tube in tubes:
        assert (
            tube.start <= tube.boxes[0].time <= tube.boxes[-1].time < tube.end <= time_s[-1] + 1.1
        )
