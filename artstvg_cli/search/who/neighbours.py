"""Each box's nearest neighbours, among which a query's further participants are found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from artstvg_cli.core.arrays import Array, ramp
from artstvg_cli.core.boxes import box_centre
from artstvg_cli.core.platt import PlattScaling
from artstvg_cli.core.tubes import Rating
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import Scorer
from artstvg_cli.steps.company import Neighbours

_KEPT = 16
_FIT_SCORES = 0.15, 0.4  # in the first pass: it is clearly not that companion, and it may well be
_CORNERS, _IS_PERSON, _FITS = slice(1, 5), 5, slice(6, None)  # columns of a neighbour's row


@dataclass
class Companion:
    """Scores every visit for one further participant, just as "who" does for a subject."""

    scorer: Scorer
    calibration: PlattScaling
    _best: dict[int, float] = field(default_factory=dict)  # by open visit: its best window's score

    def fit(self, scene: Scene) -> Array:
        """[H] from 0 to 1."""
        w, floor = scene.window, self.calibration.raw(_FIT_SCORES[0])
        chance, seen = self.scorer(scene, floor).timing[..., 2].sigmoid().numpy(), w.seen.numpy()
        for column, visit in enumerate(w.ids.tolist()):
            raw = Rating().score(chance[seen[:, column], column], scene.fps)
            self._best[visit] = max(self.calibration.score(raw), self._best.get(visit, 0))
        scores = np.array([self._best[visit] for visit in w.ids.tolist()])
        self._best = {x: self._best[x] for x in w.open_ids.tolist() if x in self._best}
        return ramp(scores, _FIT_SCORES)


def neighbours_in(scene: Scene, companions: Sequence[Companion], which: Sequence[int]) -> Array:
    """Return [T, H, K, 6 + C]: each neighbour's id, its box, whether it is a person, and its fits.

    `which` [C] gives each participant's place in `companions`, since "three men" are scored once.
    People who fit none are kept too, as a spotlight must leave them out.
    """
    w, fits = scene.window, [companion.fit(scene) for companion in companions]
    by_visit = np.column_stack([w.ids, w.is_person, *(fits[n] for n in which)])  # [H, 2 + C]
    counts = w.seen.numpy() & (by_visit[:, 1:] > 0).any(1)  # [T, H]
    box = w.box.numpy().astype(float)
    apart = np.linalg.norm(box_centre(box[:, :, None] - box[:, None]), axis=-1)  # [T, H, H]
    apart[~(counts[:, None] & ~np.eye(len(by_visit), dtype=bool))] = np.inf
    nearest = apart.argsort(-1, kind="stable")[..., :_KEPT]
    boxes = box[np.arange(len(box))[:, None, None], nearest]
    found = np.concatenate([by_visit[nearest, :1], boxes, by_visit[nearest, 1:]], -1)
    found[np.isinf(np.take_along_axis(apart, nearest, -1))] = -1
    lacking = (0, 0), (0, 0), (0, _KEPT - found.shape[2]), (0, 0)
    return np.pad(found, lacking, constant_values=-1)


def unpacked(rows: Array, size_px: tuple[int, int]) -> Neighbours:
    """From one visit's rows [N, K, 6 + C] of `neighbours_in`."""
    box_px, fit = rows[..., _CORNERS].clip(min=0) * (size_px * 2), rows[..., _FITS]
    return Neighbours(
        rows[..., 0].astype(np.int64), box_px, fit.clip(min=0), rows[..., _IS_PERSON] > 0
    )
