"""The action head. It names what a clip shows, from its embedding and the states of its box."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.settings import as_stored, override
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.runtime.hub import Backbone
from artstvg_cli.runtime.storage import read_tensors, reading, write_tensors
from artstvg_cli.search.crops.clips import Clip
from artstvg_cli.steps.motion import Motion

V_JEPA = Backbone("facebook/vjepa2-vitl-fpc16-256-ssv2", "4aa02df83918538fc21cfaf576382fa20e489a80")
NOTHING = "nothing"  # the class of a clip that shows none of the actions
STATES = 3
NUISANCES = 128  # directions in which clips of one action differ, as in clothes and background
_CLASS_WEIGHT = 0.75  # in a direction, beside the embedding


@dataclass(frozen=True)
class ActionConfig:
    model: Backbone = V_JEPA
    side_px: int = 128
    frames: int = 8
    width: int = 1024  # of an embedding
    classes: tuple[str, ...] = (NOTHING,)


class ActionHead(nn.Module):
    def __init__(self, config: ActionConfig) -> None:
        super().__init__()
        self.config = config
        self.linear = nn.Linear(config.width + STATES, len(config.classes))
        # Of the embeddings that it was trained on.
        self.mean = nn.Buffer(torch.zeros(config.width))
        self.deviation = nn.Buffer(torch.ones(config.width))
        self.nuisances = nn.Buffer(torch.zeros(NUISANCES, config.width))  # see `nuisances_of`

    def forward(self, features: Tensor) -> Tensor:
        """From the clips along one stay [T, width + STATES] to logits [T, classes]."""
        return torch.as_tensor(self.linear(features))

    def logits(self, features: Array, names: Sequence[str]) -> Array:
        """[T]: whether each clip shows one of these classes, and no other."""
        by_class = self(torch.from_numpy(features).float()).detach()
        is_named = torch.tensor([name in names for name in self.config.classes])
        named, other = (by_class[:, x].logsumexp(1) for x in (is_named, ~is_named))
        return np.asarray(named - other, float)

    def directions(self, features: Array) -> Array:
        """[T, D] of unit length. Their cosine says whether two clips show the same movement."""
        x = torch.from_numpy(features).float()
        standard = (x[:, : self.config.width] - self.mean) / self.deviation
        steady = F.normalize(standard - standard @ self.nuisances.T @ self.nuisances)
        # Two clips that the head takes for one action are the more alike. "Nothing" says nothing.
        named = self(x).detach().softmax(1)[:, 1:].sqrt()
        return np.asarray(F.normalize(torch.cat([steady, _CLASS_WEIGHT * named], 1)), float)


def features_of(embedding: Vector, motion: Motion, clip: Clip) -> Array:
    """Add the states: how far the box sinks, how far it dips on the way, and how fast it goes."""
    times_s = [crop.time_s for crop in clip.crops]
    low, speed = (np.interp(times_s, motion.time_s, x) for x in (motion.low, motion.speed))
    states = low[-1] - low[0], low.max() - max(low[0], low[-1]), speed.mean()
    return np.concatenate([embedding, np.tanh(states)], dtype=float)


def save_head(head: ActionHead, path: Path) -> None:
    write_tensors(path, {"config": as_stored(head.config)}, head.state_dict())


def load_head(path: Path) -> ActionHead:
    with reading(path) as header:
        head = ActionHead(override(ActionConfig(), header["config"]))
        head.load_state_dict(read_tensors(path))
    return head.eval()
