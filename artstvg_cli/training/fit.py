"""The optimisation loop."""

import random
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from artstvg_cli.core.progress import progress
from artstvg_cli.search.config import ModelConfig
from artstvg_cli.search.who.features import DecoderInput, names
from artstvg_cli.search.who.network import OpenNetwork
from artstvg_cli.training.examples import TrackExample, batches
from artstvg_cli.training.losses import WEIGHTS, losses

_FRAMES_PER_BATCH = 768
_LEARNING_RATE = 2e-3
_FINE_TUNING_RATE = 5e-4
_NOISE = 0.3
_STILL_SHARE = 0.4
_MOVEMENT = ("speed", "change", "on_spot", "reshaping")


def fit(
    config: ModelConfig,
    examples: Sequence[TrackExample],
    epochs: int,
    seed: int,
    start: OpenNetwork | None = None,
) -> OpenNetwork:
    """Train from the prior, or more gently from `start`; return a moving average of the weights."""
    torch.manual_seed(seed)
    rng = random.Random(seed)
    network = deepcopy(start).train() if start else OpenNetwork(config.decoder, config.pointer)
    rate = _FINE_TUNING_RATE if start else _LEARNING_RATE
    data = batches(examples, _FRAMES_PER_BATCH, rng)
    order = [batch for _ in range(epochs) for batch in rng.sample(data, len(data))]
    averaged = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(max(0, 1 - 8 / len(order))))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    for step, (features, targets) in enumerate(bar := progress(order, "Training", "steps")):
        done = (step + 1) / len(order)
        optimiser.param_groups[0]["lr"] = rate * min(done / 0.05, 1.05 - done)
        prediction, _ = network.step(_jitter(features))
        terms = losses(prediction, targets, features)
        total = torch.stack([WEIGHTS[name] * value for name, value in terms.items()]).sum()
        optimiser.zero_grad()
        total.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        averaged.update_parameters(network)
        bar.set_postfix(loss=f"{total.item():.2f}", refresh=False)
    network.load_state_dict(averaged.module.state_dict())
    return network.eval()


def _jitter(features: DecoderInput) -> DecoderInput:
    """Augment: add noise to each track's similarities, and take the movement out of some tracks.

    Nearly every training target moves; one that stands still must not be marked down for it,
    unless the query names an action.
    """
    motion, columns = features.motion, names()["motion"]
    may_rest = motion[:, 0, 0, columns.index("is_brief")] == 0
    rests = may_rest & (torch.rand(len(motion)) < _STILL_SHARE)
    is_movement = torch.tensor([name in _MOVEMENT for name in columns])
    motion = motion.masked_fill(rests[:, None, None, None] & is_movement, 0)

    def shifted(x: torch.Tensor) -> torch.Tensor:
        return x + _NOISE * torch.randn_like(x[:, :1])

    return features._replace(text=shifted(features.text), motion=shifted(motion))
