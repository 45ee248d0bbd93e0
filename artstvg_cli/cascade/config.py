"""The cascade's settings. It knows no times, so it counts in memories: one for each frame."""

from dataclasses import dataclass
from typing import Literal

from artstvg_cli.errors import require

MemoryMode = Literal["none", "all", "selected"]


@dataclass(frozen=True)
class DecoderConfig:
    width: int = 48
    heads: int = 2
    blocks: int = 3  # K in the paper
    ffn_width: int = 96
    dropout: float = 0.0
    spatial_memory: MemoryMode = "selected"
    temporal_memory: MemoryMode = "selected"
    spatial_top_n: int = 32  # N_s in the paper
    event_memories: int = 64  # on a still camera an event never ends: keep only its latest
    boundary_deviations: float = 2.0  # how far similarity must dip below its mean to end an event
    min_dip: float = 1e-3  # and by this much more, or on a still picture rounding would end it
    min_event_frames: int = 4
    gated_memory: bool = False  # a memory layer's output passes a learnt gate, which starts at zero
    known_ages: int = 0  # temporal attention tells this many ages apart; older memories are alike
    cascade: bool = True

    def __post_init__(self) -> None:
        sizes = self.width, self.heads, self.blocks, self.ffn_width
        require(min(*sizes, self.spatial_top_n, self.event_memories) > 0, "sizes must be positive")
        require(self.known_ages >= 0, "known_ages cannot be negative")
        require(self.width % self.heads == 0, "width must be a multiple of heads")
        require(0 <= self.dropout < 1, "dropout must be from 0 to below 1")


@dataclass(frozen=True)
class PointerConfig:
    own_box_logit: float = 2.0  # a head start for the hypothesis's own box
    max_shift: float = 0.15  # of the box's size, for each edge
    pool_sharpness: float = 10.0  # logits for each unit of IoU with the predicted box
