"""ResNet, VidSwin and RoBERTa at any size, with random weights and their usual tensor names."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from timm.models.resnet import Bottleneck, make_blocks
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from tokenizers.processors import RobertaProcessing
from torch import Tensor, nn
from torchvision.models.video.swin_transformer import SwinTransformer3d
from torchvision.ops import FrozenBatchNorm2d

from artstvg_cli.paper.config import AppearanceConfig, MotionConfig, TextConfig

START_ID, PAD_ID, END_ID = 0, 1, 2


class ResNet(nn.Sequential):
    """Pixels [T, 3, H, W] to a map [T, channels, h, w]. timm's own class fixes the stem's width."""

    def __init__(self, config: AppearanceConfig) -> None:
        def norm(channels: int, **_: Any) -> Any:
            # Live batch statistics would let a frame see the later frames of its clip.
            is_frozen = config.norm == "frozen_batch"
            return FrozenBatchNorm2d(channels) if is_frozen else nn.GroupNorm(1, channels)

        widths = tuple(config.width << stage for stage in range(len(config.blocks)))
        stages, _ = make_blocks(
            (Bottleneck,) * len(widths), widths, config.blocks, config.width, norm_layer=norm
        )
        stem = [
            ("conv1", nn.Conv2d(3, config.width, 7, stride=2, padding=3, bias=False)),
            ("bn1", norm(config.width)),
            ("act1", nn.ReLU(inplace=True)),
            ("maxpool", nn.MaxPool2d(3, stride=2, padding=1)),
        ]
        super().__init__(OrderedDict(stem + stages))
        self.channels = widths[-1] * Bottleneck.expansion


class VidSwin(nn.Module):
    """Encodes pairs of frames [T, 3, 2, H, W] as maps [T, h, w, channels]."""

    def __init__(self, config: MotionConfig) -> None:
        super().__init__()
        whole = SwinTransformer3d(
            patch_size=[2, config.patch_px, config.patch_px],
            embed_dim=config.width,
            depths=list(config.blocks),
            num_heads=[config.heads << stage for stage in range(len(config.blocks))],
            window_size=[8, config.window, config.window],
            stochastic_depth_prob=0.0,
        )
        self.patch_embed, self.features, self.norm = whole.patch_embed, whole.features, whole.norm
        self.channels: int = whole.num_features
        self.requires_grad_(not config.frozen)

    def forward(self, pairs: Tensor) -> Tensor:
        maps: Tensor = self.norm(self.features(self.patch_embed(pairs)))
        return maps[:, 0]


def roberta(config: TextConfig, dropout: float) -> Any:
    from transformers import RobertaConfig, RobertaModel

    shape = RobertaConfig(
        vocab_size=config.vocabulary,
        hidden_size=config.width,
        num_hidden_layers=config.layers,
        num_attention_heads=config.heads,
        intermediate_size=4 * config.width,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
        # These three must be given, because the class's defaults are BERT's.
        max_position_embeddings=514,
        type_vocab_size=1,
        layer_norm_eps=1e-5,
    )
    return RobertaModel(shape, add_pooling_layer=False)


def learn_tokenizer(sentences: Iterable[str], vocabulary: int) -> Tokenizer:
    """RoBERTa's kind of tokenizer, for a model that starts from scratch."""
    learner = ByteLevelBPETokenizer(add_prefix_space=True, lowercase=True)
    learner.train_from_iterator(
        sentences, vocabulary, show_progress=False, special_tokens=["<s>", "<pad>", "</s>"]
    )
    tokenizer = Tokenizer.from_str(learner.to_str())
    tokenizer.post_processor = RobertaProcessing(("</s>", END_ID), ("<s>", START_ID))
    return tokenizer
