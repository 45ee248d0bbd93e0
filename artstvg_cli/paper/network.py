"""The paper's network: three backbones, fusion, and the cascade."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

from artstvg_cli.cascade.heads import BoxHead, SpanHead
from artstvg_cli.cascade.step import Cascade, Prediction, StreamState, Tokens
from artstvg_cli.paper.backbones import PAD_ID, ResNet, VidSwin, roberta
from artstvg_cli.paper.config import PaperConfig
from artstvg_cli.paper.fusion import FusionLayer, grid_cells, sine_positions, with_text

BACKBONES = ("appearance", "motion", "text")  # the attributes that pretrained weights go to
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Words(NamedTuple):
    features: Tensor  # [B, N, C]
    valid: Tensor  # [B, N] bool


class PaperNetwork(nn.Module):
    """Call `encode_text` once. Then for each run of frames: `encode_frames`, `fuse`, `decode`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config, width = config, config.decoder.width
        self.appearance, self.motion = ResNet(config.appearance), VidSwin(config.motion)
        self.text = roberta(config.text, config.decoder.dropout)
        self.project_appearance = nn.Conv2d(self.appearance.channels, width, 1)
        self.project_motion = nn.Linear(self.motion.channels, width)
        self.project_text = nn.Sequential(
            nn.Linear(config.text.width, width),
            nn.LayerNorm(width, eps=1e-12),
            nn.Dropout(config.decoder.dropout),
        )
        self.types = nn.Parameter(torch.zeros(3, width))  # zeros leave MDETR's fusion as it was
        self.fusion = nn.ModuleList(
            FusionLayer(config.decoder) for _ in range(config.fusion_layers)
        )
        self.cascade = Cascade(
            config.decoder, BoxHead(width), SpanHead(width, config.detach_inside)
        )
        for name, parameter in self.named_parameters():
            if name.endswith("weight") and parameter.dim() > 1 and not name.startswith(BACKBONES):
                nn.init.xavier_uniform_(parameter)  # as DETR does; torch's default learns slowly
        for name, values in zip(("mean", "deviation"), _IMAGENET, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values), persistent=False)

    def encode_text(self, ids: Tensor) -> Words:
        """Encode token ids [B, N]."""
        valid = ids != PAD_ID
        return Words(self.project_text(self.text(ids, valid).last_hidden_state), valid)

    def encode_frames(self, rgb: Tensor) -> Tensor:
        """Return the appearance and motion maps [T, 2, h, w, C] of uint8 frames [1 + T, H, W, 3].

        The first frame is the one before, which only the motion backbone sees.
        """
        pixels = ((rgb - self.mean) / self.deviation).permute(0, 3, 1, 2)
        appearance = self.project_appearance(self.appearance(pixels[1:])).permute(0, 2, 3, 1)
        motion = self.project_motion(self.motion(torch.stack([pixels[:-1], pixels[1:]], 2)))
        return torch.stack([appearance, motion], 1)

    def fuse(self, maps: Tensor, words: Words) -> Tensor:
        """Fuse every frame with every sentence, giving [B, T, 2hw + N, C]."""
        frames, _, rows, columns, width = maps.shape
        sentences, length = words.valid.shape
        visual = (maps + self.types[:2, None, None]).flatten(1, 3).expand(sentences, -1, -1, -1)
        text = (words.features + self.types[2])[:, None].expand(-1, frames, -1, -1)
        x = torch.cat([visual, text], 2).flatten(0, 1)
        padding = F.pad(~words.valid, (visual.shape[2], 0)).repeat_interleave(frames, 0)
        cells = grid_cells(rows, columns, maps.device)
        position = with_text(sine_positions(cells, width, self.config.position_temperature), length)
        if self.config.positions == "input":
            x, position = x + position, torch.zeros_like(position)
        for layer in self.fusion:
            x = layer(x, position, padding)
        return torch.unflatten(x, 0, (sentences, frames))

    def decode(
        self,
        fused: Tensor,
        grid: tuple[int, int],
        words: Words,
        state: StreamState | None = None,
        every_block: bool = False,
    ) -> tuple[Prediction, StreamState]:
        """Decode in fp32, since memory selection depends on small differences between cosines."""
        cells, stream = grid_cells(*grid, fused.device), fused.shape[:2]  # [A, 4], (B, T)
        appearance, motion, text = fused.float().split([len(cells)] * 2 + [words.valid.shape[1]], 2)
        tokens = Tokens(
            appearance=appearance,
            motion=motion,
            regions=cells.expand(*stream, -1, -1),
            region_valid=torch.ones_like(appearance[..., 0], dtype=torch.bool),
            text=text,
            text_valid=words.valid[:, None].expand(*stream, -1),
            inside_prior=cells.new_zeros(stream),
            reset=words.valid.new_zeros(stream),
        )
        with torch.autocast(fused.device.type, enabled=False):
            position = sine_positions(cells, fused.shape[-1], self.config.position_temperature)
            return self.cascade.step(tokens, state, position, every_block)

    def step(
        self, maps: Tensor, words: Words, state: StreamState | None = None
    ) -> tuple[Prediction, StreamState]:
        return self.decode(self.fuse(maps, words), (maps.shape[2], maps.shape[3]), words, state)


def token_ids(tokenizer: Tokenizer, sentences: Sequence[str], limit: int) -> Tensor:
    """[B, N], cut at `limit` tokens and padded to the longest."""
    tokenizer.enable_truncation(limit)
    tokenizer.enable_padding(pad_id=PAD_ID)
    return torch.tensor([tokens.ids for tokens in tokenizer.encode_batch(list(sentences))])
