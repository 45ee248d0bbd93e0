"""The training-free logit that a box is the answer. The decoders learn only a correction to it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artstvg_cli.open.query.embedding import NOUN, SENTENCE, SUBJECT
from artstvg_cli.open.scoring.match import OVER_MEAN, Match


@dataclass(frozen=True)
class PriorConfig:
    """A fit is in deviations above the average reference phrase."""

    noun_logit_range: tuple[float, float] = (-8.0, -1.0)  # of the detector's
    # A crop of the car fits "the man by the car" well, until it is asked whether it is a man.
    wrong_noun_weight: float = 2.0

    sentence_over_subject: float = 3.0
    crop_weight: float = 1.5
    fit_without_crop: float = 1.0
    clip_weight: float = 0.5
    loss_without_clip: float = 0.5  # from the crop's fit, which then stands in
    max_colour_lead: float = 0.5
    bias: float = -3.5

    # Beside reference sentences, which say more, a lone noun always fits poorly.
    bare_crop_weight: float = 2.0
    bare_max_fit: float = 2.5  # any crop with a car in it fits "a car", so the detector decides
    bare_fit_without_crop: float = 0.5
    bare_bias: float = -1.5

    # What a box loses to a rival that fits such words better.
    beside_logits: float = 3.0
    rank_logits: float = 4.0
    rank_ceiling: float = 2.0  # and all that it has above this: even a perfect fit must fall short
    alone_logits: float = 1.0  # "the taller" suggests a shorter one


def fit(match: Match, c: PriorConfig) -> Tensor:
    """[T, H]: the noun is there, and the crop and the clip fit the sentence."""
    scene, look, clip = match.scene, match.look[..., OVER_MEAN], match.clip[..., OVER_MEAN]
    noun = match.logits[..., [NOUN, SUBJECT]].amax(-1).clamp(*c.noun_logit_range)
    noun = noun + c.wrong_noun_weight * look[..., NOUN].clamp(max=0)
    if match.phrases.is_bare:
        crop = (
            look[..., NOUN]
            .clamp(max=c.bare_max_fit)
            .where(scene.look.taken, c.bare_fit_without_crop)
        )
        return c.bare_crop_weight * crop + noun + match.side + c.bare_bias
    crop = look[..., SUBJECT] + c.sentence_over_subject * look[..., SENTENCE]
    crop = (crop / (1 + c.sentence_over_subject)).where(scene.look.taken, c.fit_without_crop)
    action = clip[..., SENTENCE].where(scene.clip.taken, crop - c.loss_without_clip)
    colour = match.colour.pixels_mean + match.colour.crop_over_best_foil.clamp(
        max=c.max_colour_lead
    )
    return c.crop_weight * crop + c.clip_weight * action + noun + colour + match.side + c.bias


def lost_to_rivals(match: Match, fit: Tensor, c: PriorConfig) -> Tensor:
    """[T, H] logits, for words such as "left", "taller" and "next to the van"."""
    rivals = match.scene.rivals
    lost = c.beside_logits * rivals.outdone(rivals.config.beside_gain * match.beside, fit)
    for rank in match.phrases.ranks:
        stake = c.rank_logits + torch.relu(fit - c.rank_ceiling)
        behind, ahead = (rivals.outdone(sign * rivals.rank_key(rank), fit) for sign in (1, -1))
        lost = lost + stake * behind + c.alone_logits * (1 - ahead)
    return lost
