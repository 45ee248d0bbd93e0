"""A report's pictures and video. Browsers play few of the formats that cameras write, so each
source's hits are cut into an MP4 of the report's own.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import accumulate
from pathlib import Path

import numpy as np

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.results import Result, Tube
from artstvg_cli.outputs.excerpt import OnProgress, frame_spans, write_excerpt
from artstvg_cli.outputs.page.sections import Kind, shown
from artstvg_cli.outputs.page.thumbnails import thumbnail
from artstvg_cli.outputs.review.identity import hit_id, hit_ids
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.video import VideoInfo

_MAX_MISSES = 3  # for each query, over all videos
_LEAD_S = 1.0
_MAX_PLAYED_S = 120.0
PLAYED_SIDE_PX = 1280


@dataclass(eq=False)
class Card:
    """A tube to show, as a review has trimmed it. `cut_media` fills in the rest."""

    id: str  # its `hit_id`
    result: Result
    query_number: int
    tube: Tube
    kind: Kind
    room_s: tuple[float, float]  # its lead on each side stays within this
    thumbnail: Path | None = None
    media: Path | None = None
    shift_s: float = 0.0  # the time in the source, less the time in `media`

    @property
    def played_s(self) -> tuple[float, float]:
        end_s = min(self.tube.end, self.tube.start + _MAX_PLAYED_S) + _LEAD_S
        return max(self.room_s[0], self.tube.start - _LEAD_S), min(end_s, self.room_s[1])

    @property
    def thumbnail_s(self) -> float:
        end_s = min(self.tube.end, self.played_s[1])
        return min(self.tube.seen_near((self.tube.start + end_s) / 2), end_s)


def results_to_show(saved: SavedResults) -> dict[Path, Result]:
    """Once hits have been chosen, nothing of the others is shown: no miss, and no score chart."""
    if not saved.has_verdicts and saved.selection.threshold is None:
        return saved.chosen
    return {
        path: replace(
            result,
            results=tuple(
                replace(answer, possible=(), best_rejected=None, timeline=None)
                for answer in result.results
            ),
        )
        for path, result in saved.chosen.items()
    }


def pick_cards(saved: SavedResults, results: Mapping[Path, Result]) -> dict[Path, list[Card]]:
    """Return the cards of each of the `results_to_show`."""
    cards: dict[Path, list[Card]] = {path: [] for path in results}
    misses: dict[str, list[tuple[Path, Card]]] = defaultdict(list)
    withheld_s = _withheld_s(saved)
    for path, result in results.items():
        ids = hit_ids(saved.originals[path])
        for number, answer in enumerate(result.results):
            for tube, kind in shown(answer):
                room_s = _room_s(tube, withheld_s[result.video.path], result.examined_s[1])
                card = Card(ids[tube.number], result, number, tube, kind, room_s)
                if kind == "miss":
                    misses[answer.query].append((path, card))
                else:
                    cards[path].append(card)
    for of_query in misses.values():
        for path, card in nlargest(_MAX_MISSES, of_query, key=lambda pair: pair[1].tube.score):
            cards[path].append(card)
    return cards


def _withheld_s(saved: SavedResults) -> dict[str, Array]:
    """Return by each video's path the spans [N, 2] that were rejected or trimmed away."""
    spans_s: dict[str, list[tuple[float, float]]] = {}
    for result in saved.originals.values():
        of_video = spans_s.setdefault(result.video.path, [])
        for hit in result.listed if saved.selection.decisions else ():
            decision, tube = saved.selection.decisions.get(hit_id(result, hit), {}), hit.tube
            if decision.get("verdict") == "reject":
                of_video.append((tube.start, tube.end))
            elif span := decision.get("span"):
                of_video += [x for x in ((tube.start, span[0]), (span[1], tube.end)) if x[0] < x[1]]
    return {path: np.array(some, float).reshape(-1, 2) for path, some in spans_s.items()}


def _room_s(tube: Tube, withheld_s: Array, video_end_s: float) -> tuple[float, float]:
    starts_s, ends_s = withheld_s.T
    earliest_s = ends_s[starts_s < tube.start].max(initial=0)
    latest_s = starts_s[ends_s > tube.end].min(initial=np.inf)
    return float(min(earliest_s, tube.start)), float(min(max(latest_s, tube.end), video_end_s))


def cut_media(
    cards: Sequence[Card],
    info: VideoInfo,
    path: Path,
    save_thumbnail: Callable[[bytes], Path],
    on_progress: OnProgress,
) -> None:
    """Write one video's excerpts and its cards' thumbnails, in one pass over it."""
    spans = frame_spans((card.played_s for card in cards), info.rate)
    waiting, jpegs = sorted(cards, key=lambda card: -card.thumbnail_s), {}

    def draw(rgb: Picture, time_s: float) -> Picture:
        while waiting and waiting[-1].thumbnail_s < time_s + 1 / info.rate:
            card = waiting.pop()
            jpegs[card] = thumbnail(rgb, time_s, card.tube, info.width, card.kind == "hit")
        return rgb

    write_excerpt(info, spans, path, draw, on_progress, PLAYED_SIDE_PX, [x.id for x in cards])
    for card, jpeg in jpegs.items():  # only now, so that a cut which fails leaves none behind
        card.thumbnail = save_thumbnail(jpeg)
    frames_before = [0, *accumulate(map(len, spans))]
    for card in cards:
        at = bisect_right(spans, card.played_s[0] * info.rate, key=lambda span: span.start - 1) - 1
        card.media, card.shift_s = path, float((spans[at].start - frames_before[at]) / info.rate)
