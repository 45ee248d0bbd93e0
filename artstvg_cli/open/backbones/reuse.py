"""Running the detector on only those patches of a frame that changed.

On a fixed camera that is a small part of them. The others keep their proposals, and lend the keys
and values that they had. The whole picture is run whenever most of it changed.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from artstvg_cli import boxes
from artstvg_cli.open.backbones.detector import Activations, Detector, Patches
from artstvg_cli.open.backbones.pictures import Picture, resize
from artstvg_cli.open.backbones.proposals import Nouns


@dataclass(frozen=True)
class ReuseConfig:
    cells: int = 8  # along a patch's side. One cell is enough to count, so a distant mover does.
    noise_levels: int = 12  # of 255: a cell that differs by more has changed
    max_share: float = 0.7  # of the patches; beyond it, the whole picture is run
    min_objectness: float = -4.0  # the logit from which a patch proposes a thing
    min_stir: float = 0.1  # the share of that thing's box that must change for it to be run again


class PatchReuse:
    """One stream's detector."""

    def __init__(self, detector: Detector, nouns: Nouns, config: ReuseConfig) -> None:
        self.detector, self.nouns, self.config = detector, nouns, config
        self.forget()

    def forget(self) -> None:
        """Have the next frame run whole, so that it depends on no earlier one."""
        self._patches: Patches | None = None

    def __call__(self, rgb: Picture) -> tuple[Patches, bool]:
        """The frame's proposals, and whether all of them are new."""
        fitted, side = self.detector.fit(rgb), self.config.cells
        rows, columns = (side_px // self.detector.patch_px for side_px in fitted.shape[:2])
        cells = resize(fitted, columns * side, rows * side)
        cells = cells.reshape(rows, side, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        if self._patches is not None:
            changed = cv2.absdiff(self._cells, cells).max(1) > self.config.noise_levels
            if not changed.any():
                return self._patches, False
            redo = self._affected(self._patches, torch.from_numpy(changed).view(rows, columns))
            if len(redo) < self.config.max_share * len(cells):
                new = self.detector([fitted], self._kept, redo)[0]
                self._patches = Patches(
                    *(old.index_copy(0, redo, x) for old, x in zip(self._patches, new, strict=True))
                )
                self._cells[redo.numpy()] = cells[redo.numpy()]
                return self._patches, False
        # Each patch is compared with how it looked when it last ran, so slow change adds up.
        self._cells: Picture = np.array(cells)
        self._kept: Activations = Activations([], [])
        self._patches = self.detector([fitted], self._kept)[0]
        return self._patches, True

    def _affected(self, patches: Patches, changed: Tensor) -> Tensor:
        """The patches that changed [rows, columns], and those that propose a thing on them."""
        grid = torch.tensor(changed.shape[::-1] * 2)
        corner = changed.nonzero().flip(1)
        tiles = torch.cat([corner, corner + 1], 1) / grid  # [N, 4]
        stirred = boxes.intersection(patches.box[:, None], tiles).sum(1)
        is_thing = self.nouns.logits(patches).amax(1) > self.config.min_objectness
        is_stirred = stirred > self.config.min_stir * boxes.area(patches.box)
        return (changed.flatten() | (is_thing & is_stirred)).nonzero()[:, 0]
