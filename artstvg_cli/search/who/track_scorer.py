"""The "who" stage: a window in, and each query's scores out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.index.window import Window
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import References
from artstvg_cli.search.subjects import Descriptor
from artstvg_cli.search.values import FrameScores
from artstvg_cli.search.who.features import ScoringConfig
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import Scorer
from artstvg_cli.search.who.unlisted import NounProposer


@dataclass(frozen=True)
class TrackScorer:
    scorers: Sequence[Scorer]  # one for each query
    proposers: Sequence[NounProposer | None]  # likewise
    goals: Sequence[Tensor | None]  # likewise: [D] the detector's embedding of what is approached
    detector: Detector
    references: References
    fps: float
    config: ScoringConfig

    def scene(self, window: Window) -> Scene:
        """Return what all the queries share of a window."""
        c = self.config
        return Scene(window, self.detector, self.references, self.fps, c.scene, c.relations)

    def score(self, number: int, shared: Scene, floor: float) -> FrameScores:
        """Return one query's scores. A track that cannot reach its `floor` is skipped."""
        proposer, goal = self.proposers[number], self.goals[number]
        scene = self.scene(proposer.extend(shared.window)) if proposer else shared
        w, beside = scene.window, torch.zeros_like(scene.window.change)
        if goal is not None:
            beside = scene.rivals.beside(scene.logits(goal[None])[..., 0])
        time_s, after_cut, camera, track = (
            x.numpy() for x in (w.time_s, w.after_cut, w.camera, w.track)
        )
        counts, box, timing = (x.numpy() for x in self.scorers[number](scene, floor))
        cues = torch.stack([w.change, beside], -1).float().numpy()
        return FrameScores(
            time_s, after_cut, camera, track, counts, box, timing, cues, _descriptors(w, counts)
        )


def _descriptors(window: Window, wanted: NDArray[np.bool_]) -> NDArray[np.object_]:
    """Return a `Descriptor` for each box [T, H] that is wanted, and None for the others."""
    embedding, palette = window.embedding.numpy(), window.palette.numpy()
    crops = np.pad(window.appearance.numpy(), ((0, 1), (0, 0)))  # so that row -1 is zeros
    row = window.appearance_row.numpy()
    descriptors = np.empty(row.shape, object)
    for at in zip(*wanted.nonzero(), strict=True):
        descriptors[at] = Descriptor(embedding[at], palette[at], crops[row[at]])
    return descriptors
