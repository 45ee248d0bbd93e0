"""The cascade of paper §3.2: spatial decoder → box → RoI → temporal decoder → heads."""

from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.cascade.decoders import Banks, Decoder
from artstvg_cli.cascade.heads import BoxHead, PointerHead


class Tokens(NamedTuple):
    """An encoder's fused features for B hypotheses and T frames: A regions and N pieces of text."""

    appearance: Tensor  # [B, T, A, C]
    motion: Tensor  # [B, T, A, C]
    regions: Tensor  # [B, T, A, 4] what each of those tokens covers
    region_valid: Tensor  # [B, T, A] bool
    text: Tensor  # [B, T, N, C]
    text_valid: Tensor  # [B, T, N] bool
    inside_prior: Tensor  # [B, T] a logit, to which the head adds its own
    reset: Tensor  # [B, T] bool: clear this hypothesis's banks before the frame


class Prediction(NamedTuple):
    box: Tensor  # [B, T, 4] corners, as fractions of the picture
    pointer: Tensor  # [B, T, A] logits over the regions
    timing: Tensor  # [B, T, 3] logits: the event starts here, ends here, is under way


class StreamState(NamedTuple):
    """All that one stream remembers. The caller owns it; `step` never changes it in place."""

    spatial: Banks
    temporal: Banks


class Cascade(nn.Module):
    def __init__(
        self, config: DecoderConfig, spatial_head: PointerHead | BoxHead, temporal_head: nn.Module
    ) -> None:
        super().__init__()
        self.config = config
        self.spatial, self.temporal = Decoder(config, "spatial"), Decoder(config, "temporal")
        self.spatial_head, self.temporal_head = spatial_head, temporal_head

    def empty_state(self, hypotheses: int, device: torch.device) -> StreamState:
        """Its tensors have the shapes of every later state's, unless a memory mode is "all"."""
        like = torch.zeros(hypotheses, 0, self.config.width, device=device)
        return StreamState(self.spatial.empty_banks(like), self.temporal.empty_banks(like))

    def step(
        self,
        x: Tokens,
        state: StreamState | None = None,
        position: Tensor | None = None,
        every_block: bool = False,
    ) -> tuple[Prediction, StreamState]:
        """Decode the next T frames of a stream. How a stream is cut into calls changes nothing.

        `position` [A, C] is added to the regions' keys. With `every_block`, for auxiliary losses,
        the prediction's tensors start with a dimension of K blocks.
        """
        state = state or self.empty_state(len(x.reset), x.reset.device)
        decode = partial(_decode, x, every_block)
        valid = x.region_valid
        query, spatial = decode(self.spatial, x.appearance, position, valid, state.spatial)
        box, pointer = self.spatial_head(query, x.appearance, x.regions, valid)
        motion = x.motion
        if self.config.cascade:
            roi = (box[-1] if every_block else box).detach()
            motion = self.spatial_head.pool(roi, motion, x.regions, valid)[:, :, None]
            position, valid = None, valid.any(2, keepdim=True)
        query, temporal = decode(self.temporal, motion, position, valid, state.temporal)
        timing = self.temporal_head(query) + F.pad(x.inside_prior[..., None], (2, 0))
        return Prediction(box, pointer, timing), StreamState(spatial, temporal)


def _decode(
    x: Tokens,
    every_block: bool,
    decoder: Decoder,
    visual: Tensor,
    place: Tensor | None,
    valid: Tensor,
    banks: Banks,
) -> tuple[Tensor, Banks]:
    """One decoder reads some `visual` tokens, and the text."""
    text = (x.text * x.text_valid[..., None]).sum(2) / x.text_valid.sum(2, keepdim=True)
    tokens, valid = torch.cat([visual, x.text], 2), torch.cat([valid, x.text_valid], 2)
    keys = tokens if place is None else torch.cat([visual + place, x.text], 2)
    queries, banks = decoder(tokens, keys, valid, text, x.reset, banks)
    return queries if every_block else queries[-1], banks
