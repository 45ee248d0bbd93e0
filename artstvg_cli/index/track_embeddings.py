"""Which tracks are cropped and embedded in each window. The others keep their last embedding."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.errors import NotANumberError
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.crops import crop_track, room_between
from artstvg_cli.index.palettes import unit_palettes
from artstvg_cli.index.window import Window, unpack
from artstvg_cli.models.confidence import LIKELY_LOGIT, SURE_LOGIT
from artstvg_cli.models.protocols import ImageText
from artstvg_cli.runtime import box_ops
from artstvg_cli.runtime.batches import AdaptiveBatcher

# A track looks different from when it was embedded if any of these is exceeded.
_NEW_SIZE = 0.3  # the logarithm of the ratio of its widths, or of its heights
_NEW_EMBEDDING = 0.06  # the cosine distance between the detector's embeddings
_CLEARER_LOGITS = 1.5  # see `_clarity`
# A mover that has other colours for this long gets one more crop, since it may be someone else.
_OTHER_PALETTE, _OTHER_PALETTE_S = 0.3, 0.9

_MAX_AGE_S = 20.0  # an embedding this old is as good as none
_MOVER_AGE_S = 10.0  # someone can take up another activity, and look the same to the detector
_STILL_CHANGE = 0.03  # if less of a box changes in each frame, its embedding would be the same
_MIN_SALIENCE = 0.004
_ALWAYS_SALIENT = 4  # a window's best tracks need no more, as they may be all that there is to see
_MIN_SALIENCE_SHARE = 0.05  # of the salience of the window's most salient track
_MIN_MOVER_S = 0.6  # a likely mover that is seen for this long gets a crop, however many there are
_MIN_SAMPLES = 2  # however sparse they are, or every glimpse in a crowd would cost a crop

# Salience is how likely a box is to be asked about.
_MOVERS_OVER_OBJECTS = 3.0
_AREA_POWER = 0.25
_STILL_SALIENCE = 0.25  # added to the square root of the share of the box that changes

# Clarity chooses which of a track's frames to crop. These are subtracted from its objectness.
_COVERED_LOGITS = 4.0
_EDGE_LOGITS = 0.5  # for each side that lies within `_EDGE_SHARE` of the picture's edge
_EDGE_SHARE = 0.01
_OFF_CENTRE_LOGITS = 0.3  # at either end of the window


class _Embedded(NamedTuple):
    """A crop's embedding, and how its track looked in the window that it is from."""

    embedding: Tensor  # [D]
    age: Tensor  # [] in windows
    palette: Tensor  # [P] of the crop's own frame
    detected: Tensor  # [D] the mean of the detector's embeddings
    log_size: Tensor  # [2]
    clarity: Tensor  # []


class TrackEmbeddings:
    """The appearance model's latest embedding of each live track."""

    def __init__(self, model: ImageText, config: EncoderConfig) -> None:
        self.model, self.config = model, config
        self._batcher = AdaptiveBatcher(config.appearance_crops)
        self._by_track: dict[int, _Embedded] = {}

    def add_to(self, w: Window, pictures: Sequence[Tensor], shown_s: Tensor) -> Window:
        """Embed the tracks that need it, and give each box the crop that is most like it.

        `shown_s` [T] is the time that each frame stands for.
        """
        ids, clarity = w.ids.tolist(), _clarity(w)
        palette = torch.from_numpy(unit_palettes(w.palette.numpy()))  # [T, H, P]
        old = {i: x._replace(age=x.age + 1) for i, x in self._by_track.items() if i in ids}
        chosen = [(int(clarity[:, h].argmax()), h) for h in self._choose(w, old, clarity, shown_s)]
        known = {h: old[i].palette for h, i in enumerate(ids) if i in old}
        for h, its_palette in (known | {h: palette[t, h] for t, h in chosen}).items():
            is_other = w.seen[:, h] & (w.mover_score[:, h] > LIKELY_LOGIT)
            is_other &= 1 - palette[:, h] @ its_palette > _OTHER_PALETTE
            if shown_s[is_other].sum() >= _OTHER_PALETTE_S and is_other.sum() > _MIN_SAMPLES:
                chosen.append((int(clarity[:, h].where(is_other, -torch.inf).argmax()), h))

        def embed(batch: Sequence[tuple[int, int]]) -> Tensor:
            return self.model.embed_images(
                torch.stack([self._crop(w, pictures, *x) for x in batch])
            )

        new: dict[int, list[_Embedded]] = {}
        for (t, h), embedding in zip(chosen, self._batcher.run(embed, chosen), strict=True):
            if not embedding.isfinite().all():
                raise NotANumberError(self.model.name)
            crop = embedding.half(), torch.tensor(0), palette[t, h], *_looks(w, clarity, h)
            new.setdefault(h, []).append(_Embedded(*crop))
        table, rows, self._by_track = list[_Embedded](), torch.full(w.seen.shape, -1), {}
        for h, track in enumerate(ids):
            crops = new.get(h, [])
            if track in old and not (crops and _is_like(old[track], crops)):
                crops = [*crops, old[track]]
            if crops:
                nearest = (palette[:, h] @ torch.stack([x.palette for x in crops]).T).argmax(1)
                rows[:, h] = (len(table) + nearest).where(w.seen[:, h], -1)
                self._by_track[track] = crops[int(nearest[w.seen[:, h]][-1])]
                table += crops
        empty = torch.zeros(0, self.model.width, dtype=torch.half)
        appearance = torch.stack([x.embedding for x in table]) if table else empty
        return w._replace(appearance=appearance, appearance_row=rows)

    def state_dict(self) -> dict[str, Tensor]:
        columns = map(torch.stack, zip(*self._by_track.values(), strict=True))
        ids = torch.tensor([*self._by_track], dtype=torch.long)
        return dict(zip(_Embedded._fields, columns, strict=False)) | {"ids": ids}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._by_track = {
            track_id: _Embedded(*(state[name][row] for name in _Embedded._fields))
            for row, track_id in enumerate(state["ids"].tolist())
        }

    def _crop(self, w: Window, pictures: Sequence[Tensor], t: int, h: int) -> Tensor:
        frames = w.seen[:, h].nonzero()[:, 0].tolist()
        is_neighbour = w.seen[t] & (w.mover_score[t] > LIKELY_LOGIT)
        room, shown = (
            room_between(w.box[t, h], w.box[t, is_neighbour]),
            [pictures[n] for n in frames],
        )
        framing = self.config.appearance_framing
        return crop_track(self.model, framing, shown, w.box[frames, h], frames.index(t), room)

    def _choose(
        self, w: Window, old: dict[int, _Embedded], clarity: Tensor, shown_s: Tensor
    ) -> list[int]:
        """Return the columns of the most salient tracks that are new or changed."""
        config, ids = self.config, w.ids.tolist()
        if not ids:
            return []
        salience = (_salience(w) * shown_s[:, None]).sum(0) / config.window_s  # [H]
        ages = torch.tensor([old[i].age if i in old else torch.inf for i in ids])
        staleness = (ages * config.window_s / _MAX_AGE_S).clamp(max=1)
        priority, order = (salience * staleness).sort(descending=True)
        is_salient = salience[order] > max(_MIN_SALIENCE, _MIN_SALIENCE_SHARE * float(priority[0]))
        is_salient[:_ALWAYS_SALIENT] = True
        due = [
            h for h in order[is_salient].tolist() if self._is_due(w, old.get(ids[h]), clarity, h)
        ]
        is_likely = w.seen & (w.mover_score > LIKELY_LOGIT)
        has_stayed = (is_likely * shown_s[:, None]).sum(0) >= _MIN_MOVER_S
        has_stayed &= is_likely.sum(0) >= _MIN_SAMPLES
        movers = [h for h, i in enumerate(ids) if i not in old and has_stayed[h]]
        return [*dict.fromkeys(due[: config.appearance_crops] + movers)]

    def _is_due(self, w: Window, then: _Embedded | None, clarity: Tensor, h: int) -> bool:
        if not (then and self.config.reuse):
            return True
        if w.change[w.seen[:, h], h].mean() < _STILL_CHANGE:
            return False
        detected, log_size, best = _looks(w, clarity, h)
        is_sure_mover = w.mover_score[w.seen[:, h], h].mean() > SURE_LOGIT
        return bool(
            (is_sure_mover and then.age * self.config.window_s >= _MOVER_AGE_S)
            or (log_size - then.log_size).abs().max() > _NEW_SIZE
            or 1 - detected @ then.detected > _NEW_EMBEDDING
            or best > then.clarity + _CLEARER_LOGITS
        )


def _is_like(old: _Embedded, new: Sequence[_Embedded]) -> bool:
    return any(1 - old.palette @ one.palette <= _OTHER_PALETTE for one in new)


def _looks(w: Window, clarity: Tensor, h: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the last three fields of `_Embedded`, for the track in column `h`."""
    seen = w.seen[:, h]
    detected = F.normalize(unpack(w.embedding[seen, h]).mean(0), dim=0)
    log_size = (box_ops.size(w.box[seen, h]).mean(0) + 1e-6).log()
    return detected, log_size, clarity[:, h].max()


def _salience(w: Window) -> Tensor:
    """[T, H]: highest for a box that is confident, large, changing, and of a mover."""
    confidence = w.objectness.sigmoid() / _MOVERS_OVER_OBJECTS + w.mover_score.sigmoid()
    extent = box_ops.area(w.box) ** _AREA_POWER
    return w.seen * confidence * extent * (_STILL_SALIENCE + w.change.sqrt())


def _clarity(w: Window) -> Tensor:
    """[T, H]: highest where a box is confident, whole, not covered by a mover, and mid-window."""
    shared = box_ops.intersection(w.box[:, :, None], w.box[:, None])  # [T, H, H]
    covered = shared / (box_ops.area(w.box)[..., None] + 1e-9)
    covered = covered * (w.seen * w.mover_score.sigmoid())[:, None]
    covered = F.pad(covered * ~torch.eye(len(w.ids), dtype=torch.bool), (0, 1)).amax(-1)
    at_edge = ((w.box < _EDGE_SHARE) | (w.box > 1 - _EDGE_SHARE)).sum(-1)
    off_centre = torch.linspace(-1, 1, len(w.box)).abs()[:, None]
    faults = _COVERED_LOGITS * covered + _EDGE_LOGITS * at_edge + _OFF_CENTRE_LOGITS * off_centre
    return (w.objectness - faults).where(w.seen, -torch.inf)
