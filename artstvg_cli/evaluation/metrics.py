"""A set's figures, with intervals over its videos. docs/evaluation.md defines them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.results import QueryResult
from artstvg_cli.datasets.samples import Sample, by_video
from artstvg_cli.evaluation.identity import identity_counts
from artstvg_cli.evaluation.overlap import best_overlap, is_right, overlap, right_for

HEADLINE = ("m_tIoU", "m_vIoU", "vIoU@0.3", "vIoU@0.5")
# Each measure is the mean of these shares, each of which is a ratio of sums over queries.
_SHARES = {
    name: (name,) for name in (*HEADLINE, "hit_f1", "idf1", "top_five", "listed", "clear")
} | {
    "answered": ("found_right", "refused"),
    "balanced_accuracy": ("found", "refused"),
    "repeat_recall": ("repeats",),
}
_RESAMPLES = 2000


def score(
    samples: Sequence[Sample], predictions: Mapping[str, QueryResult | str]
) -> dict[str, Any]:
    """Return each measure in percent, or None if the labels cannot give it.

    A sample whose video was unreadable is left out, never scored as a miss.
    """
    answers = {key: one for key, one in predictions.items() if isinstance(one, QueryResult)}
    samples = [sample for sample in samples if sample.id in answers]
    videos = [[_counts(s, answers[s.id]) for s in group] for group in by_video(samples).values()]
    figures: dict[str, Any] = {}
    for name, shares in _SHARES.items():
        sums = [
            [np.sum([counts.get(share, (0, 0)) for counts in video], 0) for share in shares]
            for video in videos
        ]
        figures[name], figures[f"{name}_interval"] = estimate(sums) if sums else (None, None)
    tops = [(top.score, is_right(answers[s.id], s)) for s in samples if (top := answers[s.id].top)]
    return figures | {
        "calibration_error": calibration_error(*zip(*tops, strict=True)) if tops else None,
        "queries": len(samples),
        "absent": sum(not sample.events for sample in samples),
    }


def fault_of(sample: Sample, answer: QueryResult) -> str | None:
    """Say why a query does not count as answered, or return None if it does."""
    if not answer.tubes:
        return "nothing was found" if sample.events else None
    if sample.events and is_right(answer, sample):
        return None
    best, fault = answer.tubes[0], "the best hit is wrong" if sample.events else "it is absent"
    return f"{fault}: {best.score:.2f} from {best.start:.1f} to {best.end:.1f} s"


def estimate(by_video: ArrayLike) -> tuple[float | None, list[float] | None]:
    """A measure and its 95% interval, from sums [videos, shares, (part, whole)].

    One video's queries succeed and fail together, so the seeded bootstrap draws whole videos.
    """

    def measure(sums: Array) -> float | None:
        part, whole = sums.sum(0).T
        return round(100 * float((part / whole).mean()), 2) if whole.all() else None

    sums, rng = np.array(by_video, float), np.random.default_rng(0)
    if (value := measure(sums)) is None or sums[..., 1].any(1).sum() < 2:
        return value, None
    drawn = (measure(rng.choice(sums, len(sums))) for _ in range(_RESAMPLES))
    bounds = np.percentile([x for x in drawn if x is not None], [2.5, 97.5])
    return value, bounds.round(2).tolist()


def calibration_error(scores: Sequence[float], outcomes: Sequence[bool]) -> float:
    """The mean gap between score and share right, in percent, over five bins of equal width."""
    bins = np.minimum(np.array(scores) * 5, 4).clip(min=0).astype(int)
    gaps = np.bincount(bins, np.array(scores) - np.array(outcomes))
    return round(100 * float(np.abs(gaps).sum()) / len(scores), 2)


def _counts(sample: Sample, answer: QueryResult) -> dict[str, tuple[float, float]]:
    """Return what one query adds to the numerator and the denominator of each share."""
    paired: set[int] = set()
    for tube in answer.tubes:
        paired.update([event for event in right_for(tube, sample) if event not in paired][:1])
    counts = {"hit_f1": (2.0 * len(paired), float(len(answer.tubes) + len(sample.events)))}
    listed = (*answer.tubes, *answer.possible)
    if not sample.events:
        return counts | {"refused": (not answer.tubes, 1), "clear": (not listed, 1)}
    v_iou, t_iou = best_overlap(answer, sample)
    values = {
        "m_tIoU": t_iou,
        "found": bool(answer.tubes),
        "found_right": bool(answer.tubes) and is_right(answer, sample),
        "listed": any(right_for(tube, sample) for tube in listed),
        "top_five": is_right(answer, sample) or any(right_for(t, sample) for t in listed[:5]),
    }
    if sample.has_boxes:
        values |= {"m_vIoU": v_iou, "vIoU@0.3": v_iou > 0.3, "vIoU@0.5": v_iou > 0.5}
    if all(event.boxes and event.subject is not None for event in sample.events):
        counts["idf1"] = identity_counts(answer.tubes, sample.events)
    if len(sample.events) > 1:
        met = [any(overlap(t, event)[1] > 0.5 for t in answer.tubes) for event in sample.events]
        counts["repeats"] = sum(met), len(met)
    return counts | {name: (value, 1) for name, value in values.items()}
