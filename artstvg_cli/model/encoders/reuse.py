"""Running the detector on only those patches of a frame that changed.

On a fixed camera that is a small part of them. The others keep their proposals, and lend the keys
and values that they had. The whole picture is run whenever most of it changed.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from artstvg_cli.model import boxes
from artstvg_cli.model.backbones.detector import Activations, Detector, Patches
from artstvg_cli.model.backbones.pictures import Picture, resize
from artstvg_cli.model.encoders.text import References
from artstvg_cli.model.encoders.tracker import noun_logits

_CELLS = 8  # along a patch's side. One cell is enough to count, so a distant mover does.
_NOISE = 12  # of 255
_MAX_SHARE = 0.7
_MIN_OBJECTNESS = -4.0
_MIN_STIR = 0.1


class PatchReuse:
    """One stream's detector."""

    def __init__(self, detector: Detector, references: References) -> None:
        self.detector, self.references = detector, references
        self.forget()

    def forget(self) -> None:
        """Have the next frame run whole, so that it depends on no earlier one."""
        self._patches: Patches | None = None

    def __call__(self, rgb: Picture) -> tuple[Patches, bool]:
        """The frame's proposals, and whether all of them are new."""
        fitted = self.detector.fit(rgb)
        rows, columns = (side_px // self.detector.patch_px for side_px in fitted.shape[:2])
        cells = resize(fitted, columns * _CELLS, rows * _CELLS)
        cells = cells.reshape(rows, _CELLS, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        if self._patches is not None:
            changed = cv2.absdiff(self._cells, cells).max(1) > _NOISE
            if not changed.any():
                return self._patches, False
            redo = self._affected(self._patches, torch.from_numpy(changed).view(rows, columns))
            if len(redo) < _MAX_SHARE * len(cells):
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
        is_thing = noun_logits(patches, self.references).amax(1) > _MIN_OBJECTNESS
        is_stirred = stirred > _MIN_STIR * boxes.area(patches.box)
        return (changed.flatten() | (is_thing & is_stirred)).nonzero()[:, 0]
