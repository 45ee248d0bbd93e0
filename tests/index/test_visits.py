"""From tracks to visits, on tracks that the tests have written."""

import pickle

import numpy as np
import pytest
from drawn_tracks import BLUE, FPS, GREY, RED, Seen, person, visits, visits_of, window, windows

from artstvg_cli.core.pace import Pace
from artstvg_cli.index.mending.mender import Mender
from artstvg_cli.index.subjects import Subjects
from artstvg_cli.index.visit_log import VisitLog
from artstvg_cli.index.window import View, Window
from artstvg_cli.runtime.cache import Cache


def spans(found):
    """The first and last time at which each is seen."""
    return [tuple(visit.sightings.time_s[[0, -1]].tolist()) for visit in found]


def walker(t, track=0, rgb=RED, **more):
    return Seen(track, person(0.1 + 0.04 * t), rgb, **more)


@pytest.mark.parametrize("is_live", [False, True])
@pytest.mark.parametrize(
    ("rgb", "expected"), [(RED, [(0, 19.75)]), (BLUE, [(0, 6.75), (11, 19.75)])]
)
def test_someone_goes_on_behind_a_pillar_but_not_as_someone_else(rgb, expected, is_live):
    found = visits(lambda t: [t < 7 and walker(t), t >= 11 and walker(t, 1, rgb)], is_live=is_live)
    assert spans(found) == expected
    assert found[0].tube(1, (100, 100)).gaps == (((6.75, 11),) if rgb == RED else ())


def test_a_visit_knows_how_many_were_in_view_with_it():
    def shown(t):
        return [walker(t), *(t < 10 and Seen(n, person(0.6 + 0.15 * n), BLUE) for n in (1, 2))]

    assert [visit.crowd for visit in visits(shown)] == pytest.approx([2, 3, 3])


def test_one_missed_sample_is_no_gap():
    (visit,) = visits(lambda t: [t != 5 and walker(t)])
    assert visit.tube(1, (100, 100)).gaps == ()


@pytest.mark.parametrize(("last_x", "count"), [(0.97, 2), (0.5, 1)])
def test_a_visit_ends_when_its_subject_leaves_the_picture_but_not_when_it_is_hidden(last_x, count):
    def shown(t):
        return [abs(t - 5) > 0.6 and Seen(int(t > 5), person(last_x - 0.1 * (abs(t - 5) - 0.75)))]

    assert len(visits(shown, 9)) == count


def test_a_box_that_jumps_to_a_neighbour_ends_the_visit():
    found = visits(lambda t: [Seen(0, person(0.2 if t < 8 else 0.6))])
    assert spans(found) == [(0, 7.75), (8, 19.75)]


def test_two_whose_tracks_are_swapped_each_keep_their_visit():
    def shown(t):
        return [Seen(int(t >= 8), person(0.4), RED), Seen(int(t < 8), person(0.5), BLUE)]

    found = visits(shown)
    assert spans(found) == [(0, 19.75)] * 2 and all(
        np.ptp(x.sightings.box, 0).max() < 1e-6 for x in found
    )


def test_a_box_that_stays_on_the_background_ends_the_visit():
    found = visits(lambda t: [Seen(0, person(0.5), *((RED, -0.5) if t < 8 else (GREY, -3.5)))])
    assert spans(found)[0] == (0, 7.75)


@pytest.mark.parametrize(
    ("noun", "score", "count"), [("person", -2.3, 2), ("person", -0.5, 1), ("car", -2.3, 1)]
)
def test_a_passer_by_takes_no_patch_of_background_along(noun, score, count):
    def shown(t):
        return [Seen(0, person(0.2 + 0.05 * max(0, t - 8)), RED, score, noun, 0.5 * (t >= 8))]

    assert len(visits(shown)) == count


@pytest.mark.parametrize(("relit_s", "count"), [(None, 2), (8, 1)])
def test_new_colours_in_one_place_are_someone_else_unless_the_light_has_jumped(relit_s, count):
    found = visits(lambda t: [Seen(0, person(0.5), RED if t < 8 else GREY)], relit_s=relit_s)
    assert len(found) == len({visit.subject for visit in found}) == count


def test_someone_who_falls_keeps_one_visit_though_the_tracker_breaks():
    lying = Seen(1, (0.42, 0.6, 0.75, 0.8), score=-1.5)
    assert spans(visits(lambda t: [t < 8 and Seen(0, person(0.5)), t > 8 and lying])) == [
        (0, 19.75)
    ]


def test_a_part_is_no_visit_but_someone_past_a_shoulder_is_and_so_is_a_bag():
    def shown(t):
        return [
            Seen(0, person(0.5, 0.2)),
            Seen(1, person(0.5, 0.18, foot=0.55), score=-1.3),
            Seen(2, person(0.575, 0.07, 0.28, 0.6), BLUE, -0.9),
            Seen(3, person(0.5, 0.05, 0.6, 0.7), GREY, -1.3, "bag"),
        ]

    whole, bag, behind = visits(shown)
    assert [x.kind for x in (whole, bag, behind)] == ["person", "bag", "person"]
    assert behind.sightings.box[0] == pytest.approx(shown(0)[2].box)
    assert [set(x.sightings.view) for x in (whole, behind)] == [{View.WHOLE}, {View.HIDDEN}]


@pytest.mark.parametrize(
    ("upper", "count"), [((0.4, 0.2, 0.6, 0.5), 1), ((0.44, 0.2, 0.62, 0.5), 2)]
)
def test_a_cab_and_its_load_are_one_lorry_but_a_car_that_follows_is_another(upper, count):
    shown = [Seen(0, (0.4, 0.35, 0.6, 0.65), noun="car"), Seen(1, upper, BLUE, -1, "truck")]
    assert len(visits(lambda t: shown)) == count


def test_each_sample_says_whether_it_is_whole_hidden_or_cut_off():
    def shown(t):
        return [Seen(0, person(0.02 + 0.05 * t, foot=0.7)), Seen(1, person(0.62, 0.14), BLUE)]

    passing, standing = visits(shown, 18)
    views = dict(zip(passing.sightings.time_s, passing.sightings.view, strict=True))
    assert [views[t] for t in (0, 5, 12, 17)] == [View.CUT_OFF, View.WHOLE, View.HIDDEN, View.WHOLE]
    assert set(standing.sightings.view) == {View.WHOLE}
    others = standing.tube(1, (100, 100)).bystanders
    assert (others[0].start, others[-1].end) == pytest.approx((9, 15), abs=0.3)


def test_a_faint_flicker_is_no_visit_and_a_cut_ends_every_one():
    def shown(t):
        return [Seen(int(t >= 10), person(0.5)), t == 3 and Seen(9, person(0.1), score=-4)]

    assert spans(visits(shown, cut_s=10)) == [(0, 9.75), (10, 19.75)]


@pytest.mark.parametrize("frames", [1, 7, 80])
def test_how_the_tracks_are_cut_into_windows_changes_nothing(frames):
    def shown(t):
        return [
            not 7 <= t < 11 and walker(t, int(t > 7)),
            3 <= t < 9 and Seen(2, person(0.9), BLUE),
        ]

    found = visits(shown, frames=frames)
    assert [x.span_s for x in found] == [(0, 20), (2.875, 8.875)]


def test_boxes_are_steadied_without_lag():
    (visit,) = visits(lambda t: [Seen(0, person(0.1 + 0.04 * t + 0.004 * (-1) ** round(t * FPS)))])
    error = visit.sightings.box[1:-1, 0] - (0.05 + 0.04 * visit.sightings.time_s[1:-1])
    assert np.abs(error).max() < 0.002 and abs(error.mean()) < 1e-4


def test_an_idle_stretch_is_no_gap_even_after_a_missed_sample():
    before = window(np.arange(16) / 4, lambda t: [t < 3.5 and Seen(0, person(0.5))])
    (visit,) = visits_of([before, Window.idle(600)], 600.3)
    assert (visit.span_s, visit.tube(1, (100, 100)).gaps) == ((0, 600.3), ())


def test_no_visit_reaches_into_a_pause():
    parts = (
        window(at_s + np.arange(8) / 4, lambda t: [Seen(int(t > 9), person(0.5))], 600)
        for at_s in (0, 600)
    )
    assert [x.span_s for x in visits_of(parts, 601.85)] == [(0, 2), (600, 601.85)]


def test_subjects_and_bystanders_are_paid_for_once_even_if_the_recording_has_grown(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path))
    store = Cache().store("visits")

    def read(length_s, store):
        def shown(t):  # one stands, and another walks through him again and again
            return [Seen(0, person(0.3), BLUE), t % 20 < 9 and walker(t % 20, 1 + t // 20)]

        found = visits_of(windows(shown, length_s), length_s, store=store)
        return [(x.span_s, x.subject, x.bystanders.tolist()) for x in found]

    short, long = read(80, None), read(140, None)
    assert len({x[1] for x in long}) == 2 < len(long) and all(x[2] for x in long)
    assert (read(80, store), read(140, store)) == (short, long)
    monkeypatch.delattr(Subjects, "_returning")
    monkeypatch.delattr("artstvg_cli.index.visit_log._in_the_way")
    assert (read(80, store), read(140, store)) == (short, long)


def test_mending_is_paid_for_once_and_other_tracks_are_mended_afresh(monkeypatch, tmp_path):
    monkeypatch.setenv("ARTSTVG_CACHE_DIR", str(tmp_path))
    store = Cache().store("mending")

    def mended(rgb, store):
        def shown(t):
            double = 30 < t < 32 and walker(t - 20, 3, BLUE)
            hidden = t < 7 and walker(t), 11 <= t < 20 and walker(t, 1, rgb)
            return [*hidden, t > 22 and walker(t - 20, 2, BLUE), double]

        found = visits_of(windows(shown, 40), 40, store=store)
        return [(x.id, x.sightings.time_s.tolist(), x.sightings.box.tolist()) for x in found]

    same, other = mended(RED, None), mended(GREY, None)
    assert (len(same), len(other)) == (2, 3)
    assert (mended(RED, store), mended(GREY, store)) == (same, other)
    monkeypatch.delattr(Mender, "_linked")
    assert (mended(RED, store), mended(GREY, store)) == (same, other)


def test_a_sparse_frame_counts_for_as_long_as_it_is_shown():
    found = visits(lambda t: [t in (4, 24) and Seen(int(t), person(0.5))], 32, fps=0.25, frames=1)
    assert [x.span_s for x in found] == [(4, 8), (24, 28)]


@pytest.mark.parametrize("is_live", [False, True])
def test_what_is_held_does_not_grow_though_one_visit_never_ends(is_live, monkeypatch):
    monkeypatch.setattr("artstvg_cli.index.subjects.MAX_SUBJECTS", 4)
    for name in "PART_S", "LIVE_PART_S":
        monkeypatch.setattr(f"artstvg_cli.index.visit_log.{name}", 30)
    mender, log, sizes, parts = (
        Mender(1.5, is_live),
        VisitLog(Pace(FPS, FPS), Subjects(), is_live),
        [],
        [],
    )
    for w in windows(
        lambda t: [Seen(0, person(0.9), BLUE), t % 20 < 9 and walker(t % 20, 1 + t // 20)], 400
    ):
        parts += [x for one in mender.add(w) for x in log.add(one) if not x.is_over]
        sizes.append(len(pickle.dumps((vars(log)["_open"], vars(mender)["_past"]))))
    assert max(sizes[40:]) < 1.1 * max(sizes[:40]) and len({(x.id, x.subject) for x in parts}) == 1
    times_s = np.concatenate([x.sightings.time_s for x in parts])
    assert len(times_s) > 1300 and (np.diff(times_s) == 1 / FPS).all()


@pytest.mark.parametrize("fps", [0.2, 1, 3.2, 12])
@pytest.mark.parametrize("is_live", [False, True])
def test_crowded_random_tracks_give_sound_visits_at_any_rate(fps, is_live):
    rng, shape = np.random.default_rng(0), (200, 6)
    track = np.cumsum(rng.random(shape) < 0.06, 0) * shape[1] + np.arange(shape[1])
    corner = rng.uniform(0, 0.8, (track.max() + 1, 2))[track] + rng.normal(0, 0.005, (*shape, 2))
    is_seen, score = rng.random(shape) < 0.9, rng.normal(-2, 1, shape)

    def shown(t):
        rows = zip(*(x[round(t * fps)] for x in (track, corner, is_seen, score)), strict=True)
        return [
            s and Seen(int(n), (*xy, *xy + 0.15), (RED, BLUE)[n % 2], z) for n, xy, s, z in rows
        ]

    found = visits(shown, shape[0] / fps, fps, is_live, frames=5)
    assert len(found) > 20
    for visit in found:
        tube = visit.tube(1, (100, 100))
        assert (
            tube.start <= tube.boxes[0].time <= tube.boxes[-1].time < tube.end <= 200 / fps + 1e-3
        )
        assert (np.diff(visit.sightings.time_s) > 0).all()
        together = (x for x in found if x is not visit and x.tube(1, (9, 9)).is_together_with(tube))
        assert visit.subject not in {x.subject for x in together}


def test_in_a_crowd_a_smaller_box_in_someones_place_is_not_them():
    part, beside = Seen(1, person(0.5, foot=0.5), GREY, -1.5), Seen(2, person(0.58), BLUE)
    found = visits(lambda t: [t < 8 and Seen(0, person(0.5)), t >= 8 and part, beside])
    assert spans(found) == [(0, 7.75), (0, 19.75), (8, 19.75)]
