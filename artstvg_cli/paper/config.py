"""The `paper` preset's shape. The defaults are the paper's; docs/paper.md lists our choices."""

from dataclasses import dataclass, field
from typing import Literal

from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.core.pace import PaceConfig
from artstvg_cli.core.tubes import Rating
from artstvg_cli.errors import require
from artstvg_cli.runtime.hub import Backbone

ROBERTA = Backbone("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b")


@dataclass(frozen=True)
class AppearanceConfig:
    """ResNet-101."""

    blocks: tuple[int, ...] = (3, 4, 23, 3)  # in each stage
    width: int = 64  # of the stem; each stage doubles it
    norm: Literal["frozen_batch", "group"] = "frozen_batch"  # only "group" can start from scratch

    def __post_init__(self) -> None:
        require(min(self.blocks, default=0) > 0 and self.width > 0, "sizes must be positive")

    @property
    def stride_px(self) -> int:
        return 2 << len(self.blocks)


@dataclass(frozen=True)
class MotionConfig:
    """VidSwin-T."""

    blocks: tuple[int, ...] = (2, 2, 6, 2)
    width: int = 96
    heads: int = 3  # in the first stage; each stage doubles them
    patch_px: int = 4
    window: int = 7  # in patches
    frozen: bool = True

    def __post_init__(self) -> None:
        sizes = min(self.blocks, default=0), self.width, self.heads, self.patch_px, self.window
        require(min(sizes) > 0, "sizes must be positive")
        require(self.width % self.heads == 0, "width must be a multiple of heads")

    @property
    def stride_px(self) -> int:
        return self.patch_px << (len(self.blocks) - 1)


@dataclass(frozen=True)
class TextConfig:
    """RoBERTa-base."""

    layers: int = 12
    width: int = 768
    heads: int = 12
    vocabulary: int = 50265
    tokens: int = 30  # N_t: a longer sentence is cut
    pretrained: bool = True  # if not, the vocabulary too is learnt from the training sentences

    def __post_init__(self) -> None:
        require(min(self.layers, self.width, self.heads) > 0, "sizes must be positive")
        require(self.width % self.heads == 0, "width must be a multiple of heads")
        require(2 < self.tokens <= 512, "tokens must be from 3 to 512")
        require(self.vocabulary >= 260, "vocabulary must be at least 260, to hold every byte")
        is_base = (self.layers, self.width, self.heads, self.vocabulary) == (12, 768, 12, 50265)
        require(is_base or not self.pretrained, "only RoBERTa-base's shape can be pretrained")


@dataclass(frozen=True)
class PaperConfig:
    fps: float = 3.2
    short_side_px: int = 420
    max_side_px: int = 720
    appearance: AppearanceConfig = field(default_factory=AppearanceConfig)
    motion: MotionConfig = field(default_factory=MotionConfig)
    text: TextConfig = field(default_factory=TextConfig)
    fusion_layers: int = 6  # N; they are as wide as the decoders
    # Positions go to each layer's queries and keys, as MDETR's weights expect, or into its input.
    positions: Literal["attention", "input"] = "attention"
    position_temperature: float = 10000.0  # a narrow model cannot spare channels for slow waves
    decoder: DecoderConfig = field(
        default_factory=lambda: DecoderConfig(
            width=256,
            heads=8,
            blocks=6,
            ffn_width=2048,
            dropout=0.1,
            boundary_deviations=4.0,
            gated_memory=True,
            known_ages=32,
        )
    )
    # The paper has no "inside" head. Detached, it scores a tube and changes nothing else.
    detach_inside: bool = True
    inside_weight: float = 1.0  # of the "inside" logits along a span, beside its start's and end's
    rating: Rating = field(default_factory=Rating)
    pace: PaceConfig = field(default_factory=PaceConfig)
    threshold: float = 0.5

    def __post_init__(self) -> None:
        require(self.fps > 0 and self.fusion_layers > 0, "fps and fusion_layers must be positive")
        require(0 < self.short_side_px <= self.max_side_px, "short_side_px must fit max_side_px")
        require(self.position_temperature > 0, "position_temperature must be positive")
        require(self.decoder.width % 4 == 0, "decoder.width must be a multiple of 4")
        strides = self.appearance.stride_px, self.motion.stride_px
        require(strides[0] == strides[1], f"appearance and motion must share a stride: {strides}")

    def longer_side_px(self, size_px: tuple[int, int]) -> int:
        """Return the longer side of the model's input, for a picture of this size."""
        return min(self.max_side_px, round(self.short_side_px * max(size_px) / min(size_px)))
