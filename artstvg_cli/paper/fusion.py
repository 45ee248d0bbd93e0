"""Feature fusion (paper §3.1): self-attention over one frame's appearance, motion and text."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artstvg_cli.cascade.config import DecoderConfig


class FusionLayer(nn.Module):
    """A post-norm encoder block. Its tensors are named as MDETR's are."""

    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        width = config.width
        self.self_attn = nn.MultiheadAttention(
            width, config.heads, config.dropout, batch_first=True
        )
        self.linear1 = nn.Linear(width, config.ffn_width)
        self.linear2 = nn.Linear(config.ffn_width, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, position: Tensor, padding: Tensor) -> Tensor:
        """Tokens [B, N, C] at `position` [N, C], less those that are `padding` [B, N]."""
        keys = x + position
        read = self.self_attn(keys, keys, x, key_padding_mask=padding, need_weights=False)[0]
        x = self.norm1(x + self.dropout(read))
        x = self.norm2(x + self.dropout(self.linear2(self.dropout(self.linear1(x).relu()))))
        return torch.as_tensor(x)


def sine_positions(cells: Tensor, width: int, temperature: float) -> Tensor:
    """DETR's embedding [A, C] of cells [A, 4]: waves of the bottom edge, then of the right."""
    periods = temperature ** (torch.arange(width // 4, device=cells.device) / (width // 4))
    angles = 2 * math.pi * cells[:, 2:].flip(1)[..., None] / periods  # [A, 2, C / 4]
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def grid_cells(rows: int, columns: int, device: torch.device) -> Tensor:
    """The corners [rows * columns, 4] of a feature map's cells, as fractions of the picture."""
    y, x = torch.meshgrid(*(torch.arange(n, device=device) for n in (rows, columns)), indexing="ij")
    return torch.stack([x / columns, y / rows, (x + 1) / columns, (y + 1) / rows], -1).flatten(0, 1)


def with_text(position: Tensor, words: int) -> Tensor:
    """Positions [A, C] for appearance, then motion, then text, which has none: [2A + N, C]."""
    return F.pad(position.tile(2, 1), (0, 0, 0, words))
