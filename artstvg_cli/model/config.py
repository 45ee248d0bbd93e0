"""Every setting that shapes the model. A checkpoint stores all of it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

MemoryMode = Literal["none", "all", "selected"]
Quality = Literal["fast", "balanced", "best"]


def require(holds: bool, rule: str) -> None:
    """For `__post_init__`: users write these settings in files."""
    if not holds:
        raise ValueError(rule)


@dataclass(frozen=True)
class Backbone:
    repo: str  # on the model hub
    revision: str


@dataclass(frozen=True)
class EncoderConfig:
    detector: Backbone = Backbone(
        "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
    )
    appearance: Backbone = Backbone(
        "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
    )
    motion: Backbone = Backbone(
        "microsoft/xclip-base-patch32", "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963"
    )
    fps: float = 3.2
    max_side_px: int = 1280  # frames are decoded this large, so that small things crop sharply
    min_patches: int = 108  # the detector's input follows the picture's size, within these bounds
    max_patches: int = 256
    hypotheses: int = 24  # tracks followed at once
    window_frames: int = 16  # the stretch of a track that one crop or clip stands for
    appearance_crops: int = 6  # at most, in a window
    appearance_px: int = 192
    motion_clips: int = 2
    motion_px: int = 160
    reuse: bool = True  # of what the backbones saw, wherever the picture has not changed

    def at(self, quality: Quality) -> "EncoderConfig":
        if quality == "fast":
            return replace(self, fps=2.0, max_patches=176, appearance_crops=4, motion_clips=1)
        if quality == "best":
            return replace(self, reuse=False, max_patches=384, appearance_crops=10, motion_clips=3)
        return self

    @property
    def backbones(self) -> tuple[Backbone, Backbone, Backbone]:
        return self.detector, self.appearance, self.motion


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
    min_event_frames: int = 4
    cascade: bool = True

    def __post_init__(self) -> None:
        sizes = self.width, self.heads, self.blocks, self.ffn_width
        require(min(*sizes, self.spatial_top_n, self.event_memories) > 0, "sizes must be positive")
        require(self.width % self.heads == 0, "width must be a multiple of heads")
        require(0 <= self.dropout < 1, "dropout must be from 0 to below 1")


@dataclass(frozen=True)
class ModelConfig:
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    decoder: DecoderConfig = field(default_factory=DecoderConfig)
    # A tube that scores this much is found. The default is the shipped one, before calibration.
    threshold: float = 0.4
    calibration: tuple[float, float] = (1.0, 0.0)  # slope and bias: see `tubes.Calibration`

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "ModelConfig":
        encoder: dict[str, Any] = {
            name: Backbone(**value) if isinstance(value, dict) else value
            for name, value in data["encoder"].items()
        }
        shapes = EncoderConfig(**encoder), DecoderConfig(**data["decoder"])
        return cls(*shapes, data["threshold"], tuple(data["calibration"]))
