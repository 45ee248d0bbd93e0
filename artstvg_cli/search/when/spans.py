"""From a step's logit in each frame to the spans in which it happens."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, moving_mean, true_runs
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.results import Tube
from artstvg_cli.query.kinds import Kind
from artstvg_cli.search.when.motion import STATE_FPS
from artstvg_cli.search.when.rule import NOTHING_LOGIT, States, rule_logits

_MIN_PEAK_LOGIT = -3.0  # a lower peak is not even a near miss
_EDGE_SHARE = 0.6  # a span ends where its logit has fallen to this share of its peak's height
_HELD_SHARE = 0.5  # a posture is held until it is this far back toward what it was
_RELEASE_S = 0.5
_MIN_ACTIVITY_S = 2.8  # about the shortest span that people mark for an activity
_MAX_PAUSE_S = 1.5  # an activity goes on through a shorter pause, or up to a stay's nearby end


class Span(NamedTuple):
    start_s: float
    end_s: float
    peak_s: float  # when the change is at its height; the middle of an activity
    logit: float


def change_spans(time_s: Array, logits: Array, states: States, kind: Kind) -> list[Span]:
    """Return a span around each peak that is not the shoulder of a higher one, in order of time.

    `logits` place the spans. How sure each is comes from the rule, which has fewer false alarms.
    """
    by_rule = rule_logits(states, kind)
    spans, is_taken, frame = [], np.zeros(len(logits), bool), np.arange(len(logits))
    padded = np.pad(logits, 1, constant_values=-np.inf)
    peaks = frame[(logits > _MIN_PEAK_LOGIT) & (logits >= padded[2:]) & (logits > padded[:-2])]
    for peak in peaks[np.argsort(-logits[peaks], kind="stable")].tolist():
        level = NOTHING_LOGIT + _EDGE_SHARE * (logits[peak] - NOTHING_LOGIT)
        first, last = (_edge(logits, peak, level, step, is_taken) for step in (-1, 1))
        if first is None or last is None:
            continue
        logit = by_rule[int(first) : int(last) + 2].max()
        if kind.is_held:
            next_taken = int(last) + int(np.append(is_taken[int(last) :], True).argmax())
            last = min(_released(states, kind, first, last), max(last, next_taken - 1))
        is_taken[int(first) : int(last) + 2] = True
        start_s, end_s = np.interp([first, last], frame, time_s)
        spans.append(Span(start_s, end_s, time_s[peak], logit))
    return _widened(sorted(spans), kind, time_s[0], time_s[-1] + 1 / STATE_FPS)


def _widened(spans: list[Span], kind: Kind, first_s: float, last_s: float) -> list[Span]:
    """Give each span its kind's duration and margins, as far as its neighbours leave room."""
    limits_s = [first_s, *((a.end_s + b.start_s) / 2 for a, b in pairwise(spans)), last_s]
    widened = []
    for span, (earliest_s, latest_s) in zip(spans, pairwise(limits_s), strict=False):
        pad_s = max(0, kind.duration_s - (span.end_s - span.start_s)) / 2
        start_s = max(earliest_s, span.start_s - pad_s - kind.margin_s[0])
        end_s = min(latest_s, span.end_s + pad_s + kind.margin_s[1])
        widened.append(span._replace(start_s=start_s, end_s=end_s))
    return widened


def _edge(logits: Array, peak: int, level: float, step: int, is_taken: Array) -> float | None:
    """Return where the logits cross this level, or None if they reach another span first."""
    at = peak
    while not is_taken[at]:
        if not 0 <= at + step < len(logits):
            return at
        if logits[at + step] < level:
            return float(at + step * (logits[at] - level) / (logits[at] - logits[at + step]))
        at += step
    return None


def _released(states: States, kind: Kind, first: float, last: float) -> float:
    """Return the frame at which the state after is given up."""
    posture = moving_mean(kind.weights[0] * states.geometry + kind.weights[1] * states.look, 1)
    before, after = posture[int(first)], posture[int(first) : int(last) + 2].max()
    at, level = int(last), after - _HELD_SHARE * (after - before)
    while at + 1 < len(posture) and posture[at + 1] > level and states.possible[at + 1]:
        at += 1
    return min(at + frames_in(_RELEASE_S, STATE_FPS), len(posture) - 1)


def activity_spans(time_s: Array, logits: Array, stay: Tube) -> list[Span]:
    """Return the spans in which the logit is above zero, or else the whole stay."""
    edges_s = np.concatenate([[stay.start], (time_s[1:] + time_s[:-1]) / 2, [stay.end]])
    joined: list[list[float]] = []
    for run in true_runs(logits > 0):
        start_s, end_s = edges_s[run.start], edges_s[run.stop]
        pad_s = max(0, _MIN_ACTIVITY_S - (end_s - start_s)) / 2
        if joined and start_s - pad_s - joined[-1][1] < _MAX_PAUSE_S:
            joined[-1][1] = end_s + pad_s
        else:
            joined.append([start_s - pad_s, end_s + pad_s])
    spans = []
    for start_s, end_s in joined or [[stay.start, stay.end]]:
        start_s = stay.start if start_s < stay.start + _MAX_PAUSE_S else start_s
        end_s = stay.end if end_s > stay.end - _MAX_PAUSE_S else end_s
        spans.append(Span(start_s, end_s, (start_s + end_s) / 2, -NOTHING_LOGIT))
    return spans
