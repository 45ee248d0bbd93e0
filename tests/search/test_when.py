"""When, on made-up stays and states. `test_events.py` has it with the real models."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import tube
from stays import SIZE_PX, asking, finder, stay

from artstvg_cli.core.plan import STEP_KINDS
from artstvg_cli.core.results import TimedStep
from artstvg_cli.core.zones import Zone, Zones
from artstvg_cli.index.window import View
from artstvg_cli.outputs.captions import step_text, steps_text, weakest_part
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.when.decoder import StepDecoder, step_features
from artstvg_cli.search.when.finder import wanted_crops
from artstvg_cli.search.when.order import chains
from artstvg_cli.search.when.stage import When
from artstvg_cli.steps.change import change_spans
from artstvg_cli.steps.families import CHANGES
from artstvg_cli.steps.kind import Span
from artstvg_cli.steps.lasting import Lasting, activity_spans, activity_state
from artstvg_cli.steps.motion import STATE_FPS
from artstvg_cli.steps.rule import States, rise, rule_logits


def hits(text, candidate, **options):
    (events,) = finder(**options).find([(asking(text), candidate)])
    return sorted((event.tube for event in events if event.tube.score > 0.5), key=lambda t: t.start)


def holds(found, *times_s):
    """Whether there is one span for each time, and it is brief and has that time within it."""
    pairs = zip(found, times_s, strict=False)
    return len(found) == len(times_s) and all(
        x.start < time_s < x.end < x.start + 5 for x, time_s in pairs
    )


def changes(kind, *levels):
    """The spans of a step whose geometry and look both follow these (time, level)."""
    time_s, rule = np.arange(0, levels[-1][0], 1 / STATE_FPS), CHANGES[kind].rule
    state = 1.2 * np.interp(time_s, *np.transpose(levels))
    states = States(state, state, 0 * state, 0 * state + 1)
    spans = change_spans(time_s, rule_logits(states, rule), states, rule)
    return [tube(span.start_s, span.end_s) for span in spans if span.logit > 0]


def test_every_kind_in_a_plan_has_a_family():
    assert {*STEP_KINDS} == {*CHANGES, "approach", "activity"}


def test_each_change_gets_a_span_around_it_and_its_opposite_none():
    levels = (0, 0), (10, 0), (11.5, 1), (20, 1), (21.5, 0), (200, 0), (201.5, 1), (210, 1)
    first, second = changes("sit-down", *levels)
    assert 8.5 < first.start <= 10 and 11.5 <= first.end < 13
    assert 198.5 < second.start <= 200 and 201.5 <= second.end < 203


@pytest.mark.parametrize(("between", "count"), [(0.3, 1), (0, 1), (-0.3, 2)])
def test_a_change_in_two_phases_is_one_unless_it_is_undone_between(between, count):
    time_s = np.arange(60) / STATE_FPS
    match = np.interp(time_s, (4, 5, 6, 6.3, 7.6, 8, 9, 10), (0, 3, 3, *[between] * 2, 2, 2, 0))
    rule = replace(CHANGES["put-down"].rule, duration_s=0.6, margin_s=(1, 3))
    states = States(0 * match, 0 * match, match, 0 * match + 1)
    spans = change_spans(time_s, rule_logits(states, rule), states, rule)
    assert len(spans) == count and spans[0].start_s < 5.5 < spans[0].end_s


def test_a_fall_and_lying_down_differ_in_pace():
    sudden, slow = (((0, 0), (10, 0), (10 + s, 1), (30, 1)) for s in (0.6, 3.0))
    assert holds(changes("fall", *sudden), 10.3) and not changes("fall", *slow)
    assert changes("lie-down", *slow)


@pytest.mark.parametrize("name", CHANGES)
def test_whatever_the_states_spans_are_in_order_and_apart(name):
    rng, rule, time_s = np.random.default_rng(0), CHANGES[name].rule, np.arange(200) / STATE_FPS
    for _ in range(30):
        states = States(*rng.normal(0, 0.4, (3, 200)).cumsum(1), np.ones(200))
        spans = change_spans(time_s, rule_logits(states, rule), states, rule)
        times_s = np.ravel([span[:2] for span in spans])
        assert (np.diff(times_s) >= 0).all() and (np.diff(times_s)[::2] > 0.1).all()


def test_an_untrained_decoder_is_the_rule_and_chunks_change_nothing():
    rng, rule = np.random.default_rng(0), CHANGES["sit-down"].rule
    states = States(*rng.normal(0, 0.2, (3, 600)).cumsum(1), np.ones(600))
    assert StepDecoder().logits(states, rule) == pytest.approx(rule_logits(states, rule), abs=1e-4)
    torch.manual_seed(0)
    for parameter in (other := StepDecoder()).parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    assert other.is_trained and not StepDecoder().is_trained
    whole = other(torch.from_numpy(step_features(states, rule)).float()[None])[0][0].tolist()
    assert other.logits(states, rule) == pytest.approx(whole, abs=1e-3)
    assert rule_logits(states, rule) != pytest.approx(whole, abs=0.1)


def test_entering_and_leaving_are_of_the_picture():
    crossing = stay((10, 0), (20, 580))
    assert holds(hits("a man enters", crossing), 10.5)
    assert holds(hits("a man leaves", crossing), 19.5)
    assert not hits("a man starts walking", crossing) and not hits("a man stops", crossing)


@pytest.mark.parametrize(
    "candidate",
    [
        stay((0, 0), (10, 300)),
        stay((10, 0), (20, 300), watched_s=(10, 60)),
        stay((10, 250), (20, 500)),
        stay((10, 0), (20, 0), pan_px=8),
    ],
    ids=["with the video", "at a cut", "after an occlusion", "as the camera turns"],
)
def test_a_track_that_only_begins_has_not_entered(candidate):
    assert not hits("a man enters", candidate)


def test_who_comes_in_under_the_camera_enters_though_their_feet_stay_out():
    head_first = stay((10, 290, 430), (12, 300, 100), (20, 300, 100), foot_px=SIZE_PX[1])
    assert holds(hits("a man enters", head_first), 10.5)
    rising = stay((10, 290, 250), (12, 300, 100), (20, 300, 100), foot_px=SIZE_PX[1])
    assert not hits("a man enters", rising)


def test_entering_and_leaving_are_of_a_zone():
    options = {"zones": Zones((Zone.parse("230,0,430,480"),))}
    crossing = stay((0, 100), (20, 500), watched_s=(0, 19.7))
    assert holds(hits("a man enters", crossing, **options), 5)
    assert holds(hits("a man leaves", crossing, **options), 15)


@pytest.mark.parametrize("text", ["a car comes out of the garage", "a woman gets out of the taxi"])
def test_to_come_out_of_a_thing_is_to_appear_at_it(text):
    away = stay((10, 250), (20, 580))
    beside = np.exp(-np.arange(len(away.beside)) / 8)
    assert holds(hits(text, replace(away, beside=beside)), 10.5)
    assert not hits(text, away) and not hits(text, replace(away, beside=beside[::-1]))
    assert not hits(text, replace(stay((0, 250), (10, 580)), beside=beside))


def seen_as(candidate, view, start_s, end_s):
    samples = candidate.visit.samples
    views = np.where((start_s <= samples.time_s) & (samples.time_s < end_s), view, samples.view)
    return replace(candidate, visit=replace(candidate.visit, samples=samples._replace(view=views)))


def sinking(candidate):
    """How far it sinks at most, in whole falls, as far as a fall could be seen."""
    (states,) = next(finder().read([(asking("a man falls"), candidate)])).states
    return (rise(states.geometry, 3) * states.possible).max()


def test_a_box_that_is_hidden_for_a_moment_has_not_sunk():
    dipping = stay((0, 99), (10, 99), (10.3, 99, 290), (11.3, 99, 290), (11.6, 99), (20, 99))
    assert sinking(dipping) > 0.5 and sinking(seen_as(dipping, View.HIDDEN, 10, 11.6)) < 0.05


def test_who_goes_out_under_the_camera_has_not_sunk():
    going = stay((0, 99), (10, 99), (11.3, 99, 440), foot_px=SIZE_PX[1])
    assert sinking(going) > 0.5 and sinking(seen_as(going, View.CUT_OFF, 10, 12)) < 0.05


@pytest.mark.parametrize("text", ["a man sits down", "a man lies down"])
@pytest.mark.parametrize("fps", [STATE_FPS, 1])
def test_who_walks_on_has_not_sat_or_lain_down(text, fps):
    def possible(*path):
        query, candidate = asking(text), stay(*path, fps=fps)
        (reading,) = finder().read([(query, candidate)])
        return np.interp(5, reading.motion.time_s, reading.states[0].possible)

    assert possible((0, 0), (4, 200), (6, 200, 290), (11, 200, 290)) == 1
    assert possible((0, 0), (4, 200), (6, 300, 290), (11, 550, 290)) == 0


def test_what_is_always_behind_a_desk_can_still_change():
    sitting = stay((0, 99), (10, 99), (10.6, 99, 290), (20, 99, 290))
    assert sinking(seen_as(sitting, View.HIDDEN, 0, 20)) == sinking(sitting) > 0.5


def test_starts_and_stops_are_each_found():
    path = stay((0, 50), (5, 50), (10, 250), (20, 250), (25, 450), (30, 450))
    assert holds(hits("a man starts walking", path), 4.8, 19.8)
    assert holds(hits("a man stops", path), 10.2, 25.2)


@pytest.mark.parametrize("pan_px", [0, 14, -9])
@pytest.mark.parametrize(("own_px", "true"), [(0, {0}), (150, {1, 3}), (-150, {1, 2})])
def test_travel_is_measured_against_the_background(pan_px, own_px, true):
    candidate = stay((0, 250), (3, 250 + own_px), pan_px=pan_px)
    texts = "a parked car", "a moving car", "a car drives left", "a car drives right"
    assert {n for n, text in enumerate(texts) if hits(text, candidate)} == true


@pytest.mark.parametrize("fps", [1, 0.5])
def test_entering_and_leaving_are_seen_at_a_frame_a_second_or_fewer(fps):
    path = stay((10, 60), (12, 250), (20, 250), (22, 520), (22 + 1 / fps, 520), fps=fps)
    assert len(hits("a man enters", path)) == len(hits("a man leaves", path)) == 1
    assert not hits("a man enters", stay((10, 290), (20, 290), fps=fps))


def test_someone_who_stands_on_a_zones_edge_enters_once():
    wavering = ((n, 200 + 3 * (-1) ** (n // 2)) for n in range(4, 30))
    path, zones = (
        stay((0, 50), *wavering, watched_s=(0, 28.7)),
        Zones((Zone.parse("230,0,430,480"),)),
    )
    assert holds(hits("a man enters", path, zones=zones), 4) and not hits(
        "a man leaves", path, zones=zones
    )
    assert len(finder(zones=zones).in_zones(path)) == 1


def test_who_walks_and_then_runs_is_running_only_in_the_faster_part():
    (found,) = hits("a girl runs", stay((0, -900), (10, -100), (15, 1200), (25, 2000)))
    assert (found.start, found.end) == pytest.approx((10, 15), abs=1)


@pytest.mark.parametrize(("pan_px", "times_s"), [(0, [5]), (20, [])])
def test_a_heading_counts_only_under_a_steady_camera(pan_px, times_s):
    path = stay((0, 100), (5, 400), (10, 100), pan_px=pan_px)
    assert holds(hits("a man turns around", path), *times_s)


def test_steps_are_found_only_in_their_order_and_each_has_its_time():
    path = stay((10, 0), (15, 250), (25, 250), (30, 450), (40, 450), watched_s=(0, 39.7))
    (found,) = hits("a man walks in, stops and then starts walking", path)
    assert [step.kind for step in found.steps] == ["enter", "stop", "start"]
    assert holds(found.steps, 10.5, 15.2, 24.8)
    assert (found.start, found.end) == (found.steps[0].start, found.steps[-1].end)
    assert (step_text(found, 15.2), step_text(found, 20)) == ("2/3 stops", "")
    assert not hits("a man stops and then walks in", path)


def test_only_a_long_sentence_is_possible_without_a_step_and_only_one_that_is_hard_to_see():
    path = stay((10, 0), (15, 250), (25, 250), (30, 580))
    (found,) = hits("a man walks in, picks up a key and leaves", path)
    assert [step.kind for step in found.steps] == ["enter", "leave"]
    assert {part.text: part.score for part in found.evidence}["picks up a key"] == 0
    assert found.missing == ("picks up a key",) and not found.is_hit(0)
    assert 'not seen: "picks up a key"' in weakest_part(found)
    assert not hits("a man picks up a key and leaves", path)
    assert not hits("a man walks in, falls and leaves", path)


@pytest.mark.parametrize(
    ("text", "missing"),
    [("a man falls", "falls"), ("a man walks in and falls", "falls"),
     ("a man leaves and then walks in", "walks in")],
)  # fmt: skip
def test_a_step_that_is_not_seen_is_named_and_the_subject_is_not_blamed(text, missing):
    crossing = stay((10, 0), (20, 580))
    (events,) = finder().find([(asking(text), crossing)])
    (miss,) = events
    assert miss.tube.missing == (missing,) and miss.tube.score < 0.01 and miss.stay.score == 0.9


def test_a_chain_that_lacks_a_step_does_not_displace_one_that_has_them_all():
    kinds = [CHANGES[name] for name in ("enter", "put-down", "leave")]
    ((chain, logit),) = chains(
        [[Span(0, 2, 1, 5)], [Span(4, 6, 5, 1)], [Span(8, 9, 8, 5)]], kinds, [1]
    )
    assert None not in chain and logit == 1


def test_an_activity_gives_way_to_the_change_before_it():
    kinds, sitting = [CHANGES["sit-down"], Lasting()], Span(4, 6, 5, 3)
    ((chain, _),) = chains([[sitting], [Span(0, 20, 10, 4)]], kinds)
    assert [span[:2] for span in chain] == [(4, 6), (6, 20)]
    assert not chains([[sitting], [Span(0, 3, 1.5, 4)]], kinds)
    assert not chains([[sitting], [Span(100, 103, 101, 4)]], kinds)


def activity(action, subject=0.1, is_brief=True):
    subject, time_s = np.zeros(20) + subject, np.arange(20) + 0.5
    state = activity_state(subject + action, subject, is_brief)
    return [span[:2] for span in activity_spans(time_s, state - 0.5, tube(0, 20))]


def test_each_occurrence_of_an_activity_gets_a_span():
    noise = np.random.default_rng(0).normal(0, 0.004, 20)
    twice = 0.04 * np.isin(np.arange(20), [3, 4, 5, 12, 13, 14, 15])
    assert activity(twice + noise) == [(3, 6), (12, 16)]
    assert activity(noise) == activity(0.0) == activity(twice, is_brief=False) == [(0, 20)]
    assert activity(2 * twice, is_brief=False) == [(3, 6), (12, 16)]


def test_an_activity_whose_time_cannot_be_told_says_that_it_is_the_whole_stay():
    (reading,) = hits("a man reads", stay((0, 99), (20, 99)))
    assert reading.steps[0].is_whole_stay and "the whole stay" in steps_text(reading)
    (running,) = hits("a girl runs", stay((0, -900), (10, -100), (15, 1200), (25, 2000)))
    assert not running.steps[0].is_whole_stay and not steps_text(running)


def test_a_subject_that_is_hidden_for_a_while_has_not_stopped():
    hidden = -0.08 * (np.arange(20) // 4 == 2)
    assert activity(hidden, 0.1 + hidden) == [(0, 20)] != activity(hidden)


@pytest.mark.parametrize("text", ["a man sits down", "a man picks up a bag", "a man drinks"])
def test_crops_are_taken_only_where_the_track_changes(text):
    long = stay((0, 100), (1800, 100), (1802, 130, 260), (3600, 130, 260), watched_s=(0, 3600))
    motion = finder().motion(long)
    times_s = [x.time_s for x in wanted_crops(asking(text).phrases.steps[0], motion)]
    assert len(times_s) < 30 and sum(1795 < time_s < 1807 for time_s in times_s) >= 2


def crop_times_s(text, candidate):
    step, motion = asking(text).phrases.steps[0], finder().motion(candidate)
    return np.array([crop.time_s for crop in wanted_crops(step, motion)])


def test_a_walker_is_cropped_closely_only_where_he_pauses():
    times_s = crop_times_s("a man picks up a bag", stay((0, 20), (14, 560), (17, 560), (20, 440)))
    assert ((times_s > 13) & (times_s < 18)).sum() >= 6 and (times_s < 10).sum() == 3
    assert not len(crop_times_s("a man picks up a bag", stay((0, 50), (6, 550))))


def test_one_who_sinks_slowly_is_cropped_for_lying_down_but_not_for_a_fall():
    sinking = stay((0, 100), (10, 100), (16, 100, 320), (30, 100, 320))
    assert len(crop_times_s("a man lies down", sinking)) >= 4
    assert not len(crop_times_s("a man falls", sinking))


def test_a_stream_tells_each_event_once_and_soon():
    path = (0, 50), (5, 50), (10, 250), (20, 250), (25, 450), (60, 450)
    when, told = When([asking("a man stops")], finder(), 0.25, True, Faults()), []
    for now_s in range(2, 40):
        x = np.interp(now_s, *np.transpose(path))
        so_far = stay(
            *(key for key in path if key[0] < now_s),
            (now_s, x),
            watched_s=(0, now_s),
            is_over=False,
        )
        told += [(now_s, event.tube) for event in when.add([so_far], False)]
    assert holds([found for _, found in told], 10.2, 25.2)
    assert all(now_s - found.end < 4 for now_s, found in told)


def test_an_event_is_not_told_again_however_long_ago_it_was():
    path = (0, 50), (5, 50), (10, 250), (900, 250), (905, 450), (910, 450)
    when = When([asking("a man stops")], finder(), 0.25, True, Faults())
    so_far = stay(*path, watched_s=(0, 910), is_over=False)
    assert [len(when.add([so_far], False)) for _ in range(2)] == [2, 0]


@pytest.mark.parametrize(
    ("text", "lengths_s"),
    [("a man for more than 20 seconds", [25, 70]), ("a man for under a minute", [8, 25])],
)
def test_a_duration_is_honoured(text, lengths_s):
    stays = [replace(stay((0, 99), (end_s, 99)), query=asking(text)) for end_s in (8, 25, 70)]
    events = When([asking(text)], finder(), 0.25, False, Faults()).add(stays, True)
    assert [event.tube.end for event in events if event.tube.is_hit(0)] == lengths_s
    assert {event.tube.missing for event in events} == {(), (text[6:],)}


def test_a_part_of_a_tube_has_only_its_part_of_the_steps():
    steps = TimedStep("enter", "enters", 0, 2), TimedStep("leave", "leaves", 8, 10)
    assert replace(tube(0, 10), steps=steps).between(3, 9).steps == (replace(steps[1], end=9),)
