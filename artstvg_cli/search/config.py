"""The settings that a checkpoint stores: what its weights depend on, and what was fitted with them.

Every other number is a named constant beside its code. A checkpoint from before a field was added
gets the field's default, so that default must suit the older weights too. Where a field has an
alias, that is its name in the file.
"""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from artstvg_cli.cascade.config import DecoderConfig, PointerConfig
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.models.vlm import VerifierConfig
from artstvg_cli.runtime.hub import Backbone
from artstvg_cli.search.whether.calibration import VerificationCalibration
from artstvg_cli.search.who.features import ScoringConfig
from artstvg_cli.search.who.screening import ScreeningConfig


@dataclass(frozen=True)
class VerificationConfig:
    verifier: VerifierConfig = field(default_factory=VerifierConfig)
    calibration: Annotated[VerificationCalibration, Field(alias="judge")] = field(
        default_factory=VerificationCalibration
    )


@dataclass(frozen=True)
class LikeConfig:
    """A search by example has scores of its own. benchmarks/like.py fits their calibration."""

    calibration: tuple[float, float] = (1.424, -0.039)
    threshold: float = 0.5
    possible_from: float = 0.2


@dataclass(frozen=True)
class ModelConfig:
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    scoring: ScoringConfig = field(default_factory=ScoringConfig)
    decoder: DecoderConfig = field(default_factory=DecoderConfig)
    pointer: PointerConfig = field(default_factory=PointerConfig)
    # These three are for the first pass's scores. Training fits the calibration and the threshold.
    threshold: float = 0.4  # from which a tube is found
    possible_from: float = 0.2  # from which a miss is worth checking
    calibration: tuple[float, float] = (1.0, 0.0)  # the slope and bias of `PlattScaling`
    verification: Annotated[VerificationConfig | None, Field(alias="second_look")] = None
    screening: ScreeningConfig | None = None  # without it, every video is searched in full
    like: LikeConfig = field(default_factory=LikeConfig)

    @property
    def backbones(self) -> tuple[Backbone, ...]:
        verifier = [self.verification.verifier.model] if self.verification else []
        return *self.encoder.backbones, *verifier
