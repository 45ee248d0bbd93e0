"""The memory-augmented decoders (paper §3.3 and §3.4). The two differ only in selection."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artstvg_cli.cascade import memory
from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.cascade.memory import Bank

Banks = tuple[Bank, ...]  # a partition for each block


class CrossAttention(nn.Module):
    """The paper's CrossAtt(u, v): attention and a feed-forward layer, post-norm."""

    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        width, self.heads = config.width, config.heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.linear1 = nn.Linear(width, config.ffn_width)
        self.linear2 = nn.Linear(config.ffn_width, width)
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor) -> Tensor:
        """Queries [B, Q, C] read keys and values [B, N, C].

        `allowed` [B, 1 or heads, Q, N] is a mask, or logits to add.
        """
        q, k, v = (
            x.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for x in (self.query(queries), self.key(keys), self.value(values))
        )
        read = F.scaled_dot_product_attention(q, k, v, allowed).transpose(1, 2).flatten(2)
        x = self.norm1(queries + self.dropout(self.out(read)))
        x = self.norm2(x + self.dropout(self.linear2(self.dropout(self.linear1(x).relu()))))
        return torch.as_tensor(x)


class MemoryAttention(CrossAttention):
    """CrossAtt(query, memories), to which we add an optional gate and a bias by age."""

    def __init__(self, config: DecoderConfig, ages: int) -> None:
        super().__init__(config)
        self.gate = nn.Parameter(torch.zeros(config.width)) if config.gated_memory else None
        # As in ALiBi, each head starts out looking twice as far back as the one before.
        slopes = 2.0 ** -torch.arange(config.heads)
        self.by_age = nn.Parameter(-slopes[:, None] * torch.arange(ages)) if ages else None

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor) -> Tensor:
        """Queries [B, T, C] read the memories [B, N + T, C] where `allowed` [B, 1, T, N + T]."""
        if self.by_age is not None:  # temporal memories are in order, and end with the queries
            column = torch.arange(keys.shape[1], device=keys.device)
            age = (column[-queries.shape[1] :, None] - column).clamp(0, self.by_age.shape[1] - 1)
            allowed = torch.where(allowed, self.by_age[:, age], -torch.inf)
        read = super().forward(queries, keys, values, allowed)
        return read if self.gate is None else queries + self.gate * (read - queries)


class Decoder(nn.Module):
    def __init__(self, config: DecoderConfig, kind: Literal["spatial", "temporal"]) -> None:
        super().__init__()
        self.config, self.kind = config, kind
        self.mode = config.spatial_memory if kind == "spatial" else config.temporal_memory
        remembering = 0 if self.mode == "none" else config.blocks
        ages = config.known_ages if kind == "temporal" else 0
        self.read_memory = nn.ModuleList(MemoryAttention(config, ages) for _ in range(remembering))
        self.read_frame = nn.ModuleList(CrossAttention(config) for _ in range(config.blocks))

    def empty_banks(self, like: Tensor) -> Banks:
        """Return an empty bank for each block, for queries `like` [B, T, C]."""
        top_n = self.config.spatial_top_n
        sizes = (top_n, top_n) if self.kind == "spatial" else (self.config.event_memories, 4)
        sizes = sizes if self.mode == "selected" else (0, 0)
        return tuple(Bank.empty(like, *sizes) for _ in self.read_frame)

    def forward(
        self, tokens: Tensor, keys: Tensor, valid: Tensor, text: Tensor, reset: Tensor, banks: Banks
    ) -> tuple[Tensor, Banks]:
        """Decode T frames of `tokens` [B, T, N, C], of which `valid` [B, T, N] count.

        `keys` are the tokens plus any positions; `text` [B, T, C] guides spatial selection.
        Returns every block's query [K, B, T, C], and the banks after the last frame.
        """
        frames = keys.flatten(0, 1), tokens.flatten(0, 1), valid.flatten(0, 1)[:, None, None]
        query, queries, updated = torch.zeros_like(text), [], list(banks)
        for block, read_frame in enumerate(self.read_frame):
            if self.mode != "none":
                memories, selected, updated[block] = self._recall(banks[block], query, text, reset)
                query = self.read_memory[block](query, memories, memories, selected[:, None])
            query = read_frame(query.flatten(0, 1)[:, None], *frames).view_as(text)
            queries.append(query)
        return torch.stack(queries), tuple(updated)

    def _recall(self, bank: Bank, query: Tensor, text: Tensor, reset: Tensor) -> memory.Recall:
        if self.mode == "all":
            return memory.recall_all(bank, query, reset)
        if self.kind == "spatial":
            return memory.recall_most_like_text(bank, query, text, reset, self.config.spatial_top_n)
        return memory.recall_latest_event(bank, query, reset, self.config)
