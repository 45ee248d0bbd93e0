"""The values that pass from one stage of a search to the next, in the order that they are made."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from artstvg_cli.core.arrays import Array, logit, sigmoid
from artstvg_cli.core.results import Evidence, Tube
from artstvg_cli.search.subjects import Descriptor

_WRONG_TRAVEL_LOGITS = -5.0
DOUBT_LOGITS = 1.0  # a change that is nearly clear enough to be found already refutes its denial
MIN_CLAIMED_LOGIT = -2.0  # a change that is less clear did not happen, whatever the verifier says


class FrameScores(NamedTuple):
    """One query's scores for T frames and H hypotheses."""

    time_s: Array  # [T]
    after_cut: NDArray[np.bool_]  # [T]
    camera: NDArray[np.float32]  # [T, 2, 3] see `Window`
    track: NDArray[np.int64]  # [T, H] ids, -1 where there is none
    seen: NDArray[np.bool_]  # [T, H]
    box: NDArray[np.float32]  # [T, H, 4] corners, as fractions of the picture
    timing: NDArray[np.float32]  # [T, H, 3] start, end and inside logits
    cues: NDArray[np.float32]  # [T, H, 2] a `Trace`'s `change` and `beside`
    descriptor: NDArray[np.object_]  # [T, H] a `Descriptor` wherever a box is seen


class Trace(NamedTuple):
    """What the first pass knows of a stay, with a row for each of its tube's N boxes."""

    probability: Array  # [N] that the box is the subject
    change: Array  # [N] the share of the box whose pixels changed
    beside: Array  # [N] from 0 to 1: how near it is to the thing that the subject approaches
    # What the camera alone did to the box before. They are NaN where that is not known.
    camera_shift_px: Array  # [N, 2]
    camera_zoom: Array  # [N] a logarithm
    watched_s: tuple[float, float]  # the span around the stay that was seen without a cut


class Event(NamedTuple):
    """One occurrence of a query's steps, within a stay."""

    tube: Tube  # with its steps and their evidence; its score is still the stay's
    logit: float | None = None  # how clearly its changes were seen; None if it needs none
    wrong_travel: float | None = 0.0  # from 0 to 1: how clearly it moves otherwise; None if unknown
    claims: tuple[tuple[float, str], ...] = ()  # what the verifier should see, and at what time
    denied: "tuple[Event, ...]" = ()  # the signs that its subject did what the query denies

    @property
    def is_unseen(self) -> bool:
        """Whether it is only a stay, in which the steps were not found."""
        return bool(self.tube.missing and not self.tube.steps)

    @property
    def score(self) -> float:
        """Its first-pass score, which joins who and when."""
        if self.logit is None and not self.wrong_travel:
            return self.tube.score
        who = logit(np.array(self.tube.score)) + _WRONG_TRAVEL_LOGITS * (self.wrong_travel or 0)
        return round(float(sigmoid(who if self.logit is None else both(who, self.logit))), 4)

    def unverified(self) -> Tube:
        """Return its tube as it is scored if no verifier judges the signs of a denied change."""
        changes = [sign for sign in self.denied if sign.logit is not None]
        if not (sign := max(changes, key=lambda sign: sign.logit or 0, default=None)):
            return replace(self.tube, score=self.score)
        not_so = -np.array((sign.logit or 0) + DOUBT_LOGITS)
        score = float(sigmoid(both(logit(np.array(self.score)), not_so)))
        evidence = Evidence(sign.denial_text, round(float(sigmoid(not_so)), 4))
        return replace(self.tube, score=round(score, 4), evidence=(*self.tube.evidence, evidence))

    @property
    def denial_text(self) -> str:
        return "not " + " and ".join(step.text for step in self.tube.steps)


def both(a: ArrayLike, b: ArrayLike) -> Array:
    """Join the logits of two things that must both be so. The weaker one decides."""
    return np.asarray(-np.logaddexp(np.negative(a), np.negative(b)))


class Candidate(NamedTuple):
    """A tube that may be an answer."""

    tube: Tube
    descriptor: Descriptor  # what its subject looks like
    key: int  # of its stay, and unique within a query; the events of one stay share it
    trace: Trace | None = None  # of a whole stay, until "when" has read it
    events: tuple[Event, ...] = ()  # from then on; its tube has the best one's score
    subject_score: float | None = None  # of one event: the first pass's score for who it is

    def each_event(self) -> list["Candidate"]:
        """Return a candidate for each event. Without any, the whole stay is the answer."""
        return [
            Candidate(x.unverified(), self.descriptor, self.key, None, (), x.tube.score)
            for x in self.events or [Event(self.tube)]
        ]


class Shortlist(NamedTuple):
    """What the first pass has for one query, after one window."""

    finished: list[Candidate]  # those that score enough to keep, and have just become final
    weak: list[Candidate]  # the best few of all the others so far, best first
    ongoing: Sequence[Candidate] = ()  # stays that are not over, where those are asked for
    is_ruled_out: bool = False  # by screening, at the video's end: no candidate is worth verifying


class Decision(NamedTuple):
    """What became of some of one query's candidates. Their scores are now final."""

    hits: Sequence[Candidate] = ()
    misses: Sequence[Candidate] = ()
    unexamined: int = 0  # how many should have been verified, and were not
    is_travel_unknown: bool = False  # whether a subject's movement could not be measured


class Thresholds(NamedTuple):
    found: float  # a final score from which a tube is a hit
    possible: float  # and from which a miss is worth checking
    first_pass: float  # a first-pass score from which a track is treated as a hit, and ends early
    keep: float  # and from which every tube is passed on


def best_first(candidate: Candidate) -> tuple[float, float]:
    """A key for sorting."""
    return -candidate.tube.score, candidate.tube.start


def rescored(candidate: Candidate, score: float) -> Candidate:
    return candidate._replace(tube=replace(candidate.tube, score=score))
