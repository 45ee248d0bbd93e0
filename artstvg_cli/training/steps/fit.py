"""The optimisation loop, and a score on pieces that were held out."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.progress import progress
from artstvg_cli.search.when.decoder import StepDecoder, step_features
from artstvg_cli.steps.change import change_spans
from artstvg_cli.steps.motion import STATE_FPS
from artstvg_cli.steps.rule import rule_logits
from artstvg_cli.training.steps.compose import TRACK_S, Composer
from artstvg_cli.training.steps.pieces import Piece

BATCHES_IN_AN_EPOCH = 250
_FRAMES_PER_BATCH = 2400
_LEARNING_RATE, _FINE_TUNING_RATE = 3e-3, 5e-4


def fit_steps(
    pieces: Sequence[Piece], start: StepDecoder | DecoderConfig, epochs: int, seed: int
) -> StepDecoder:
    """Train a new decoder from the rule, or go on more gently with a trained one."""
    torch.manual_seed(seed)
    is_new = isinstance(start, DecoderConfig)
    decoder = StepDecoder(start) if isinstance(start, DecoderConfig) else deepcopy(start).train()
    composer, rng = Composer(pieces, seed), np.random.default_rng(seed)
    rate, batches = _LEARNING_RATE if is_new else _FINE_TUNING_RATE, epochs * BATCHES_IN_AN_EPOCH
    optimiser = torch.optim.AdamW(decoder.parameters(), weight_decay=0.05, fused=True)
    for step in progress(range(batches), "Training for steps", "steps"):
        done, frames = (step + 1) / batches, frames_in(rng.uniform(*TRACK_S), STATE_FPS)
        optimiser.param_groups[0]["lr"] = rate * min(done / 0.05, 1.02 - done)
        tracks = [composer.track(frames) for _ in range(_FRAMES_PER_BATCH // frames)]
        features = torch.tensor(np.stack([step_features(x.states, x.rule) for x in tracks]))
        inside = torch.tensor(np.stack([track.inside for track in tracks])).float()  # [B, T]
        logits, is_known = decoder(features.float())[0], ~inside.isnan()
        loss = binary_cross_entropy_with_logits(logits[is_known], inside[is_known])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(decoder.parameters(), 1.0)
        optimiser.step()
    return decoder.eval()


def mean_t_iou(decoder: StepDecoder | None, pieces: Sequence[Piece]) -> float:
    """In percent, between the best span of each piece that has its step and the labelled frames."""
    place, t_ious = decoder.logits if decoder else rule_logits, []
    for rule, states, inside in (piece for piece in pieces if piece.inside.any()):
        time_s = np.arange(len(inside)) / STATE_FPS
        spans = change_spans(time_s, place(states, rule), states, rule)
        is_found = np.zeros(len(inside), bool)
        if best := max(spans, key=lambda span: span.logit, default=None):
            is_found = (time_s >= best.start_s) & (time_s < best.end_s)
        t_ious.append((is_found * inside).sum() / np.maximum(is_found, inside).sum())
    return round(100 * float(np.mean(t_ious)), 1)
