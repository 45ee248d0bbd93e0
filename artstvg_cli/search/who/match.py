"""How well each box of a scene fits one query, according to each frozen model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.index.colours import COLOURS
from artstvg_cli.query.embedding import FOILS, OTHER, PHRASES, SUBJECT, Query
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.who.scene import Scene

MEASURES = ("over_mean", "over_best", "plain")  # the last axis of a match
OVER_MEAN, OVER_BEST, PLAIN = range(len(MEASURES))


@dataclass(frozen=True)
class MatchConfig:
    """Gains and shifts that bring each measure near unit scale."""

    logit_shift: float = 3.0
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
    """`detected`, `crop` and `clip` are [T, H, PHRASES, MEASURES]."""

    def __init__(self, scene: Scene, query: Query, config: MatchConfig) -> None:
        self.scene, self.phrases, self.config = scene, query.phrases, config
        text, phrases = query.embeddings, slice(len(PHRASES))
        self._all_logits = scene.logits(text.detector)
        self.logits = self._all_logits[..., phrases]  # [T, H, PHRASES]
        self.crop = scene.crop.match(text.appearance[phrases], config.cosine_gain)
        self.clip = scene.clip.match(text.motion[phrases], config.cosine_gain)

        sign = ("right" in self.phrases.ranks) - ("left" in self.phrases.ranks)
        self.side = sign * (2 * box_ops.centre(scene.window.box)[..., 0] - 1)  # [T, H], -1 to 1
        self.colour = self._colour(query)

    @cached_property
    def detected(self) -> Tensor:
        plain = self.logits[..., None] + self.config.logit_shift
        return torch.cat([self.scene.detector_references.measure(self.logits), plain], -1)

    @cached_property
    def beside(self) -> Tensor:
        """[T, H]: how near a box is to the other object that the query names."""
        if not self.phrases.other:
            return torch.zeros_like(self.side)
        return self.scene.rivals.beside(self._all_logits[..., OTHER])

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
