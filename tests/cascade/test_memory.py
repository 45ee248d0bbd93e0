"""The bounded banks against the paper's rules, written out plainly over banks that never evict."""

import pytest
import torch
import torch.nn.functional as F

from artstvg_cli.cascade import memory
from artstvg_cli.cascade.config import DecoderConfig

CONFIG = DecoderConfig(event_memories=12, min_event_frames=3)


def stream(seed, frames=90):
    """Queries [1, T, C] that drift within events and jump between them; resets [1, T]."""
    torch.manual_seed(seed)
    event = (torch.rand(frames) < 0.06).cumsum(0)
    queries = torch.randn(frames, 8).double()[event] + 0.1 * torch.randn(frames, 8)
    return queries[None], (torch.rand(frames) < 0.02)[None]


def recalled(rule, bank, queries, chunk):
    """For each frame, the numbers of the frames that it recalls."""
    result = []
    for start in range(0, queries.shape[1], chunk):
        pool, selected, bank = rule(bank, slice(start, start + chunk))
        for row in selected[0]:
            same = (pool[0, row][:, None] == queries[0]).all(-1)
            result.append(sorted(same.nonzero()[:, 1].tolist()))
    return result, bank


@pytest.mark.parametrize("chunk", [1, 7, 90])
@pytest.mark.parametrize("seed", range(3))
def test_bounded_spatial_bank_selects_the_top_n_of_all_time(seed, chunk):
    queries, reset = stream(seed)
    text = torch.randn_like(queries)
    scores = F.cosine_similarity(queries, text, dim=-1)[0]
    expected, everything = [], []
    for t in range(queries.shape[1]):
        everything = [t] if reset[0, t] else [*everything, t]
        expected.append(sorted(sorted(everything, key=lambda i: -scores[i])[:5]))

    def rule(bank, at):
        return memory.recall_most_like_text(bank, queries[:, at], text[:, at], reset[:, at], 5)

    found, bank = recalled(rule, memory.Bank.empty(queries, 5, 5), queries, chunk)
    assert found == expected
    assert bank.memories.shape[1] == 5


@pytest.mark.parametrize("chunk", [1, 7, 90])
@pytest.mark.parametrize("seed", range(3))
def test_bounded_temporal_bank_selects_the_latest_event(seed, chunk):
    queries, reset = stream(seed)
    expected, dips = [], 0
    for t in range(queries.shape[1]):
        if t == 0 or reset[0, t]:
            event, mean, variance, count = [], 0.0, 0.0, 0
        else:
            value = float(F.cosine_similarity(queries[0, t], queries[0, t - 1], dim=0))
            if len(event) >= 3 and value < mean - 2 * variance**0.5 - 1e-3:
                event, dips = [], dips + 1
            count = min(count + 1, 12)
            variance = (1 - 1 / count) * (variance + (value - mean) ** 2 / count)
            mean += (value - mean) / count
        event.append(t)
        expected.append(event[-12:])

    def rule(bank, at):
        return memory.recall_latest_event(bank, queries[:, at], reset[:, at], CONFIG)

    found, bank = recalled(rule, memory.Bank.empty(queries, 12, 4), queries, chunk)
    assert dips and found == expected
    assert bank.memories.shape[1] == 12


def test_an_event_ends_where_the_queries_turn():
    queries = torch.eye(2)[[0] * 6 + [1] * 3][None]
    bank = memory.Bank.empty(queries, 12, 4)
    selected = memory.recall_latest_event(bank, queries, torch.zeros(1, 9).bool(), CONFIG).selected
    assert selected[0].sum(-1).tolist() == [1, 2, 3, 4, 5, 6, 1, 2, 3]


def test_the_first_partition_of_zeros_is_harmless():
    zeros, reset = torch.zeros(1, 20, 4), torch.zeros(1, 20).bool()
    spatial = memory.recall_most_like_text(memory.Bank.empty(zeros, 5, 5), zeros, zeros, reset, 5)
    temporal = memory.recall_latest_event(memory.Bank.empty(zeros, 12, 4), zeros, reset, CONFIG)
    assert (spatial.selected[0, -1].sum(), temporal.selected[0, -1].sum()) == (5, 12)
    assert spatial.bank.stats.isfinite().all() and temporal.bank.stats.isfinite().all()
