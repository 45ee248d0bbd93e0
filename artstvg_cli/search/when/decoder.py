"""The temporal decoder for steps. It reads a step's states, and corrects the rule's logits.

It is ART-STVG's temporal decoder. Its inputs are only named numbers, and do not say which kind of
step it is, so one network serves them all. A frame shows the states now and just
ahead; what they were long before is in its memory.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.cascade.decoders import Banks, Decoder
from artstvg_cli.cascade.heads import mlp
from artstvg_cli.core.arrays import Array
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.settings import override
from artstvg_cli.steps.motion import STATE_FPS
from artstvg_cli.steps.rule import NOTHING_LOGIT, Rule, States, quickest, rises, rule_logits

STEP_DECODER = DecoderConfig(width=32, blocks=2, ffn_width=64, gated_memory=True, known_ages=32)
_FEATURES = 21
_MAX_CORRECTION_LOGITS = 3.0
_CHUNK_S = 80.0  # decoded at a time, so that the time for a stay is linear in its length


def step_features(states: States, rule: Rule) -> Array:
    """Return [T, features]. The first is the rule's logit, scaled."""
    frames, frame = rule.frames, np.arange(len(states.look))
    prior = rule_logits(states, rule) / -NOTHING_LOGIT
    nearby = [(frame + n).clip(0, frame[-1]) for n in (-1, 1, frames // 2, frames)]
    # Geometry has no zero, nor has the look of a thing, so only their changes are shown.
    level = states.look if rule.weights[0] else 0 * states.look
    changes = [np.tanh(x[at] - x) for x in (states.geometry, states.look) for at in nearby]
    of_rule = (
        *rule.weights[:2],
        rule.duration_s / 2,
        rule.pace == "sudden",
        rule.pace == "gradual",
    )
    columns = (
        prior,
        prior[nearby[2]],
        level,
        states.possible,
        np.tanh(quickest(states, rule) / 2),
        *rises(states, rule),
        *changes,
    )
    return np.column_stack([*columns, np.tile(of_rule, (len(frame), 1))])


class StepDecoder(nn.Module):
    """Its head starts at zero, so before training it answers as the rule does."""

    def __init__(self, config: DecoderConfig = STEP_DECODER) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.embed, self.norm = mlp(_FEATURES, width, width), nn.LayerNorm(width)
        self.decoder = Decoder(config, "temporal")
        self.head = mlp(width, width, 1, zero_init=True)

    @property
    def is_trained(self) -> bool:
        return any(parameter.any() for parameter in self.head[-1].parameters())

    def forward(self, features: Tensor, banks: Banks | None = None) -> tuple[Tensor, Banks]:
        """Features [B, T, F] to logits [B, T], and the memory after the last frame."""
        tokens = self.norm(self.embed(features))  # [B, T, C]
        valid = torch.ones_like(tokens[..., :1], dtype=torch.bool)
        banks = banks or self.decoder.empty_banks(tokens)
        frames = tokens[:, :, None]
        queries, banks = self.decoder(frames, frames, valid, tokens, ~valid[..., 0], banks)
        correction = _MAX_CORRECTION_LOGITS * self.head(queries[-1])[..., 0].tanh()
        # Where the rule sees no change at all, there is nothing to correct.
        prior = features[..., 0]
        return -NOTHING_LOGIT * prior + correction * (2 * (prior + 1)).clamp(0, 1), banks

    def logits(self, states: States, rule: Rule) -> Array:
        """[T]: whether the step is under way."""
        features, banks, parts = torch.from_numpy(step_features(states, rule)).float(), None, []
        for chunk in features[None].split(frames_in(_CHUNK_S, STATE_FPS), 1):
            part, banks = self(chunk, banks)
            parts.append(part[0].detach())
        return torch.cat(parts).double().numpy()


def stored_decoder(config: dict[str, Any], weights: Mapping[str, Tensor]) -> StepDecoder:
    decoder = StepDecoder(override(STEP_DECODER, config))
    decoder.load_state_dict(weights)
    return decoder.eval()
