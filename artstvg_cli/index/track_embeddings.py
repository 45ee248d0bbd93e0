"""Which tracks are cropped and embedded in each window. The others keep their last embedding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.errors import NotANumberError
from artstvg_cli.index.config import EncoderConfig, Framing
from artstvg_cli.models.images import resize
from artstvg_cli.models.protocols import ImageText
from artstvg_cli.runtime import box_ops
from artstvg_cli.runtime.batches import AdaptiveBatcher

_MAX_AGE_S = 20.0  # an embedding this old is as good as none
_STILL_CHANGE = 0.03  # if less of a box changes in each frame, its embedding would be the same
_MIN_SALIENCE = 0.004
_MIN_SALIENCE_SHARE = 0.05  # of the salience of the window's most salient track

# Salience is how likely a box is to be asked about.
_MOVERS_OVER_OBJECTS = 3.0
_AREA_POWER = 0.25
_STILL_SALIENCE = 0.25  # added to the square root of the share of the box that changes

# Clarity chooses which of a track's frames to crop. These are subtracted from its objectness.
_COVERED_LOGITS = 4.0
_EDGE_LOGITS = 0.5  # for each side that lies within `_EDGE_SHARE` of the picture's edge
_EDGE_SHARE = 0.01
_OFF_CENTRE_LOGITS = 0.3  # at either end of the window

_Tracked = dict[str, Tensor]  # a `Window`'s fields, [T, H, ...] each


def crop_box(rgb: Picture, box: Tensor, framing: Framing, side_px: int) -> Picture:
    """Cut out the region around a box [4], kept inside the picture, and resize it to a square."""
    picture = np.array(rgb.shape[1::-1])  # width, height
    low, high = box.numpy().reshape(2, 2) * picture
    extent = (high - low) * framing.margin
    extent = np.maximum(extent, extent.max() / framing.max_aspect)
    extent = extent.clip(framing.min_side_px, picture).round().astype(int)
    left, top = ((low + high - extent) / 2).clip(0, picture - extent).astype(int)
    return resize(rgb[top : top + extent[1], left : left + extent[0]], side_px, side_px)


def crop_track(
    model: ImageText, framing: Framing, pictures: Sequence[Picture], box: Tensor, clearest: int
) -> Tensor:
    """Crop a track that has a box [T, 4] in each picture. Returns uint8 [frames, side, side, 3].

    A model of single images gets the `clearest` frame, and a video model evenly spaced ones.
    """
    picks = [clearest]
    if model.frames > 1:
        picks = np.linspace(0, len(pictures) - 1, model.frames).round().astype(int).tolist()
    crops = [crop_box(pictures[t], box[t], framing, model.side_px) for t in picks]
    return torch.from_numpy(np.stack(crops))


class TrackEmbeddings:
    """One model's latest embedding of each live track, and its age in windows."""

    def __init__(
        self, model: ImageText, framing: Framing, per_window: int, config: EncoderConfig
    ) -> None:
        self.model, self.framing, self.per_window, self.config = model, framing, per_window, config
        self._batcher = AdaptiveBatcher(per_window)
        self._by_track: dict[int, tuple[Tensor, int]] = {}

    def update(self, tracked: _Tracked, pictures: Sequence[Picture]) -> None:
        """Embed the window's most salient tracks, up to `per_window` of them."""
        track, clarity = tracked["track"], _clarity(tracked)
        ids = track[track >= 0].unique().tolist()
        self._by_track = {i: (x, age + 1) for i, (x, age) in self._by_track.items() if i in ids}

        def crops(track_id: int) -> Tensor:
            where = (track == track_id) & tracked["seen"]
            shown = [pictures[t] for t in where.nonzero()[:, 0].tolist()]
            clearest = int(clarity[where].argmax())
            return crop_track(self.model, self.framing, shown, tracked["box"][where], clearest)

        def embed(batch: Sequence[int]) -> Tensor:
            return self.model.embed_images(torch.stack([*map(crops, batch)]))

        chosen = self._choose(tracked, ids)
        embeddings = self._batcher.run(embed, chosen)
        if not all(x.isfinite().all() for x in embeddings):
            raise NotANumberError(self.model.name)
        self._by_track |= {i: (x.half(), 0) for i, x in zip(chosen, embeddings, strict=True)}

    def lookup(self, track: Tensor) -> tuple[Tensor, Tensor]:
        """Return all embeddings [N, D], and for track ids [T, H] their rows, or -1 for none."""
        rows = torch.full_like(track, -1)
        for row, track_id in enumerate(self._by_track):
            rows[track == track_id] = row
        return self.state_dict()["table"], rows

    def state_dict(self) -> dict[str, Tensor]:
        table = torch.zeros(len(self._by_track), self.model.width, dtype=torch.half)
        for row, (embedding, _) in enumerate(self._by_track.values()):
            table[row] = embedding
        ages = torch.tensor([(i, age) for i, (_, age) in self._by_track.items()], dtype=torch.long)
        return {"table": table, "ages": ages}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        rows = zip(state["ages"].tolist(), state["table"], strict=True)
        self._by_track = {i: (embedding, age) for (i, age), embedding in rows}

    def _choose(self, tracked: _Tracked, ids: list[int]) -> list[int]:
        config = self.config
        track, salience = tracked["track"], _salience(tracked) * tracked["steps"][:, None]

        def priority(track_id: int) -> float:
            age = self._by_track[track_id][1] if track_id in self._by_track else torch.inf
            staleness = min(age * config.window_s / _MAX_AGE_S, 1)
            return float(salience[track == track_id].sum()) / config.window_frames * staleness

        def is_unchanged(track_id: int) -> bool:
            change = tracked["change"][(track == track_id) & tracked["seen"]]
            is_still = float(change.mean()) < _STILL_CHANGE
            return config.reuse and track_id in self._by_track and is_still

        ranked = sorted(((priority(i), i) for i in ids), reverse=True)[: self.per_window]
        salient = [
            i
            for value, i in ranked
            if value > max(_MIN_SALIENCE, _MIN_SALIENCE_SHARE * ranked[0][0])
        ]
        return [track_id for track_id in salient if not is_unchanged(track_id)]


def _salience(tracked: _Tracked) -> Tensor:
    """[T, H]: highest for a box that is confident, large, changing, and of a mover."""
    confidence = tracked["objectness"].sigmoid() / _MOVERS_OVER_OBJECTS
    confidence = confidence + tracked["mover_score"].sigmoid()
    extent = box_ops.area(tracked["box"]) ** _AREA_POWER
    return tracked["seen"] * confidence * extent * (_STILL_SALIENCE + tracked["change"].sqrt())


def _clarity(tracked: _Tracked) -> Tensor:
    """[T, H]: highest where a box is confident, whole, not covered by a mover, and mid-window."""
    box = tracked["box"]
    shared = box_ops.intersection(box[:, :, None], box[:, None])  # [T, H, H]
    covered = shared / (box_ops.area(box)[..., None] + 1e-9)
    covered = covered * (tracked["seen"] * tracked["mover_score"].sigmoid())[:, None]
    covered = covered.masked_fill(torch.eye(box.shape[1], dtype=torch.bool), 0).amax(-1)
    at_edge = ((box < _EDGE_SHARE) | (box > 1 - _EDGE_SHARE)).sum(-1)
    off_centre = torch.linspace(-1, 1, len(box)).abs()[:, None]
    return (
        tracked["objectness"]
        - _COVERED_LOGITS * covered
        - _EDGE_LOGITS * at_edge
        - _OFF_CENTRE_LOGITS * off_centre
    )
