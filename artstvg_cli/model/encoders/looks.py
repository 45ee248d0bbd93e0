"""Which tracks get a close look in a window, and what they keep meanwhile."""

from collections.abc import Sequence

import torch
from torch import Tensor

from artstvg_cli.model import boxes
from artstvg_cli.model.backbones.crops import AppearanceModel, MotionModel
from artstvg_cli.model.backbones.pictures import Picture
from artstvg_cli.model.batches import Batches

_MIN_SALIENCE = 0.004
_MAX_AGE = 4  # in windows: a look this old is as good as none
_STILL = 0.03  # a box of which less changes from frame to frame would give the same look again


class Looks:
    """One stream's latest look at each live track by one model, and its age in windows."""

    def __init__(
        self, model: AppearanceModel | MotionModel, per_window: int, width: int, reuse: bool
    ) -> None:
        self.model, self.per_window, self.width, self.reuse = model, per_window, width, reuse
        self._batches = Batches(per_window)
        self._by_track: dict[int, tuple[Tensor, int]] = {}

    def take(
        self, tracked: dict[str, Tensor], pictures: Sequence[Picture]
    ) -> tuple[Tensor, Tensor]:
        """Spend a window's budget on its most salient tracks. The others keep an earlier look.

        Returns the embeddings [N, D] and each slot's row in them [T, H].
        """
        track, clarity = tracked["track"], _clarity(tracked)
        ids = track[track >= 0].unique().tolist()
        self._by_track = {i: (x, age + 1) for i, (x, age) in self._by_track.items() if i in ids}

        def view(track_id: int) -> Tensor:
            where = (track == track_id) & tracked["seen"]
            shown = [pictures[t] for t in where.nonzero()[:, 0].tolist()]
            return self.model.view(shown, tracked["box"][where], int(clarity[where].argmax()))

        chosen = self._choose(tracked, ids)
        taken = self._batches.run(lambda some: self.model(torch.stack([*map(view, some)])), chosen)
        self._by_track |= {i: (x.half(), 0) for i, x in zip(chosen, taken, strict=True)}
        rows = torch.full_like(track, -1)
        for row, track_id in enumerate(self._by_track):
            rows[track == track_id] = row
        return self.saved()["table"], rows

    def _choose(self, tracked: dict[str, Tensor], ids: list[int]) -> list[int]:
        track, salience = tracked["track"], _salience(tracked)

        def priority(track_id: int) -> float:
            age = self._by_track[track_id][1] if track_id in self._by_track else _MAX_AGE
            return float(salience[track == track_id].sum()) / 16 * min(age / _MAX_AGE, 1)

        def is_known(track_id: int) -> bool:
            change = tracked["change"][(track == track_id) & tracked["seen"]]
            return self.reuse and track_id in self._by_track and float(change.mean()) < _STILL

        ranked = sorted(((priority(i), i) for i in ids), reverse=True)[: self.per_window]
        worthy = [i for worth, i in ranked if worth > max(_MIN_SALIENCE, 0.05 * ranked[0][0])]
        return [track_id for track_id in worthy if not is_known(track_id)]

    def saved(self) -> dict[str, Tensor]:
        table = torch.zeros(len(self._by_track), self.width, dtype=torch.half)
        for row, (embedding, _) in enumerate(self._by_track.values()):
            table[row] = embedding
        ages = torch.tensor([(i, age) for i, (_, age) in self._by_track.items()], dtype=torch.long)
        return {"table": table, "ages": ages}

    def restore(self, saved: dict[str, Tensor]) -> None:
        rows = zip(saved["ages"].tolist(), saved["table"], strict=True)
        self._by_track = {i: (embedding, age) for (i, age), embedding in rows}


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
