"""The training-free logit that a box is the answer. The decoders learn only a correction to it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artstvg_cli.models.confidence import CONFIDENT_LOGIT
from artstvg_cli.query.embedding import NOUN, SENTENCE, SUBJECT
from artstvg_cli.search.who.match import OVER_MEAN, Match


@dataclass(frozen=True)
class PriorConfig:
    """A crop's fit is in standard deviations above the average reference phrase."""

    noun_logit_range: tuple[float, float] = (-8.0, CONFIDENT_LOGIT)  # of the detector's
    # A crop of the car fits "the man by the car" well, so it must also fit the noun "a man".
    wrong_noun_weight: float = 2.0
    noun_fit_beside_other: float = 1.0  # the fit that it needs when it is beside that other thing
    # A small, blurred crop fits a bare noun poorly, so its fit to the subject, less this, will do.
    subject_for_noun: float = 0.5

    # A shoe's crop shows a person too. But the detector sees a shoe there, by more than this.
    other_kind_logits: float = 0.7
    wrong_kind_weight: float = 1.5

    sentence_over_subject: float = 3.0
    crop_weight: float = 2.0
    fit_without_crop: float = 1.0
    beside_weight: float = 1.0  # a close crop leaves out the other thing, so nearness counts too
    max_colour_lead: float = 0.5
    bias: float = -3.75

    # A bare noun has its own weights, since beside whole reference sentences it always fits poorly.
    bare_crop_weight: float = 2.0
    bare_max_fit: float = 2.5  # any crop with a car in it fits "a car", so the detector decides
    bare_fit_without_crop: float = 0.5
    bare_bias: float = -1.5

    # What a box loses to another that better fits words such as "left" or "next to the van".
    beside_logits: float = 3.0
    rank_logits: float = 4.0
    rank_ceiling: float = 2.0  # it, or a part, also loses all above this: no fit is good enough
    alone_logits: float = 1.0  # "the taller" suggests a shorter one
    part_logits: float = 4.0  # what a helmet loses to its wearer, for "a cyclist in a helmet"
    owner_lead: float = 1.0  # someone who is seen past another's shoulder is behind by less


def bare_fit(match: Match, c: PriorConfig) -> Tensor:
    """Return logits [T, H] that the query's noun is there, whatever else the query says."""
    crop = match.crop[..., NOUN, OVER_MEAN].clamp(max=c.bare_max_fit)
    crop = crop.where(match.scene.crop.exists, c.bare_fit_without_crop)
    return c.bare_crop_weight * crop + _noun_logit(match, c) + c.bare_bias


def _noun_logit(match: Match, c: PriorConfig) -> Tensor:
    by_crop = match.crop[..., OVER_MEAN]
    shown = by_crop[..., NOUN].maximum(by_crop[..., SUBJECT] - c.subject_for_noun)
    needed = c.noun_fit_beside_other * match.beside * match.scene.crop.exists
    detected = match.logits[..., [NOUN, SUBJECT]].amax(-1).clamp(*c.noun_logit_range)
    detected = detected - c.wrong_kind_weight * (match.other_kind - c.other_kind_logits).relu()
    return detected + c.wrong_noun_weight * (shown - needed).clamp(max=0)


def fit(match: Match, c: PriorConfig) -> Tensor:
    """Return logits [T, H] that the noun is there, and that the crop fits the sentence."""
    if match.phrases.is_bare:
        return bare_fit(match, c) + match.side
    by_crop = match.crop[..., OVER_MEAN]
    noun_fit = by_crop[..., NOUN]
    # A subject that is only a noun is measured against the reference nouns, not the sentences.
    is_plain = match.phrases.subject.split()[1:] == match.phrases.noun.split()[1:]
    subject = noun_fit.clamp(max=c.bare_max_fit) if is_plain else by_crop[..., SUBJECT]
    crop = subject + c.sentence_over_subject * by_crop[..., SENTENCE]
    crop = (crop / (1 + c.sentence_over_subject)).where(match.scene.crop.exists, c.fit_without_crop)
    colour = match.colour.pixels_mean + match.colour.crop_over_best_foil.clamp(
        max=c.max_colour_lead
    )
    place = match.side + c.beside_weight * match.beside * noun_fit.clamp(0, 1)
    return c.crop_weight * crop + _noun_logit(match, c) + colour + place + c.bias


def lost_to_others(match: Match, fit: Tensor, c: PriorConfig) -> Tensor:
    """Return the logits [T, H] lost for words such as "left", "taller" and "next to the van"."""
    relations = match.scene.relations
    lost = c.beside_logits * relations.outdone(relations.config.beside_gain * match.beside, fit)
    # A box is something that the subject wears if the detector sees the whole description in it
    # better than the noun, and sees the noun better in a box around it.
    noun, subject = match.logits[..., NOUN], match.logits[..., SUBJECT]
    lead = relations.behind_owner(noun)
    is_worn = lead.minimum(subject - noun)
    # It is a part, such as a leg, if the noun or its category is seen far better around it.
    if match.phrases.category != "object":
        lead = lead.maximum(relations.behind_owner(match.of_category))
    surplus = torch.relu(fit - c.rank_ceiling)
    lost = lost + (c.part_logits + surplus) * is_worn.maximum(lead - c.owner_lead).clamp(0, 1)
    for rank in match.phrases.ranks:
        behind, ahead = (
            relations.outdone(sign * relations.rank_key(rank), fit) for sign in (1, -1)
        )
        lost = lost + (c.rank_logits + surplus) * behind + c.alone_logits * (1 - ahead)
    return lost
