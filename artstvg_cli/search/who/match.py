"""How well each box of a scene fits one query, according to each frozen model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.core.nouns import EVERYDAY_NOUNS, NOUNS_BY_CATEGORY
from artstvg_cli.index.colours import COLOURS
from artstvg_cli.models.confidence import CONFIDENT_LOGIT, LIKELY_LOGIT, PLAUSIBLE_LOGIT
from artstvg_cli.query.embedding import FOILS, NOUN, OTHER, PHRASES, SUBJECT, Query
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.who.scene import Scene

MEASURES = ("over_mean", "over_best", "plain")  # the last axis of a match
OVER_MEAN, OVER_BEST, PLAIN = range(len(MEASURES))

_BEST_GUESS_LOGITS = 0.3  # a noun that is this near a box's best one is as good
_MIN_TRAVEL_S = 1.5  # in one window; a swaying branch or a flicker moves for less
_GOOD_FIT = 1.5  # in deviations above the average reference noun
_NOUNS_OF = {x: [*map(EVERYDAY_NOUNS.index, nouns)] for x, nouns in NOUNS_BY_CATEGORY.items()}


@dataclass(frozen=True)
class MatchConfig:
    """Gains and shifts that bring each measure near unit scale."""

    logit_shift: float = -PLAUSIBLE_LOGIT
    cosine_gain: float = 20.0
    squash_unit: float = 6.0
    squash_bound: float = 3.0  # so that an unusual query cannot leave the trained range
    lead_range: tuple[float, float] = (-3.0, 1.0)
    whole_colour_parts: tuple[float, float] = (0.6, 0.4)  # upper and lower, with no garment named
    colour_gain: float = 2.0  # on the root of a colour's share of the box
    colour_shift: float = 0.9
    foil_cosine_gain: float = 50.0
    foil_gain: float = 2.0


class Colour(NamedTuple):
    """How well each box [T, H] has the query's colours. All is zero if the query names none."""

    is_named: Tensor
    pixels_mean: Tensor  # the share of the box in each named colour
    pixels_least: Tensor
    crop_over_foils: Tensor  # how much better the subject fits than it does in other colours
    crop_over_best_foil: Tensor
    detector_over_best_foil: Tensor


class Match:
    """`detected` and `crop` are [T, H, PHRASES, MEASURES]."""

    def __init__(self, scene: Scene, query: Query, config: MatchConfig) -> None:
        self.scene, self.phrases, self.config = scene, query.phrases, config
        text, phrases = query.embeddings, slice(len(PHRASES))
        self._all_logits = scene.logits(text.detector)
        self.logits = self._all_logits[..., phrases]  # [T, H, PHRASES]
        self.crop = scene.crop.match(text.appearance[phrases], config.cosine_gain)
        if self.phrases.noun.split()[1:] == [self.phrases.category]:
            self._match_category()

        sign = ("right" in self.phrases.ranks) - ("left" in self.phrases.ranks)
        self.side = sign * (2 * box_ops.centre(scene.window.box)[..., 0] - 1)  # [T, H], -1 to 1
        self.colour = self._colour(query)

    @cached_property
    def of_category(self) -> Tensor:
        """[T, H]: the detector's best logit for an everyday noun of the query's category."""
        return self.scene.window.by_noun[..., _NOUNS_OF[self.phrases.category]].float().amax(-1)

    def _match_category(self) -> None:
        """For a noun that is a whole category, such as "a person" or "a vehicle"."""
        w, logit, fit = self.scene.window, self.logits[..., NOUN], self.crop[..., NOUN, OVER_MEAN]
        # The detector may take a person for "a man", and then score "a person" low.
        logit[:] = logit.maximum(self.of_category)
        # Both models doubt someone who is small, or is seen from above. But what travels by itself
        # is no patch of background, so there the detector's best guess stands.
        behind = (w.objectness - logit).where(w.seen, torch.nan).nanmean(0)  # [H]
        is_vouched = (
            (logit > LIKELY_LOGIT) & (behind < _BEST_GUESS_LOGITS) & self.scene.is_travelling
        )
        shown_s = w.time_s.diff(prepend=w.time_s[:1])[:, None]
        is_vouched &= (is_vouched * shown_s).sum(0) >= _MIN_TRAVEL_S
        logit[is_vouched] = logit[is_vouched].clamp(min=CONFIDENT_LOGIT)
        fit[is_vouched] = fit[is_vouched].clamp(min=_GOOD_FIT)

    @cached_property
    def detected(self) -> Tensor:
        plain = self.logits[..., None] + self.config.logit_shift
        return torch.cat([self.scene.detector_references.measure(self.logits), plain], -1)

    @cached_property
    def beside(self) -> Tensor:
        """[T, H]: how near a box is to the other object that the query names."""
        if not self.phrases.other:
            return torch.zeros_like(self.side)
        return self.scene.relations.beside(self._all_logits[..., OTHER])

    @cached_property
    def other_kind(self) -> Tensor:
        """[T, H]: if the query is for a mover, how much better the detector sees a thing."""
        w, own = self.scene.window, self.logits[..., [NOUN, SUBJECT]].amax(-1)
        return (w.objectness - w.mover_score.maximum(own)) * (self.phrases.category != "object")

    def squash(self, value: Tensor) -> Tensor:
        return self.config.squash_bound * (value / self.config.squash_unit).tanh()

    def lead(self, score: Tensor) -> Tensor:
        """[T, H, N]: how far a box is ahead of the best other one in its frame."""
        is_rival = self.scene.window.seen[:, None, :, None] & ~self.scene.layout.is_self[..., None]
        best = torch.where(is_rival, score[:, None], -torch.inf).amax(2)
        return (score - best).clamp(*self.config.lead_range)

    def _colour(self, query: Query) -> Colour:
        c, scene, colours = self.config, self.scene, self.phrases.colours
        if not colours:
            return Colour(*torch.zeros(len(Colour._fields), *self.side.shape))
        weights = {"upper": (1.0, 0.0), "lower": (0.0, 1.0), "whole": c.whole_colour_parts}
        parts = torch.tensor([weights[part] for _, part in colours])
        named = scene.window.colours[..., [COLOURS.index(colour) for colour, _ in colours]]
        shares = c.colour_gain * (named * parts.T).sum(2).sqrt() - c.colour_shift
        cosine = (scene.crop.table @ query.embeddings.appearance.T)[scene.crop.row]
        crop_lead, detector_lead = (
            c.foil_gain * self.squash(score[..., [SUBJECT]] - score[..., FOILS:])
            for score in (c.foil_cosine_gain * cosine, self._all_logits)
        )
        return Colour(
            is_named=torch.ones_like(self.side),
            pixels_mean=shares.mean(-1),
            pixels_least=shares.amin(-1),
            crop_over_foils=crop_lead.mean(-1),
            crop_over_best_foil=crop_lead.amin(-1),
            detector_over_best_foil=detector_lead.amin(-1),
        )
