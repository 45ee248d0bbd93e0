"""A report's pictures and video. Browsers play few of the formats that cameras write, so each
source's hits are cut into an MP4 of the report's own.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2

from artstvg_cli.core.arrays import Picture
from artstvg_cli.core.results import QueryResult, Result, Tube
from artstvg_cli.outputs.drawing import box_in
from artstvg_cli.outputs.excerpt import OnProgress, frame_spans, write_excerpt
from artstvg_cli.outputs.review import hit_ids
from artstvg_cli.video import VideoInfo

MAX_CARDS = {"hit": 500, "possible": 20, "miss": 3}  # for each query, over all videos
_MIN_MISS_SCORE = 0.1  # a weaker miss is not worth a card
_LEAD_S = 1.0
_MAX_PLAYED_S = 120.0
_VIDEO_PX, _THUMBNAIL_PX = 1280, 360


@dataclass(eq=False)
class Card:
    """A tube to show. `cut_media` fills in the rest."""

    id: str  # in a review
    path: Path  # of the result
    footage: str  # the folder that holds all the report's videos
    result: Result
    query: str
    tube: Tube
    kind: str  # one of MAX_CARDS
    goes_on_in: "Card | None" = None  # in the camera's next file
    is_sequel: bool = False
    jpeg: bytes = b""
    media: Path | None = None
    shift_s: float = 0.0  # the time in the source, less the time in `media`

    @property
    def played_s(self) -> tuple[float, float]:
        end_s = min(self.tube.end, self.tube.start + _MAX_PLAYED_S) + _LEAD_S
        return max(0.0, self.tube.start - _LEAD_S), min(end_s, self.result.examined_s[1])


def shown(answer: QueryResult) -> list[tuple[Tube, str]]:
    """Return the hits and the possible tubes, or else the nearest miss, each with its kind."""
    listed = [(t, "hit") for t in answer.tubes] + [(t, "possible") for t in answer.possible]
    return listed or [(t, "miss") for t in answer.misses if t.score >= _MIN_MISS_SCORE]


def pick_cards(results: Mapping[Path, Result], originals: Mapping[Path, Result]) -> list[Card]:
    """`originals` are the same results as saved, before any was trimmed."""
    groups: dict[tuple[str, str], list[Card]] = defaultdict(list)
    footage = _common_folder([Path(result.video.path) for result in results.values()])
    for path, result in results.items():
        ids = hit_ids(originals[path])
        for answer in result.results:
            for tube, kind in shown(answer):
                card = Card(ids[tube.number], path, footage, result, answer.query, tube, kind)
                groups[answer.query, kind].append(card)
    return [
        card
        for (_, kind), cards in groups.items()
        for card in sorted(cards, key=lambda c: -c.tube.score)[: MAX_CARDS[kind]]
    ]


def _common_folder(videos: list[Path]) -> str:
    with suppress(ValueError):  # they are on different drives, or are all streams
        return typed_path(Path(os.path.commonpath([v.parent for v in videos if v.is_absolute()])))
    return "."


def typed_path(path: Path) -> str:
    """Spell a path for a command on the page, without revealing folders above the current one."""
    path = Path(os.path.normpath(path.absolute()))
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return f"PATH/TO/{path.name}"


def cut_media(cards: Sequence[Card], info: VideoInfo, path: Path, on_progress: OnProgress) -> None:
    """Write one video's excerpts and fill in its cards' thumbnails, in one pass over it."""
    spans, jpegs = frame_spans((card.played_s for card in cards), info.rate), dict[int, bytes]()

    def draw(rgb: Picture, time_s: float) -> Picture:
        for number, card in enumerate(cards):
            due_s = card.tube.seen_near(
                (card.tube.start + min(card.tube.end, card.played_s[1])) / 2
            )
            if number not in jpegs and time_s + 1 / info.rate > due_s:
                jpegs[number] = _thumbnail(rgb, card, time_s)
        return rgb

    write_excerpt(info, spans, path, draw, on_progress, _VIDEO_PX, [card.id for card in cards])
    for number, card in enumerate(cards):
        before = [span for span in spans if span.start - 1 <= card.played_s[0] * info.rate]
        skipped_frames = before[-1].start - sum(map(len, before[:-1]))
        card.jpeg, card.media = jpegs.get(number, b""), path
        card.shift_s = float(skipped_frames / info.rate)


def _thumbnail(rgb: Picture, card: Card, time_s: float) -> bytes:
    """Make a JPEG that zooms in on a small target, which could not be judged otherwise."""
    height_px, width_px = rgb.shape[:2]
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    if card.tube.boxes:
        x1, y1, x2, y2 = box_in(rgb, card.tube, time_s, card.result.video.width)
        share = min(1.0, max(0.25, 2 * (x2 - x1) / width_px, 2 * (y2 - y1) / height_px))
        colour = (10, 214, 255) if card.kind == "hit" else (200, 200, 200)
        line_px = max(1, round(share * max(rgb.shape) / 150))
        cv2.rectangle(bgr, (round(x1), round(y1)), (round(x2), round(y2)), colour, line_px)
        size_px = max(1, round(share * width_px)), max(1, round(share * height_px))
        left = round(min(max((x1 + x2 - size_px[0]) / 2, 0), width_px - size_px[0]))
        top = round(min(max((y1 + y2 - size_px[1]) / 2, 0), height_px - size_px[1]))
        bgr = bgr[top : top + size_px[1], left : left + size_px[0]]
    width, height = (
        max(1, side * _THUMBNAIL_PX // max(bgr.shape[:2])) for side in bgr.shape[1::-1]
    )
    small = cv2.resize(bgr, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
