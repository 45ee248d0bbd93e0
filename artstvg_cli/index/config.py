"""The settings of the index that a checkpoint stores."""

from dataclasses import dataclass, field, replace
from typing import Any

from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.request import Quality
from artstvg_cli.errors import require
from artstvg_cli.runtime.hub import Backbone

OWL_VIT = Backbone("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72")
SIGLIP = Backbone("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed")

# What each `--quality` changes in an `EncoderConfig`.
_QUALITIES: dict[Quality, dict[str, Any]] = {
    "fast": {"fps": 2.0, "window_s": 8.0, "max_patches": 176, "appearance_crops": 8, "reuse": True},
    "balanced": {},
    "best": {"max_patches": 384, "appearance_crops": 24, "reuse": False},
}


@dataclass(frozen=True)
class Framing:
    """How a box is cut out of its picture."""

    margin: float  # the crop's sides, as a multiple of the box's
    max_aspect: float  # a narrower crop is widened, so that making it square distorts it less
    min_side_px: int = 8


@dataclass(frozen=True)
class EncoderConfig:
    """Which frozen models are run, and how much they are shown."""

    detector: Backbone = OWL_VIT
    appearance: Backbone = SIGLIP
    fps: float = 3.2
    max_side_px: int = 3840  # frames are decoded this large, for the sake of tiles and crops
    min_patches: int = 108  # the detector's input follows the picture's size, within these bounds
    max_patches: int = 256
    window_s: float = 5.0  # the stretch of a track that one crop stands for
    appearance_crops: int = 16  # at most, in a window, besides the first one of each sure mover
    # 10 x 10 patches. A grid of the box's own shape ranks no better, and under 9 x 9 ranking fails.
    appearance_px: int = 160
    appearance_framing: Framing = field(default_factory=lambda: Framing(1.15, 1.5))
    reuse: bool = True  # whether the models' outputs are reused where the picture has not changed

    def __post_init__(self) -> None:
        require(min(self.fps, self.window_s) > 0, "sizes must be positive")

    def at(self, quality: Quality) -> "EncoderConfig":
        return replace(self, **_QUALITIES[quality])

    @property
    def window_frames(self) -> int:
        return frames_in(self.window_s, self.fps)

    @property
    def backbones(self) -> tuple[Backbone, ...]:
        return self.detector, self.appearance
