"""The query-free half of the `open` encoder: frames in, windows of described tracks out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.model import boxes
from artstvg_cli.model.config import EncoderConfig
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders import change
from artstvg_cli.model.encoders.crops import AppearanceModel, MotionModel
from artstvg_cli.model.encoders.detector import Detector
from artstvg_cli.model.encoders.text import References
from artstvg_cli.model.encoders.tracker import Candidates, Tracks, find_candidates
from artstvg_cli.model.encoders.window import Window, pack

TimedPicture = tuple[float, NDArray[np.uint8]]
_MIN_SALIENCE = 0.004


class _Detected(NamedTuple):
    time_s: float
    rgb: NDArray[np.uint8]
    small: change.Thumbnail
    found: Candidates
    gist: Tensor  # [D] the mean of the frame's patch embeddings


@dataclass
class _Looks:
    """The latest close look at each live track by one model, and the window it was taken in."""

    model: AppearanceModel | MotionModel
    per_window: int
    width: int
    by_track: dict[int, tuple[Tensor, int]] = field(default_factory=dict)


class VisualEncoder:
    def __init__(self, config: EncoderConfig, references: References, runtime: Runtime) -> None:
        self.config, self.references = config, references
        self.detector = Detector(config, runtime)
        self.appearance = AppearanceModel(config, runtime)
        self.motion = MotionModel(config, runtime)
        self.batch_frames = 2 if runtime.device.type == "cpu" else config.window_frames

    @torch.no_grad()
    def windows(self, frames: Iterable[TimedPicture]) -> Iterator[Window]:
        """Encode one stream of frames. A window comes out when it is full, or at a cut."""
        nouns = self.references.nouns
        looks = (
            _Looks(self.appearance, self.config.appearance_crops, nouns.appearance.shape[1]),
            _Looks(self.motion, self.config.motion_clips, nouns.motion.shape[1]),
        )
        for number, group in enumerate(self._groups(frames)):
            pictures, rows = zip(*group, strict=True)
            tracked = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
            described = [x for one in looks for x in _look(one, tracked, list(pictures), number)]
            yield Window(**tracked, **dict(zip(Window._fields[-4:], described, strict=True)))

    def _groups(
        self, frames: Iterable[TimedPicture]
    ) -> Iterator[list[tuple[NDArray[np.uint8], dict[str, Tensor]]]]:
        """Track through the frames, and bundle them by window, each with its row of a Window."""
        group: list[tuple[NDArray[np.uint8], dict[str, Tensor]]] = []
        tracks, before = None, None
        for now in self._detect(frames):
            before = before or now
            after_cut = change.is_cut(before.small, now.small, float(before.gist @ now.gist))
            if group and (after_cut or len(group) == self.config.window_frames):
                yield group
                group = []
            tracks = tracks or Tracks.empty(self.config.hypotheses, now.found)
            expected = tracks.latest.box + tracks.velocity.repeat(1, 2)
            tracks.update(now.found, after_cut, aspect=now.rgb.shape[1] / now.rgb.shape[0])
            row = _snapshot(tracks, expected)
            row["time_s"] = torch.tensor(now.time_s, dtype=torch.float64)
            row["after_cut"] = torch.tensor(after_cut)
            earlier = now.small if after_cut else before.small
            row["change"] = change.change_in_boxes(earlier, now.small, row["box"])
            group.append((now.rgb, row))
            before = now
        if group:
            yield group

    def _detect(self, frames: Iterable[TimedPicture]) -> Iterator[_Detected]:
        """Run the detector in batches, on those frames that differ from the last one it saw."""
        stream, anchor = iter(frames), None
        while batch := list(islice(stream, self.batch_frames)):
            smalls, fresh = [change.thumbnail(rgb) for _, rgb in batch], []
            for index, small in enumerate(smalls):
                if anchor is None or not change.is_unchanged(anchor, small):
                    anchor = small
                    fresh.append(index)
            detected = iter(self.detector([batch[index][1] for index in fresh]) if fresh else [])
            for index, (time_s, rgb) in enumerate(batch):
                if index in fresh:
                    patches = next(detected)
                    found = find_candidates(patches, rgb, self.references, self.config.hypotheses)
                    gist = F.normalize(patches.embedding.mean(0), dim=0)
                yield _Detected(time_s, rgb, smalls[index], found, gist)


def _snapshot(tracks: Tracks, expected_box: Tensor) -> dict[str, Tensor]:
    seen = (tracks.ids >= 0) & (tracks.lost_frames == 0)
    is_new = seen & (tracks.seen_frames == 1)
    row = tracks.latest._asdict() | {
        "track": tracks.ids,
        "seen": seen,
        "is_new": is_new,
        "previous_box": torch.where(is_new[:, None], tracks.latest.box, expected_box),
        "velocity": tracks.velocity,
        "link_cost": tracks.link_cost,
        "embedding": pack(tracks.latest.embedding),
    }
    return {name: value.clone() for name, value in row.items()}


def _look(
    looks: _Looks, tracked: dict[str, Tensor], pictures: list[NDArray[np.uint8]], number: int
) -> tuple[Tensor, Tensor]:
    """Spend a window's budget on its most salient tracks. The others keep an earlier look, if any.

    Returns the embeddings [N, D] and each slot's row in them [T, H].
    """
    track, box = tracked["track"], tracked["box"]
    salience, clarity = _salience(tracked), _clarity(tracked)
    ids = track[track >= 0].unique().tolist()
    looks.by_track = {i: looks.by_track[i] for i in ids if i in looks.by_track}

    def priority(track_id: int) -> float:
        age = number - looks.by_track[track_id][1] if track_id in looks.by_track else 4
        return float(salience[track == track_id].sum()) / 16 * min(age, 4) / 4

    ranked = sorted(((priority(i), i) for i in ids), reverse=True)[: looks.per_window]
    chosen = [i for worth, i in ranked if worth > max(_MIN_SALIENCE, 0.05 * ranked[0][0])]
    views = []
    for track_id in chosen:
        where = (track == track_id) & tracked["seen"]
        shown = [pictures[t] for t in where.nonzero()[:, 0].tolist()]
        views.append(looks.model.view(shown, box[where], int(clarity[where].argmax())))
    if views:
        for track_id, embedding in zip(chosen, looks.model(torch.stack(views)), strict=True):
            looks.by_track[track_id] = embedding, number

    table = torch.zeros(len(looks.by_track), looks.width, dtype=torch.half)
    rows = torch.full_like(track, -1)
    for row, (track_id, (embedding, _)) in enumerate(looks.by_track.items()):
        table[row], rows[track == track_id] = embedding, row
    return table, rows


def _salience(tracked: dict[str, Tensor]) -> Tensor:
    """[T, H]: how likely a box is to be asked about. Sure, large, living and moving ones lead."""
    sureness = tracked["objectness"].sigmoid() / 3 + tracked["moverness"].sigmoid()
    extent = boxes.area(tracked["box"]) ** 0.25
    return tracked["seen"] * sureness * extent * (0.25 + tracked["change"].sqrt())


def _clarity(tracked: dict[str, Tensor]) -> Tensor:
    """[T, H]: highest where a box is sure, whole, not covered by a mover and mid-window."""
    box = tracked["box"]
    covered = boxes.intersection(box[:, :, None], box[:, None]) / (
        boxes.area(box)[..., None] + 1e-9
    )
    cover = covered * (tracked["seen"] * tracked["moverness"].sigmoid())[:, None]  # [T, H, H]
    cover = cover.masked_fill(torch.eye(box.shape[1], dtype=torch.bool), 0).amax(-1)
    at_edge = ((box < 0.01) | (box > 0.99)).sum(-1)
    off_centre = torch.linspace(-1, 1, len(box)).abs()[:, None]
    return tracked["objectness"] - 4 * cover - 0.5 * at_edge - 0.3 * off_centre
