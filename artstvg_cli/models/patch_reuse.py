"""Running OWL-ViT on only those patches of a frame that changed.

On a fixed camera that is a small share of them. The other patches keep their proposals, and their
stored keys and values are attended to. The whole picture is run whenever most of it has changed.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models.images import resize
from artstvg_cli.models.owl_vit_tower import KeysAndValues, OwlVitTower
from artstvg_cli.models.protocols import Proposals
from artstvg_cli.runtime import box_ops

# A patch is compared in cells. One changed cell is enough, so that a distant walker counts.
_CELLS_PER_SIDE = 8
_NOISE_LEVELS = 12  # of 255: a cell that differs by more has changed
_MAX_REDONE_SHARE = 0.7  # of the patches; beyond it, the whole picture is run
_MIN_OBJECTNESS = -4.0  # the logit from which a patch's box counts as an object
_MIN_CHANGED_SHARE = 0.1  # of an object's box; if more has changed, its patch is run again too


class PatchReuse:
    """OWL-ViT's `IncrementalDetection`."""

    def __init__(self, tower: OwlVitTower, objectness: Callable[[Proposals], Tensor]) -> None:
        self.tower, self.objectness = tower, objectness
        self.reset()

    def reset(self) -> None:
        self._proposals: Proposals | None = None

    def __call__(self, rgb: Picture) -> tuple[Proposals, bool]:
        fitted, side = self.tower.fit(rgb), _CELLS_PER_SIDE
        batch = torch.from_numpy(fitted)[None]
        rows, columns = (side_px // self.tower.patch_px for side_px in fitted.shape[:2])
        cells = resize(fitted, columns * side, rows * side)
        cells = cells.reshape(rows, side, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
        if self._proposals is not None:
            changed = cv2.absdiff(self._cells, cells).max(1) > _NOISE_LEVELS  # [P]
            if not changed.any():
                return self._proposals, False
            redo = self._affected(self._proposals, torch.from_numpy(changed).view(rows, columns))
            if len(redo) < _MAX_REDONE_SHARE * len(cells):
                pairs = zip(self._proposals, self.tower(batch, self._kept, redo)[0], strict=True)
                self._proposals = Proposals(*(old.index_copy(0, redo, new) for old, new in pairs))
                self._cells[redo.numpy()] = cells[redo.numpy()]
                return self._proposals, False
        # Each patch is compared with its pixels when it last ran, so that slow change adds up.
        self._cells: Picture = np.array(cells)
        self._kept: KeysAndValues = KeysAndValues([], [])
        self._proposals = self.tower(batch, self._kept)[0]
        return self._proposals, True

    def _affected(self, proposals: Proposals, changed: Tensor) -> Tensor:
        """Return the patches that `changed` [rows, columns], and any whose object is on them."""
        grid = torch.tensor(changed.shape[::-1] * 2)
        corner = changed.nonzero().flip(1)
        tiles = torch.cat([corner, corner + 1], 1) / grid  # [N, 4]
        changed_area = box_ops.intersection(proposals.box[:, None], tiles).sum(1)
        is_object = self.objectness(proposals) > _MIN_OBJECTNESS
        has_changed = changed_area > _MIN_CHANGED_SHARE * box_ops.area(proposals.box)
        return (changed.flatten() | (is_object & has_changed)).nonzero()[:, 0]
