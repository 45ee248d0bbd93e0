"""The half of the `open` encoder that hears the query: a window and a query to decoder inputs.

Only similarities and geometry come out, never an embedding. Decoders trained on a few hundred
sentences therefore have no words to memorise, and work for words they have never met.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.model import boxes
from artstvg_cli.model.backbones.detector import detector_logits
from artstvg_cli.model.encoders.lexicon import COLOURS
from artstvg_cli.model.encoders.relations import Rivals
from artstvg_cli.model.encoders.text import Query, References
from artstvg_cli.model.encoders.window import Window, unpack

REGIONS = 3  # a hypothesis chooses between its own box and the two that overlap it most
PHRASES = 3
NOUN, SUBJECT, SENTENCE, _OTHER, _FOILS = range(PHRASES + 2)  # rows of a query's embeddings
_OVER_MEAN, _OVER_BEST, _PLAIN = range(3)  # the measures of a match, on a last axis
APPEARANCE_FEATURES, MOTION_FEATURES, TEXT_FEATURES = 31, 25, 27
MOVEMENT = slice(4)  # the motion features that say how a box moves and changes
IS_BRIEF = -1  # the motion feature that says whether the query names a brief action
_RANK_LOGITS, _BESIDE_LOGITS = 4.0, 3.0  # what a box loses to a rival that fits such words better
_PART_WEIGHTS = {"upper": (1.0, 0.0), "lower": (0.0, 1.0), "whole": (0.6, 0.4)}


class Evidence(NamedTuple):
    """B hypotheses by T frames. The fields mean what those of `Tokens` do, before embedding."""

    appearance: Tensor  # [B, T, REGIONS, APPEARANCE_FEATURES]
    motion: Tensor  # [B, T, REGIONS, MOTION_FEATURES]
    regions: Tensor  # [B, T, REGIONS, 4]
    region_valid: Tensor  # [B, T, REGIONS]
    text: Tensor  # [B, T, PHRASES, TEXT_FEATURES]
    inside_prior: Tensor  # [B, T]
    reset: Tensor  # [B, T]


class _Words(NamedTuple):
    """How each box [T, H] bears out the query's side and colour words; zero without them."""

    side: Tensor
    names_colour: Tensor
    pixels_mean: Tensor  # the share of the box in each named colour
    pixels_least: Tensor
    crop_over_foils: Tensor  # how much better the subject fits than it does in other colours
    crop_over_best_foil: Tensor
    detector_over_best_foil: Tensor


class _Yardstick(NamedTuple):
    """How each box scores on the references, [..., PHRASES] each."""

    mean: Tensor
    deviation: Tensor
    best: Tensor

    @classmethod
    def of(cls, on_nouns: Tensor, on_sentences: Tensor) -> "_Yardstick":
        nouns, sentences = (
            (x.mean(-1), x.std(-1, correction=0) + 1e-6, x.amax(-1))
            for x in (on_nouns, on_sentences)
        )
        return cls(*(torch.stack([n, s, s], -1) for n, s in zip(nouns, sentences, strict=True)))

    def measure(self, score: Tensor) -> Tensor:
        """[..., PHRASES, 2]: deviations above the average reference, and above the best."""
        return torch.stack([score - self.mean, score - self.best], -1) / self.deviation[..., None]


class _CloseLook:
    """One crop model's embeddings of the tracks that it saw."""

    def __init__(self, table: Tensor, row: Tensor, nouns: Tensor, sentences: Tensor) -> None:
        # Row -1 lands on this blank, whose every feature comes out as zero.
        self.table = torch.cat([table.float(), torch.zeros(1, table.shape[1])])
        self.row, self.taken = row, (row >= 0).float()
        self.yardstick = _Yardstick.of(self.table @ nouns.T, self.table @ sentences.T)

    def match(self, text: Tensor) -> Tensor:
        """[T, H, PHRASES, 3]: the two measures of `_Yardstick`, and the plain cosine."""
        cosine = self.table @ text.T
        return torch.cat([self.yardstick.measure(cosine), 20 * cosine[..., None]], -1)[self.row]


class Scene:
    """A window, with all that its queries share worked out once."""

    def __init__(self, window: Window, references: References) -> None:
        self.window = w = window
        nouns, sentences = references.nouns, references.sentences
        self.embedding = unpack(w.embedding)
        self.yardstick = _Yardstick.of(
            self._logits(nouns.detector), self._logits(sentences.detector)
        )
        self.look = _CloseLook(
            w.appearance, w.appearance_row, nouns.appearance, sentences.appearance
        )
        self.clip = _CloseLook(w.motion, w.motion_row, nouns.motion, sentences.motion)

        self.is_self = torch.eye(w.box.shape[1], dtype=torch.bool)
        overlap = boxes.iou(w.box[:, :, None], w.box[:, None]) * w.seen[:, None] * w.seen[..., None]
        overlap, self.near = overlap.masked_fill(self.is_self, 2).topk(REGIONS)  # [T, H, REGIONS]
        self.valid = overlap > 0.15
        self.regions = self._of_regions(w.box)
        self.geometry, self.dynamics = self._geometry(), self._dynamics()
        self.rivals = Rivals(w.box, w.seen)

    def evidence(self, query: Query) -> Evidence:
        logits = self._logits(query.embeddings.detector[:PHRASES])  # [T, H, PHRASES]
        detected = torch.cat([self.yardstick.measure(logits), logits[..., None] + 3], -1)
        look = self.look.match(query.embeddings.appearance[:PHRASES])
        clip = self.clip.match(query.embeddings.motion[:PHRASES])
        words, phrases = self._words(query), query.phrases
        fit = self._prior(
            logits, look[..., _OVER_MEAN], clip[..., _OVER_MEAN], words, phrases.is_bare
        )
        beside, outranked = self._relations(query, fit)
        is_brief, is_bare = (torch.full_like(fit, x) for x in (phrases.is_brief, phrases.is_bare))
        outsized = self.rivals.outsized(fit)
        standing = beside, is_brief, is_bare, outsized, self._lead(fit[..., None])[..., 0]

        matches = torch.cat([detected, look, clip], -1)  # [T, H, PHRASES, 9]
        shared = torch.stack(
            [self.window.seen, *words, *standing, self.look.taken, self.clip.taken], -1
        )
        leads = torch.stack(
            [
                self._lead(x[..., i])
                for x, i in ((detected, _PLAIN), (look, _OVER_MEAN), (clip, _OVER_MEAN))
            ],
            -1,
        )
        text = torch.cat(
            [_squash(matches), _squash(leads), shared[:, :, None].expand(-1, -1, PHRASES, -1)], -1
        )
        appearance = [self.geometry, self._of_regions(_squash(detected).flatten(2))]
        # The region that the box settles on brings its own match, as well as its movement.
        own = _squash(clip).flatten(2), _squash(detected[..., _PLAIN])
        motion = torch.cat([self.dynamics, *own, beside[..., None], is_brief[..., None]], -1)
        by_frame = Evidence(
            appearance=torch.cat(appearance, -1),
            motion=self._of_regions(motion),
            regions=self.regions,
            region_valid=self.valid,
            text=text,
            inside_prior=fit - outranked,
            reset=self.window.is_new,
        )
        return Evidence(*(x.transpose(0, 1) for x in by_frame))

    def _prior(
        self, logits: Tensor, look: Tensor, clip: Tensor, words: _Words, is_bare: bool
    ) -> Tensor:
        """The training-free logit: the noun is there, and the crop and clip fit the sentence."""
        noun = logits[..., [NOUN, SUBJECT]].amax(-1).clamp(-8, -1)
        # A crop of the car fits "the man by the car" well, until it is asked whether it is a man.
        noun = noun + 2 * look[..., NOUN].clamp(max=0)
        if is_bare:  # beside reference sentences, which say more, a lone noun always fits poorly
            # Any crop with a car in it fits "a car", so past a point the detector must decide.
            fit = torch.where(self.look.taken > 0, look[..., NOUN].clamp(max=2.5), 0.5)
            return 2 * fit + noun + words.side - 1.5
        on_crop = (look[..., SUBJECT] + 3 * look[..., SENTENCE]) / 4
        fit = torch.where(self.look.taken > 0, on_crop, 1.0)
        action = torch.where(self.clip.taken > 0, clip[..., SENTENCE], fit - 0.5)
        colour = words.pixels_mean + words.crop_over_best_foil.clamp(max=0.5)
        return 1.5 * fit + 0.5 * action + noun + colour + words.side - 3.5

    def _relations(self, query: Query, fit: Tensor) -> tuple[Tensor, Tensor]:
        """How near [T, H] a box is to the query's other thing, and the logits lost to rivals."""
        rivals, beside = self.rivals, torch.zeros_like(fit)
        if query.phrases.other:
            beside = rivals.beside(self._logits(query.embeddings.detector[[_OTHER]])[..., 0])
        lost = _BESIDE_LOGITS * rivals.outdone(2 * beside, fit)
        for rank in query.phrases.ranks:
            stake = _RANK_LOGITS + (fit - 2).clamp(min=0)  # even a perfect fit must fall short
            behind, ahead = (rivals.outdone(s * rivals.rank_key(rank), fit) for s in (1, -1))
            lost = lost + stake * behind + (1 - ahead)  # "the taller" suggests a shorter one
        return beside, lost

    def _words(self, query: Query) -> _Words:
        w, phrases = self.window, query.phrases
        sign = ("right" in phrases.ranks) - ("left" in phrases.ranks)
        side = sign * (2 * boxes.centre(w.box)[..., 0] - 1)
        if not phrases.colours:
            return _Words(side, *torch.zeros(len(_Words._fields) - 1, *side.shape))
        named = [COLOURS.index(colour) for colour, _ in phrases.colours]
        parts = torch.tensor([_PART_WEIGHTS[part] for _, part in phrases.colours])
        shares = 2 * (w.colours[..., named] * parts.T).sum(2).sqrt() - 0.9
        on_crop = 50 * (self.look.table @ query.embeddings.appearance.T)[self.look.row]
        crop_lead, detector_lead = (
            2 * _squash(score[..., [SUBJECT]] - score[..., _FOILS:])
            for score in (on_crop, self._logits(query.embeddings.detector))
        )
        return _Words(
            side=side,
            names_colour=torch.ones_like(side),
            pixels_mean=shares.mean(-1),
            pixels_least=shares.amin(-1),
            crop_over_foils=crop_lead.mean(-1),
            crop_over_best_foil=crop_lead.amin(-1),
            detector_over_best_foil=detector_lead.amin(-1),
        )

    def _lead(self, score: Tensor) -> Tensor:
        """[T, H, PHRASES]: how far a box is ahead of the best other one in its frame."""
        is_rival = self.window.seen[:, None, :, None] & ~self.is_self[..., None]
        return (score - torch.where(is_rival, score[:, None], -torch.inf).amax(2)).clamp(-3, 1)

    def _geometry(self) -> Tensor:
        """[T, H, REGIONS, 22]: each region, and how it lies to the hypothesis now and before."""
        w, regions = self.window, self.regions
        scale = boxes.size(regions).tile(2) + 0.02
        relations = [
            feature
            for box in (w.box[:, :, None], w.previous_box[:, :, None])
            for feature in (
                (4 * (box - regions) / scale).clamp(-2, 2),
                boxes.iou(box, regions)[..., None],
            )
        ]
        likeness = (self.embedding @ self.embedding.mT).gather(2, self.near)
        own = torch.cat(
            [
                (boxes.size(w.box) + 0.01).log() / 2 + 0.5,
                (w.box < 0.01)[..., :2],
                (w.box > 0.99)[..., 2:],
                torch.stack(
                    [w.objectness / 2 + 1, w.moverness.clamp(-8) / 2 + 1, w.change, w.seen], -1
                ),
            ],
            -1,
        )
        is_own = (torch.arange(REGIONS) == 0).expand_as(likeness)
        return torch.cat(
            [*relations, torch.stack([likeness, is_own], -1), self._of_regions(own)], -1
        )

    def _dynamics(self) -> Tensor:
        """[T, H, 11]: how a track moves (MOVEMENT), and how sure the tracker is of it."""
        w = self.window
        extent = boxes.area(w.box).sqrt() + 0.01
        speed = (3 * w.velocity.norm(dim=-1) / extent).clamp(max=1.5)
        reshaped = (boxes.size(w.box) - boxes.size(w.previous_box)).norm(dim=-1) / extent
        features = [
            speed,
            w.change,
            2 * w.change.sqrt() * (-3 * speed).exp(),  # moving on the spot, as most actions do
            (8 * reshaped).clamp(max=1.5),
            w.link_cost / 3,
            extent.log() / 2 + 0.5,
            w.objectness / 2 + 1,
            w.moverness.clamp(-8) / 2 + 1,
            w.seen,
            w.is_new,
            self.clip.taken,
        ]
        return torch.stack(features, -1)

    def _logits(self, text: Tensor) -> Tensor:
        return detector_logits(self.embedding, self.window.calibration, text)

    def _of_regions(self, by_slot: Tensor) -> Tensor:
        """[T, H, F] to [T, H, REGIONS, F]."""
        return by_slot[torch.arange(len(by_slot))[:, None, None], self.near]


def _squash(value: Tensor) -> Tensor:
    """Near unit scale, and bounded, so that an unusual query cannot leave the trained range."""
    return 3 * (value / 6).tanh()
