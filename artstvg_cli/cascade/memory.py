"""The memory banks and their selection rules (paper §3.3 and §3.4).

Each rule takes a block's queries for T new frames, and says what each of those frames may recall.
Frame t sees only frames up to t, so T = 1 (streaming) and a whole clip (training) agree. The
paper's banks never evict; these keep only what a later frame could still select, to the same end.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.cascade.config import DecoderConfig


class Bank(NamedTuple):
    """One partition: the N memories of one decoder block, for each of B hypotheses."""

    memories: Tensor  # [B, N, C]
    filled: Tensor  # [B, N] bool
    stats: Tensor  # spatial: each memory's score [B, N]; temporal: see `_boundaries` [B, 4]

    @classmethod
    def empty(cls, like: Tensor, memories: int, stats: int) -> "Bank":
        """A bank for queries `like` [B, T, C]."""
        batch, _, width = like.shape
        filled = like.new_zeros(batch, memories, dtype=torch.bool)
        return cls(like.new_zeros(batch, memories, width), filled, like.new_zeros(batch, stats))


class Recall(NamedTuple):
    memories: Tensor  # [B, N + T, C] the bank, then the new queries
    selected: Tensor  # [B, T, N + T] bool
    bank: Bank  # after the last frame


def recall_all(bank: Bank, queries: Tensor, reset: Tensor) -> Recall:
    """No selection, as in the paper's ablations. This bank does grow without bound."""
    pool, visible = torch.cat([bank.memories, queries], 1), _visible(bank.filled, reset)
    return Recall(pool, visible, Bank(pool, visible[:, -1], bank.stats))


def recall_most_like_text(
    bank: Bank, queries: Tensor, text: Tensor, reset: Tensor, top_n: int
) -> Recall:
    """Spatial selection: the N memories most like the text [B, T, C] of their own frame.

    A memory is scored once, on insertion, so a running top N is exact. Ties go to the older.
    """
    pool = torch.cat([bank.memories, queries], 1)
    scores = torch.cat([bank.stats, F.cosine_similarity(queries, text, dim=-1).detach()], 1)
    order = scores.argsort(dim=1, descending=True, stable=True)  # [B, N + T]
    by_frame = order[:, None].expand(-1, queries.shape[1], -1)
    ranked = _visible(bank.filled, reset).gather(2, by_frame)
    ranked = ranked & (ranked.cumsum(2) <= top_n)
    selected = torch.zeros_like(ranked).scatter(2, by_frame, ranked)
    keep = order.gather(1, (~ranked[:, -1]).byte().argsort(dim=1, stable=True)[:, :top_n])
    kept = pool.take_along_dim(keep[..., None], 1)
    return Recall(
        pool, selected, Bank(kept, selected[:, -1].gather(1, keep), scores.gather(1, keep))
    )


def recall_latest_event(
    bank: Bank, queries: Tensor, reset: Tensor, config: DecoderConfig
) -> Recall:
    """Temporal selection: the memories since the latest event boundary, up to a limit."""
    limit = config.event_memories
    pool = torch.cat([bank.memories, queries], 1)
    similarity = F.cosine_similarity(queries, pool[:, limit - 1 : -1], dim=-1).detach()  # [B, T]
    is_first = torch.cat([reset[:, :1] | ~bank.filled[:, -1:], reset[:, 1:]], 1)
    begins, stats = _boundaries(similarity, is_first, bank.stats, config)
    selected = _visible(bank.filled, begins).triu(1)  # frame t is in column limit + t
    return Recall(pool, selected, Bank(pool[:, -limit:], selected[:, -1, -limit:], stats))


def _visible(filled: Tensor, forget: Tensor) -> Tensor:
    """[B, T, N + T]: what each frame can see, if all before a `forget` [B, T] frame is dropped."""
    segment = forget.cumsum(1)
    segments = torch.cat([filled.long() - 1, segment], 1)
    return (segments[:, None] == segment[..., None]).tril(filled.shape[1])


def _boundaries(
    similarity: Tensor, is_first: Tensor, stats: Tensor, config: DecoderConfig
) -> tuple[Tensor, Tensor]:
    """Where events begin [B, T]: where adjacent memories are unusually unlike, judged by the past.

    `stats` holds the running mean, variance and count of similarities, and the event's length.
    """
    mean, variance, count, length = stats.unbind(1)
    frame = torch.arange(is_first.shape[1], device=is_first.device)
    counts = frame - torch.where(is_first, frame, -1 - count[:, None]).cummax(1).values
    # The count stops growing, so that an hour-old scene does not set today's baseline.
    counts = counts.clamp(max=config.event_memories)
    rate = 1 / counts.clamp(min=1)
    means, mean = _running(mean, 1 - rate, rate * similarity)
    spread = (1 - rate) * rate * (similarity - means) ** 2
    variances, variance = _running(variance, 1 - rate, spread)
    dips = similarity < means - config.boundary_deviations * variances.sqrt() - config.min_dip
    begins = []
    for needed in (
        torch.where(dips, config.min_event_frames, torch.inf).where(~is_first, 0).unbind(1)
    ):
        begins.append(length >= needed)
        length = torch.where(begins[-1], 1, length + 1)
    return torch.stack(begins, 1), torch.stack([mean, variance, counts[:, -1], length], 1)


def _running(value: Tensor, keep: Tensor, add: Tensor) -> tuple[Tensor, Tensor]:
    """Apply `value = keep * value + add` for T steps [B, T].

    Returns the value before each step [B, T], and after the last [B].
    """
    values = [value]
    for kept, added in zip(keep.unbind(1), add.unbind(1), strict=True):
        values.append(torch.addcmul(added, kept, values[-1]))
    return torch.stack(values[:-1], 1), values[-1]
