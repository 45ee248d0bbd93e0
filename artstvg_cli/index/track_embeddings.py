"""Which tracks are cropped and embedded in each window. The others keep their last embedding."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.errors import NotANumberError
from artstvg_cli.index.config import EncoderConfig, Framing, TrackingConfig
from artstvg_cli.index.crops import WHOLE_WIDTH, crop_track, room_between
from artstvg_cli.index.window import unpack
from artstvg_cli.models.protocols import ImageText
from artstvg_cli.runtime import box_ops
from artstvg_cli.runtime.batches import AdaptiveBatcher

# A track looks different from when it was embedded if any of these is exceeded.
_NEW_SIZE = 0.3  # the logarithm of the ratio of its widths, or of its heights
_NEW_EMBEDDING = 0.06  # the cosine distance between the detector's embeddings
_CLEARER_LOGITS = 1.5  # see `_clarity`

_NEIGHBOUR_LOGIT = -2.5  # the mover score from which a box is kept out of another's crop
_MAX_AGE_S = 20.0  # an embedding this old is as good as none
_STILL_CHANGE = 0.03  # if less of a box changes in each frame, its embedding would be the same
_MIN_SALIENCE = 0.004
_ALWAYS_SALIENT = 4  # a window's best tracks need no more, as they may be all that there is to see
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


class _Embedded(NamedTuple):
    """A track's latest embedding, and how the track looked in the window that it is from."""

    embedding: Tensor  # [D]
    age: Tensor  # [] in windows
    detected: Tensor  # [D] the mean of the detector's embeddings
    log_size: Tensor  # [2]
    clarity: Tensor  # []


class TrackEmbeddings:
    """One model's latest embedding of each live track."""

    def __init__(
        self,
        model: ImageText,
        framing: Framing,
        per_window: int,
        config: EncoderConfig,
        tracking: TrackingConfig,
    ) -> None:
        self.model, self.framing, self.per_window = model, framing, per_window
        self.config, self.tracking = config, tracking
        self._batcher = AdaptiveBatcher(per_window)
        self._by_track: dict[int, _Embedded] = {}

    def update(self, tracked: _Tracked, pictures: Sequence[Tensor]) -> None:
        """Embed the most salient of the tracks that are new or changed, up to `per_window`."""
        track, clarity = tracked["track"], _clarity(tracked)
        ids = track[track >= 0].unique().tolist()
        live = ((i, x) for i, x in self._by_track.items() if i in ids)
        self._by_track = {i: x._replace(age=x.age + 1) for i, x in live}

        def crops(track_id: int) -> Tensor:
            where = (track == track_id) & tracked["seen"]
            frames, box = where.nonzero()[:, 0].tolist(), tracked["box"][where]
            clearest, room = int(clarity[where].argmax()), WHOLE_WIDTH
            if self.tracking.crop_between_neighbours:
                t = frames[clearest]
                is_neighbour = tracked["seen"][t] & (tracked["mover_score"][t] > _NEIGHBOUR_LOGIT)
                room = room_between(box[clearest], tracked["box"][t, is_neighbour])
            shown = [pictures[t] for t in frames]
            return crop_track(self.model, self.framing, shown, box, clearest, room)

        def embed(batch: Sequence[int]) -> Tensor:
            return self.model.embed_images(torch.stack([*map(crops, batch)]))

        chosen = self._choose(tracked, clarity, ids)
        for track_id, embedding in zip(chosen, self._batcher.run(embed, chosen), strict=True):
            if not embedding.isfinite().all():
                raise NotANumberError(self.model.name)
            looks = _looks(tracked, clarity, track_id)
            self._by_track[track_id] = _Embedded(embedding.half(), torch.tensor(0), *looks)

    def lookup(self, track: Tensor) -> tuple[Tensor, Tensor]:
        """Return all embeddings [N, D], and for track ids [T, H] their rows, or -1 for none."""
        rows = torch.full_like(track, -1)
        table = torch.zeros(len(self._by_track), self.model.width, dtype=torch.half)
        for row, (track_id, embedded) in enumerate(self._by_track.items()):
            rows[track == track_id], table[row] = row, embedded.embedding
        return table, rows

    def state_dict(self) -> dict[str, Tensor]:
        columns = map(torch.stack, zip(*self._by_track.values(), strict=True))
        ids = torch.tensor([*self._by_track], dtype=torch.long)
        return dict(zip(_Embedded._fields, columns, strict=False)) | {"ids": ids}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._by_track = {
            track_id: _Embedded(*(state[name][row] for name in _Embedded._fields))
            for row, track_id in enumerate(state["ids"].tolist())
        }

    def _choose(self, tracked: _Tracked, clarity: Tensor, ids: list[int]) -> list[int]:
        config, track = self.config, tracked["track"]
        salience = _salience(tracked) * tracked["steps"][:, None] / config.window_frames
        ages = [self._by_track[i].age if i in self._by_track else torch.inf for i in ids]
        staleness = (torch.tensor(ages) * config.window_s / _MAX_AGE_S).clamp(max=1)
        is_track = track == torch.tensor(ids)[:, None, None]  # [N, T, H]
        salience = (salience * is_track).sum((1, 2))
        priority, order = (salience * staleness).sort(descending=True)
        # If tracks take turns, a small one waits for its turn. A change does not wait.
        worth = salience[order] if self.tracking.crop_only_changes else priority
        is_salient = worth > max(_MIN_SALIENCE, _MIN_SALIENCE_SHARE * float(priority[0]))
        if self.tracking.crop_only_changes:
            is_salient[:_ALWAYS_SALIENT] = worth[:_ALWAYS_SALIENT] > 0
        salient = [ids[n] for n in order[is_salient].tolist()]
        return [i for i in salient if self._needs_crop(tracked, clarity, i)][: self.per_window]

    def _needs_crop(self, tracked: _Tracked, clarity: Tensor, track_id: int) -> bool:
        if track_id not in self._by_track or not self.config.reuse:
            return True
        change = tracked["change"][(tracked["track"] == track_id) & tracked["seen"]]
        if change.mean() < _STILL_CHANGE:
            return False
        then, (detected, log_size, best) = (
            self._by_track[track_id],
            _looks(tracked, clarity, track_id),
        )
        return not self.tracking.crop_only_changes or bool(
            (log_size - then.log_size).abs().max() > _NEW_SIZE
            or 1 - detected @ then.detected > _NEW_EMBEDDING
            or best > then.clarity + _CLEARER_LOGITS
        )


def _looks(tracked: _Tracked, clarity: Tensor, track_id: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the last three fields of `_Embedded`."""
    where = (tracked["track"] == track_id) & tracked["seen"]
    detected = F.normalize(unpack(tracked["embedding"][where]).mean(0), dim=0)
    log_size = (box_ops.size(tracked["box"][where]).mean(0) + 1e-6).log()
    return detected, log_size, clarity[where].max()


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
