"""The training-free logit that a box is the answer. The decoders learn only a correction to it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artstvg_cli.query.embedding import NOUN, SENTENCE, SUBJECT
from artstvg_cli.search.who.match import OVER_MEAN, Match


@dataclass(frozen=True)
class PriorConfig:
    """A crop's or a clip's fit is in standard deviations above the average reference phrase."""

    noun_logit_range: tuple[float, float] = (-8.0, -1.0)  # of the detector's
    # A crop of the car fits "the man by the car" well, so it must also fit the noun "a man".
    wrong_noun_weight: float = 2.0
    noun_fit_beside_other: float = 1.0  # the fit that it needs when it is beside that other thing
    # A small, blurred crop fits a bare noun poorly, so its fit to the subject, less this, will do.
    subject_for_noun: float | None = 0.5
    # A subject that is only a noun is measured against the reference nouns, not the sentences.
    plain_subject_as_noun: bool = True

    sentence_over_subject: float = 3.0
    crop_weight: float = 1.5
    fit_without_crop: float = 1.0
    beside_weight: float = 1.0  # a close crop leaves out the other thing, so nearness counts too
    clip_weight: float = 0.5
    loss_without_clip: float = 0.5  # without a clip, the crop's fit less this stands in
    max_colour_lead: float = 0.5
    bias: float = -3.5

    # A bare noun has its own weights, since beside whole reference sentences it always fits poorly.
    bare_crop_weight: float = 2.0
    bare_max_fit: float = 2.5  # any crop with a car in it fits "a car", so the detector decides
    bare_fit_without_crop: float = 0.5
    bare_bias: float = -1.5

    # What a box loses to a rival that better fits words such as "left" or "next to the van".
    beside_logits: float = 3.0
    rank_logits: float = 4.0
    rank_ceiling: float = (
        2.0  # it also loses all that it has above this, so even a perfect fit falls short
    )
    alone_logits: float = 1.0  # "the taller" suggests a shorter one
    part_logits: float = 4.0  # what a helmet loses to its wearer, for "a cyclist in a helmet"


def fit(match: Match, c: PriorConfig) -> Tensor:
    """Return logits [T, H] that the noun is there, and that the crop and clip fit the sentence."""
    scene, by_crop, by_clip = match.scene, match.crop[..., OVER_MEAN], match.clip[..., OVER_MEAN]
    noun = match.logits[..., [NOUN, SUBJECT]].amax(-1).clamp(*c.noun_logit_range)
    noun_fit, bare_fit = by_crop[..., NOUN], by_crop[..., NOUN].clamp(max=c.bare_max_fit)
    shown = noun_fit
    if c.subject_for_noun is not None:
        shown = shown.maximum(by_crop[..., SUBJECT] - c.subject_for_noun)
    needed = c.noun_fit_beside_other * match.beside * scene.crop.exists
    noun = noun + c.wrong_noun_weight * (shown - needed).clamp(max=0)
    if match.phrases.is_bare:
        crop = bare_fit.where(scene.crop.exists, c.bare_fit_without_crop)
        return c.bare_crop_weight * crop + noun + match.side + c.bare_bias
    is_plain = match.phrases.subject.split()[1:] == match.phrases.noun.split()[1:]
    subject = bare_fit if is_plain and c.plain_subject_as_noun else by_crop[..., SUBJECT]
    crop = subject + c.sentence_over_subject * by_crop[..., SENTENCE]
    crop = (crop / (1 + c.sentence_over_subject)).where(scene.crop.exists, c.fit_without_crop)
    action = by_clip[..., SENTENCE].where(scene.clip.exists, crop - c.loss_without_clip)
    colour = match.colour.pixels_mean + match.colour.crop_over_best_foil.clamp(
        max=c.max_colour_lead
    )
    place = match.side + c.beside_weight * match.beside * noun_fit.clamp(0, 1)
    return c.crop_weight * crop + c.clip_weight * action + noun + colour + place + c.bias


def lost_to_rivals(match: Match, fit: Tensor, c: PriorConfig) -> Tensor:
    """Return the logits [T, H] lost for words such as "left", "taller" and "next to the van"."""
    rivals = match.scene.rivals
    lost = c.beside_logits * rivals.outdone(rivals.config.beside_gain * match.beside, fit)
    # A box is something that the subject wears if the detector sees the whole description in it
    # better than the noun, and sees the noun better in a box around it.
    noun, subject = match.logits[..., NOUN], match.logits[..., SUBJECT]
    lost = lost + c.part_logits * rivals.behind_owner(noun).minimum(subject - noun).clamp(0, 1)
    for rank in match.phrases.ranks:
        stake = c.rank_logits + torch.relu(fit - c.rank_ceiling)
        behind, ahead = (rivals.outdone(sign * rivals.rank_key(rank), fit) for sign in (1, -1))
        lost = lost + stake * behind + c.alone_logits * (1 - ahead)
    return lost
