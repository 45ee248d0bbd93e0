from dataclasses import replace

import pytest
import torch

from artstvg_cli.cascade.config import DecoderConfig, PointerConfig
from artstvg_cli.cascade.heads import PointerHead, mlp
from artstvg_cli.cascade.step import Cascade, Tokens

SMALL = DecoderConfig(width=16, ffn_width=16, spatial_top_n=4, event_memories=6)
FRAMES = 30


def make(config=SMALL, untrained=False):
    torch.manual_seed(0)
    heads = (
        PointerHead(config.width, PointerConfig()),
        mlp(config.width, config.width, 3, zero_init=True),
    )
    cascade = Cascade(config, *heads).double().eval()
    for head in () if untrained else (cascade.spatial_head.mlp, cascade.temporal_head):
        torch.nn.init.normal_(head[-1].weight)
    corner = 0.5 * torch.rand(2, FRAMES, 3, 2).double()
    return cascade, Tokens(
        appearance=torch.randn(2, FRAMES, 3, 16).double(),
        motion=torch.randn(2, FRAMES, 3, 16).double(),
        regions=torch.cat([corner, corner + 0.3], -1),
        region_valid=torch.rand(2, FRAMES, 3) < torch.tensor([2, 0.7, 0.7]),
        text=torch.randn(2, FRAMES, 2, 16).double(),
        text_valid=torch.ones(2, FRAMES, 2).bool(),
        inside_prior=torch.randn(2, FRAMES).double(),
        reset=torch.arange(FRAMES) == torch.tensor([[20], [-1]]),
    )


def part(tokens, *index):
    return Tokens(*(x[index] for x in tokens))


def disturbed(tokens, frames):
    appearance, motion = tokens.appearance.clone(), tokens.motion.clone()
    appearance[:, frames], motion[:, frames] = -appearance[:, frames], -motion[:, frames]
    return tokens._replace(appearance=appearance, motion=motion)


@pytest.mark.parametrize("mode", ["selected", "all", "none"])
@pytest.mark.parametrize("chunk", [1, 7])
@pytest.mark.parametrize("ages", [0, 4])
def test_the_training_path_equals_streaming(mode, chunk, ages):
    cascade, tokens = make(
        replace(SMALL, spatial_memory=mode, temporal_memory=mode, known_ages=ages)
    )
    whole, _ = cascade.train().step(tokens)
    state, parts = None, []
    for start in range(0, FRAMES, chunk):
        frames = part(tokens, slice(None), slice(start, start + chunk))
        prediction, state = cascade.eval().step(frames, state)
        parts.append(prediction)
    for expected, pieces in zip(whole, zip(*parts, strict=True), strict=True):
        torch.testing.assert_close(torch.cat(pieces, 1), expected)


def test_the_future_changes_nothing():
    cascade, tokens = make()
    plain, changed = (cascade.step(x)[0] for x in (tokens, disturbed(tokens, slice(12, None))))
    for a, b in zip(plain, changed, strict=True):
        torch.testing.assert_close(a[:, :12], b[:, :12])
        assert not torch.allclose(a[:, 12], b[:, 12])


def test_the_past_matters_until_a_reset():
    cascade, tokens = make()
    plain, changed = (cascade.step(x)[0].timing for x in (tokens, disturbed(tokens, slice(20))))
    torch.testing.assert_close(plain[0, 20:], changed[0, 20:])
    assert not torch.allclose(plain[1, 20], changed[1, 20])


def test_a_gated_memory_starts_as_none_and_learns_to_open():
    gated, tokens = make(replace(SMALL, gated_memory=True))
    plain, _ = make(replace(SMALL, spatial_memory="none", temporal_memory="none"))
    assert not plain.load_state_dict(gated.state_dict(), strict=False).missing_keys
    timing = gated.step(tokens)[0].timing
    torch.testing.assert_close(timing, plain.step(tokens)[0].timing)
    timing.square().sum().backward()
    assert gated.temporal.read_memory[-1].gate.grad.any()


@pytest.mark.parametrize("ages", [0, 8])
def test_only_ages_tell_the_order_of_memories(ages):
    cascade, tokens = make(
        replace(SMALL, blocks=2, spatial_memory="none", temporal_memory="all", known_ages=ages)
    )
    orders = [0, 1, 2, 3], [2, 1, 0, 3]
    last = [cascade.step(part(tokens, slice(None), order))[0].timing[:, -1] for order in orders]
    assert torch.allclose(*last) == (not ages)


def test_hypotheses_share_nothing():
    cascade, tokens = make()
    alone = cascade.step(part(tokens, slice(1, 2)))[0]
    torch.testing.assert_close(alone.timing, cascade.step(tokens)[0].timing[1:])


@pytest.mark.parametrize("cascaded", [True, False])
def test_the_box_reaches_the_temporal_decoder_only_in_the_cascade(cascaded):
    cascade, tokens = make(replace(SMALL, cascade=cascaded))
    other = tokens._replace(appearance=-tokens.appearance)
    timings = [cascade.step(x)[0].timing for x in (tokens, other)]
    assert torch.allclose(*timings) != cascaded


def test_state_has_a_partition_a_block_and_does_not_grow():
    cascade, tokens = make()
    _, early = cascade.step(part(tokens, slice(None), slice(1)))
    _, late = cascade.step(tokens, early)
    for banks, size in ((early.spatial, 4), (late.spatial, 4), (late.temporal, 6)):
        assert [bank.memories.shape[1] for bank in banks] == [size] * SMALL.blocks


def test_untrained_heads_give_the_prior():
    cascade, tokens = make(untrained=True)
    prediction, _ = cascade.step(tokens)
    torch.testing.assert_close(prediction.timing[..., 2], tokens.inside_prior)
    torch.testing.assert_close(prediction.box, tokens.regions[:, :, 0])
