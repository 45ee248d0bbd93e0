"""Which tracks get a close look in a window, and what they keep meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from artstvg_cli import boxes
from artstvg_cli.errors import NotANumberError
from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.crops import CropModel
from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.runtime.batches import Batches


@dataclass(frozen=True)
class LookConfig:
    max_age_s: float = 20.0  # a look this old is as good as none
    still_change: float = 0.03  # a box of which less changes each frame would look the same again
    min_salience: float = 0.004
    min_salience_share: float = 0.05  # of the window's most salient track's

    # Salience: how likely a box is to be asked about.
    movers_over_things: float = 3.0
    area_power: float = 0.25
    still_salience: float = 0.25  # beside the root of the share of it that changes

    # Clarity: which of a track's frames to show. These are taken from its objectness.
    covered_logits: float = 4.0
    edge_logits: float = 0.5  # for each side that lies within `edge_share` of the picture's
    edge_share: float = 0.01
    off_centre_logits: float = 0.3  # at the window's ends


class Looks:
    """One stream's latest look at each live track by one model, and its age in windows."""

    def __init__(
        self, model: CropModel, per_window: int, encoder: EncoderConfig, config: LookConfig
    ) -> None:
        self.model, self.per_window, self.encoder, self.config = model, per_window, encoder, config
        self._batches = Batches(per_window)
        self._by_track: dict[int, tuple[Tensor, int]] = {}

    def take(self, tracked: dict[str, Tensor], pictures: Sequence[Picture]) -> None:
        """Spend a window's budget on its most salient tracks. The others keep an earlier look."""
        track, clarity = tracked["track"], _clarity(tracked, self.config)
        ids = track[track >= 0].unique().tolist()
        self._by_track = {i: (x, age + 1) for i, (x, age) in self._by_track.items() if i in ids}

        def view(track_id: int) -> Tensor:
            where = (track == track_id) & tracked["seen"]
            shown = [pictures[t] for t in where.nonzero()[:, 0].tolist()]
            return self.model.view(shown, tracked["box"][where], int(clarity[where].argmax()))

        chosen = self._choose(tracked, ids)
        taken = self._batches.run(lambda some: self.model(torch.stack([*map(view, some)])), chosen)
        if not all(x.isfinite().all() for x in taken):
            raise NotANumberError("a crop model")
        self._by_track |= {i: (x.half(), 0) for i, x in zip(chosen, taken, strict=True)}

    def of(self, track: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings [N, D], and the row in them of each of these ids [T, H]."""
        rows = torch.full_like(track, -1)
        for row, track_id in enumerate(self._by_track):
            rows[track == track_id] = row
        return self.saved()["table"], rows

    def _choose(self, tracked: dict[str, Tensor], ids: list[int]) -> list[int]:
        encoder, config = self.encoder, self.config
        track, salience = tracked["track"], _salience(tracked, config) * tracked["steps"][:, None]

        def priority(track_id: int) -> float:
            age = self._by_track[track_id][1] if track_id in self._by_track else torch.inf
            staleness = min(age * encoder.window_s / config.max_age_s, 1)
            return float(salience[track == track_id].sum()) / encoder.window_frames * staleness

        def is_known(track_id: int) -> bool:
            change = tracked["change"][(track == track_id) & tracked["seen"]]
            is_still = float(change.mean()) < config.still_change
            return encoder.reuse and track_id in self._by_track and is_still

        ranked = sorted(((priority(i), i) for i in ids), reverse=True)[: self.per_window]
        worthy = [
            i
            for worth, i in ranked
            if worth > max(config.min_salience, config.min_salience_share * ranked[0][0])
        ]
        return [track_id for track_id in worthy if not is_known(track_id)]

    def saved(self) -> dict[str, Tensor]:
        table = torch.zeros(len(self._by_track), self.model.width, dtype=torch.half)
        for row, (embedding, _) in enumerate(self._by_track.values()):
            table[row] = embedding
        ages = torch.tensor([(i, age) for i, (_, age) in self._by_track.items()], dtype=torch.long)
        return {"table": table, "ages": ages}

    def restore(self, saved: dict[str, Tensor]) -> None:
        rows = zip(saved["ages"].tolist(), saved["table"], strict=True)
        self._by_track = {i: (embedding, age) for (i, age), embedding in rows}


def _salience(tracked: dict[str, Tensor], config: LookConfig) -> Tensor:
    """[T, H]: how likely a box is to be asked about. Sure, large, living and moving ones lead."""
    as_thing = tracked["objectness"].sigmoid() / config.movers_over_things
    sureness = as_thing + tracked["moverness"].sigmoid()
    extent = boxes.area(tracked["box"]) ** config.area_power
    return tracked["seen"] * sureness * extent * (config.still_salience + tracked["change"].sqrt())


def _clarity(tracked: dict[str, Tensor], config: LookConfig) -> Tensor:
    """[T, H]: highest where a box is sure, whole, not covered by a mover and mid-window."""
    box = tracked["box"]
    covered = boxes.intersection(box[:, :, None], box[:, None]) / (
        boxes.area(box)[..., None] + 1e-9
    )
    cover = covered * (tracked["seen"] * tracked["moverness"].sigmoid())[:, None]  # [T, H, H]
    cover = cover.masked_fill(torch.eye(box.shape[1], dtype=torch.bool), 0).amax(-1)
    at_edge = ((box < config.edge_share) | (box > 1 - config.edge_share)).sum(-1)
    off_centre = torch.linspace(-1, 1, len(box)).abs()[:, None]
    return (
        tracked["objectness"]
        - config.covered_logits * cover
        - config.edge_logits * at_edge
        - config.off_centre_logits * off_centre
    )
