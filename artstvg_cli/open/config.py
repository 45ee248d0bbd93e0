"""Every number that shapes the default model's answers. A checkpoint stores all of it.

Each part is declared beside the code that reads it. A checkpoint from before a field was added
gets the field's default, so that default must leave its answers as they were.
"""

from dataclasses import dataclass, field, replace

from artstvg_cli.cascade.config import DecoderConfig, PointerConfig
from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.look.example import LikeConfig
from artstvg_cli.open.look.second_look import SecondLookConfig
from artstvg_cli.open.scoring.features import ScoringConfig
from artstvg_cli.open.spans.builder import SpansConfig
from artstvg_cli.open.tracks.config import TracksConfig
from artstvg_cli.queries import Quality
from artstvg_cli.runtime.hub import Backbone


@dataclass(frozen=True)
class Effort:
    """The fields of `EncoderConfig` that a `--quality` changes."""

    fps: float
    window_s: float
    max_patches: int
    appearance_crops: int
    motion_clips: int
    reuse: bool


@dataclass(frozen=True)
class ModelConfig:
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    fast: Effort = field(default_factory=lambda: Effort(2.0, 8.0, 176, 4, 1, reuse=True))
    best: Effort = field(default_factory=lambda: Effort(3.2, 5.0, 384, 10, 3, reuse=False))
    tracks: TracksConfig = field(default_factory=TracksConfig)
    scoring: ScoringConfig = field(default_factory=ScoringConfig)
    decoder: DecoderConfig = field(default_factory=DecoderConfig)
    pointer: PointerConfig = field(default_factory=PointerConfig)
    spans: SpansConfig = field(default_factory=SpansConfig)
    # A tube that scores this much is found. The default is the shipped one, before calibration.
    threshold: float = 0.4
    possible_from: float = 0.2  # a miss that scores this much is worth a look
    calibration: tuple[float, float] = (1.0, 0.0)  # slope and bias: see `Calibration`
    second_look: SecondLookConfig | None = None  # it has a threshold of its own
    like: LikeConfig = field(default_factory=LikeConfig)  # and so has a search by example

    def at(self, quality: Quality) -> "ModelConfig":
        if quality == "balanced":
            return self
        return replace(self, encoder=replace(self.encoder, **vars(getattr(self, quality))))

    @property
    def backbones(self) -> tuple[Backbone, ...]:
        verifier = [self.second_look.verifier.model] if self.second_look else []
        return *self.encoder.backbones, *verifier
