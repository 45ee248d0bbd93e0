"""Every setting of a training run. The defaults are the paper's wherever it gives one."""

from dataclasses import dataclass, field
from typing import Literal

from artstvg_cli.errors import require
from artstvg_cli.paper.config import PaperConfig


@dataclass(frozen=True)
class LossConfig:
    kl: float = 10.0
    l1: float = 5.0
    iou: float = 3.0
    inside: float = 2.0  # see PaperConfig.detach_inside
    alignment: float = 0.0  # stands in for MDETR's pretraining: see `objective.alignment_loss`
    velocity: float = 0.0  # stands in for VidSwin's pretraining: see `objective.velocity_loss`
    kl_form: Literal["prediction_first", "target_first"] = "prediction_first"
    l1_beta: float = 0.01  # smooth L1 is quadratic below this share of the picture; 0 is plain L1
    generalised_iou: bool = False
    every_block: bool = False  # auxiliary losses

    def __post_init__(self) -> None:
        weights = self.kl, self.l1, self.iou, self.inside, self.alignment, self.velocity
        require(min(*weights, self.l1_beta) >= 0, "weights cannot be negative")


@dataclass(frozen=True)
class TrainingConfig:
    epochs: float = 10.0
    steps: int = 0  # if set, instead of epochs
    batch_clips: int = 8  # over all processes together
    clip_frames: int = 64  # N_f
    sentences_per_clip: int = 1  # further sentences about a clip share its pass of the backbones
    optimiser: Literal["adam", "muon"] = "adam"  # from scratch, Muon needs far fewer steps
    learning_rate: float = 1e-4
    backbone_learning_rate: float = 1e-5
    weight_decay: float = 0.0  # decoupled: 0 is Adam, and more is AdamW
    warm_up: float = 0.01  # a share of the steps, after which the rates fall linearly to 0
    clip_norm: float = 0.1
    ema: float = 0.9998  # 0 keeps no moving average
    flip: float = 0.5  # the chance of each augmentation
    temporal_crop: float = 0.5
    spatial_crop: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        counts = self.batch_clips, self.clip_frames, self.sentences_per_clip
        require(min(self.epochs, self.clip_norm, *counts) > 0, "counts must be positive")
        rates = self.learning_rate, self.backbone_learning_rate, self.weight_decay
        require(min(*rates, self.steps) >= 0, "rates and steps cannot be negative")
        shares = self.warm_up, self.ema, self.flip, self.temporal_crop, self.spatial_crop
        require(all(0 <= share <= 1 for share in shares), "shares must be from 0 to 1")


@dataclass(frozen=True)
class RunConfig:
    """How the machine is used. These may change when a run resumes."""

    mixed_precision: bool = True  # on CUDA
    checkpoint_frames: int = 8  # recompute the encoder, so many frames at a time; 0 stores it all
    workers: int = 4  # that decode clips, for each process
    keep_frames: bool = False  # hold every decoded clip in memory
    save_every: int = 200  # steps
    validate_every: int = 1000
    validation_samples: int = 200

    def __post_init__(self) -> None:
        require(min(self.save_every, self.validate_every) > 0, "intervals must be positive")
        counts = self.checkpoint_frames, self.workers, self.validation_samples
        require(min(counts) >= 0, "counts cannot be negative")


@dataclass(frozen=True)
class Recipe:
    dataset: str = "hcstvg-v2"
    model: PaperConfig = field(default_factory=PaperConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)
    run: RunConfig = field(default_factory=RunConfig)
