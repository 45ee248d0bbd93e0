"""A stretch of one track, on its way to being a tube."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from artstvg_cli.results import TimedBox, Tube

Array = NDArray[np.float64]

_MIN_BEST_FRAMES = 8
_BRIEF_FRAMES = 1.0  # a score counts this many blank frames too, so that a flicker scores less


@dataclass
class Piece:
    frame: NDArray[np.int64]  # [N] rising, with gaps where the target was hidden
    box: Array  # [N, 4]
    probability: Array  # [N]

    @property
    def score(self) -> float:
        """By its best third: a long stay always has poor views, which say little against it."""
        frames = len(self.frame)
        best = np.sort(self.probability)[-max(_MIN_BEST_FRAMES, frames // 3) :]
        return float(best.mean() * frames / (frames + _BRIEF_FRAMES))

    def part(self, where: NDArray[np.bool_] | slice) -> "Piece":
        return Piece(self.frame[where], self.box[where], self.probability[where])


def to_tube(piece: Piece, size_px: tuple[int, int], times_s: list[float]) -> Tube:
    """`times_s` has every frame's time, and then the video's end."""
    first, last = int(piece.frame[0]), int(piece.frame[-1])
    # The true ends lie somewhere between a sample that shows the target and one that does not.
    start_s = (times_s[max(first - 1, 0)] + times_s[first]) / 2
    is_final = last + 2 == len(times_s)
    end_s = times_s[-1] if is_final else (times_s[last] + times_s[last + 1]) / 2
    box_px = (piece.box * (size_px * 2)).round(1)
    boxes = tuple(
        TimedBox(round(times_s[frame], 3), tuple(box))
        for frame, box in zip(piece.frame.tolist(), box_px.tolist(), strict=True)
    )
    return Tube(round(start_s, 3), round(end_s, 3), round(piece.score, 4), boxes)


def steady(frame: NDArray[np.int64], box: Array) -> Array:
    """Damp jitter: pull each box toward the line between its neighbours, which causes no lag."""
    share = ((frame[1:-1] - frame[:-2]) / (frame[2:] - frame[:-2]))[:, None]
    between = box[:-2] + share * (box[2:] - box[:-2])
    smooth = box.copy()
    smooth[1:-1] += 0.35 * (between - box[1:-1])
    return smooth


def without_doubles(pieces: list[Piece]) -> list[Piece]:
    """Drop each piece that mostly covers what a weightier one does, such as a part of it."""
    boxes_by_frame: dict[int, list[Array]] = {}
    kept = []
    for piece in sorted(pieces, key=lambda p: -p.score * len(p.frame) ** 0.25):
        rows = list(zip(piece.frame.tolist(), piece.box, strict=True))
        doubled = np.array(
            [any(_cover(box, b) > 0.7 for b in boxes_by_frame.get(f, ())) for f, box in rows]
        )
        if doubled.mean() <= 0.5:
            kept.append(piece)
            for frame, box in rows:
                boxes_by_frame.setdefault(frame, []).append(box)
    return kept


def _cover(a: Array, b: Array) -> float:
    """The share of the smaller box that lies in the other."""
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0).prod()
    return float(shared / (min((a[2:] - a[:2]).prod(), (b[2:] - b[:2]).prod()) + 1e-9))


def sigmoid(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit.clip(-30, 30))))


def logit(probability: Array) -> Array:
    bounded = probability.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(bounded / (1 - bounded)))
