"""Training examples: one track, as one query sees it, with what the decoders should say of it."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.datasets.samples import Sample
from artstvg_cli.index.window import Window
from artstvg_cli.models.confidence import PLAUSIBLE_LOGIT, SURE_LOGIT
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import Query, References
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.config import ModelConfig
from artstvg_cli.search.who import prior
from artstvg_cli.search.who.features import DecoderInput, decoder_input
from artstvg_cli.search.who.match import Match
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.training.questions import Question

MAX_FRAMES = 64
ON_TARGET = 0.3  # a frame whose `inside` target is above this is part of an event
_MAX_WEIGHT = 10


class Targets(NamedTuple):
    inside: Tensor  # [B, T] 0 to 1: how far the track is on the target, during its event
    box: Tensor  # [B, T, 4]
    has_box: Tensor  # [B, T] bool
    weight: Tensor  # [B, T] 0 where the track is out of sight, and on padding


class TrackExample(NamedTuple):
    """B tracks of T frames; B is 1 until they are batched."""

    features: DecoderInput
    targets: Targets


class TrainingVideo:
    """All the windows of one video, joined in time. Tensors are [H, T, ...].

    Each visit has one of the H rows, from its first window to its last.
    """

    def __init__(
        self,
        windows: Sequence[Window],
        size_px: tuple[int, int],
        detector: Detector,
        references: References,
        config: ModelConfig,
    ) -> None:
        self.size_px, self.scoring = size_px, config.scoring
        settings = config.encoder.fps, config.scoring.scene, config.scoring.relations
        windows = [window for window in windows if len(window.ids)]
        self.scenes = [Scene(window, detector, references, *settings) for window in windows]
        self.time_s = torch.cat([window.time_s for window in windows])
        row_of = _rows(windows)
        self._rows = [torch.tensor([row_of[x] for x in window.ids.tolist()]) for window in windows]
        self.seen, self.box, mover_score, self.noun_logits = (
            self._joined([getattr(window, name).transpose(0, 1) for window in windows])
            for name in ("seen", "box", "mover_score", "by_noun")
        )
        visits = self._joined([w.ids[:, None].expand(-1, len(w.time_s)) for w in windows])
        self.is_mover = mover_score > PLAUSIBLE_LOGIT
        self.spans: list[tuple[int, slice]] = []  # each visit's row and frames
        for visit, row in row_of.items():
            frames = ((visits[row] == visit) & self.seen[row]).nonzero()[:, 0].tolist()
            self.spans.append((row, slice(frames[0], frames[-1] + 1)))
        self._fit_by_id: dict[str, tuple[Tensor, Tensor, Tensor]] = {}

    def answer(self, question: Question, samples: Sequence[Sample]) -> tuple[Targets, Tensor]:
        """Targets for every track, and where [H, T] they are known."""
        targets = self._no_targets()
        known = ~self.is_mover | question.false_of_bystanders
        for sample in sorted(samples, key=lambda s: s in question.false_of, reverse=True):
            near = self._fit(sample)[0] > 0.2
            known = known | near if sample in question.false_of else known & ~near
        for sample in question.true_of:
            fit, box, has_box = self._fit(sample)
            # A box that only half fits is half right, and less still if another fits better.
            behind = (fit * self.seen).amax(0) - fit
            inside = ((fit - 0.25) / 0.3).clamp(0, 1) * (-((behind / 0.15) ** 2)).exp()
            has_box = has_box & (fit > 0.3) & self.seen
            box = torch.where(has_box[..., None], box, targets.box)
            targets = Targets(
                inside.maximum(targets.inside), box, has_box | targets.has_box, targets.weight
            )
            known = known | (fit > 0.2)
        return targets, known

    def sure_nouns(self) -> set[int]:
        """The reference nouns that the detector is sure to have seen here."""
        return {n for n in map(self._sure_noun, self.spans) if n is not None}

    def answer_for_noun(self, noun: int) -> tuple[Targets, Tensor]:
        """Model-labelled targets for a noun. Real labels of things are few."""
        targets = self._no_targets()
        known = self.noun_logits[..., noun] < self.noun_logits.amax(-1) - 1.5
        for span in self.spans:
            if self._sure_noun(span) == noun:
                targets.inside[span], known[span] = 1.0, True
        return targets, known

    def examples(
        self, query: Query, targets: Targets, known: Tensor, rng: random.Random
    ) -> Iterator[TrackExample]:
        """Every track on the target, and a sample of the wrong ones that favours high priors.

        A sampled track is weighted by how many it stands for. Otherwise the decoders would learn
        that a poor match is often right, and undo the prior.
        """
        inputs = []
        for scene in self.scenes:
            fit = prior.fit(match := Match(scene, query, self.scoring.match), self.scoring.prior)
            lost = prior.lost_to_others(match, fit, self.scoring.prior)
            inputs.append(decoder_input(match, fit, fit - lost))
        features = DecoderInput(*map(self._joined, zip(*inputs, strict=True)))
        features.region_valid[..., 0] = True  # where a row is empty, attention needs something
        whole = TrackExample(features, targets)
        is_known, inside = known.numpy(), targets.inside.numpy()
        prior_score = (features.inside_prior.sigmoid() * self.seen).numpy()
        on: list[TrackExample] = []
        off: list[TrackExample] = []
        for span in self.spans:
            is_on = inside[span].max() > ON_TARGET
            chance = 1 if is_on else min(1, 0.004 + 12 * prior_score[span].mean())
            if is_on or (
                is_known[span][self.seen[span].numpy()].mean() > 0.8 and rng.random() < chance
            ):
                example = cut(whole, slice(span[0], span[0] + 1), span[1])
                example.targets.weight.mul_(min(1 / chance, _MAX_WEIGHT))
                (on if is_on else off).append(example)
        yield from on + off
        if on and off and rng.random() < 0.3:
            # Join a right and a wrong track, to teach starts and ends that fall in mid-track.
            first, second = rng.sample([rng.choice(on), rng.choice(off)], 2)
            yield join([first, cut(second, slice(None), slice(1, None))], dim=1)

    def _joined(self, by_window: Sequence[Tensor]) -> Tensor:
        """From each window's [its visits, its frames, ...] to [H, T, ...]."""
        height = max(int(rows.max()) for rows in self._rows) + 1
        pairs = zip(by_window, self._rows, strict=True)
        return torch.cat(
            [x.new_zeros(height, *x.shape[1:]).index_copy(0, rows, x) for x, rows in pairs], 1
        )

    def _no_targets(self) -> Targets:
        nowhere = torch.zeros_like(self.seen)
        return Targets(nowhere.float(), torch.zeros_like(self.box), nowhere, self.seen.float())

    def _sure_noun(self, span: tuple[int, slice]) -> int | None:
        logit, noun = self.noun_logits[span][self.seen[span]].float().mean(0).max(0)
        return int(noun) if logit > SURE_LOGIT and self.seen[span].sum() >= 5 else None

    def _fit(self, sample: Sample) -> tuple[Tensor, Tensor, Tensor]:
        """Each track's IoU [H, T] with a target, the target's box [T, 4], and when it has one."""
        if sample.id not in self._fit_by_id:
            box = torch.zeros(len(self.time_s), 4)
            has_box = torch.zeros(len(self.time_s), dtype=torch.bool)
            for event in sample.events:
                during = (self.time_s > event.start - 1e-3) & (self.time_s < event.end - 1e-3)
                in_px = event.boxes_at(self.time_s[during].numpy())
                box[during] = torch.from_numpy(in_px / (self.size_px * 2)).float()
                has_box |= during
            self._fit_by_id[sample.id] = box_ops.iou(self.box, box), box, has_box
        return self._fit_by_id[sample.id]


def _rows(windows: Sequence[Window]) -> dict[int, int]:
    """Give each visit the first row that no other has during its windows."""
    last_window = {x: n for n, window in enumerate(windows) for x in window.ids.tolist()}
    row_of, taken_until = dict[int, int](), list[int]()
    for n, window in enumerate(windows):
        for visit in (x for x in window.ids.tolist() if x not in row_of):
            row = next((r for r, until in enumerate(taken_until) if until < n), len(taken_until))
            row_of[visit], taken_until[row : row + 1] = row, [last_window[visit]]
    return row_of


def cut(example: TrackExample, rows: slice, frames: slice) -> TrackExample:
    features, targets = ([x[rows, frames].clone() for x in part] for part in example)
    return TrackExample(DecoderInput(*features), Targets(*targets))


def join(examples: Sequence[TrackExample], dim: int) -> TrackExample:
    features, targets = (
        [torch.cat(column, dim) for column in zip(*parts, strict=True)]
        for parts in zip(*examples, strict=True)
    )
    return TrackExample(DecoderInput(*features), Targets(*targets))


def batches(
    examples: Sequence[TrackExample], frames_per_batch: int, rng: random.Random
) -> list[TrackExample]:
    """Batches of tracks of about one length, padded by repeating a frame that does not count."""
    pieces = [
        cut(example, slice(None), slice(start, start + MAX_FRAMES))
        for example in examples
        for start in range(0, _length(example), MAX_FRAMES)
    ]
    pieces.sort(key=lambda piece: _length(piece) * rng.uniform(0.85, 1.15))
    result, group = [], []
    for number, piece in enumerate(pieces, 1):
        group.append(piece)
        if len(group) * _length(piece) >= frames_per_batch or number == len(pieces):
            longest = max(map(_length, group))
            result.append(join([_pad(member, longest) for member in group], dim=0))
            group = []
    return result


def _length(example: TrackExample) -> int:
    return example.targets.inside.shape[1]


def _pad(example: TrackExample, frames: int) -> TrackExample:
    index = torch.arange(frames)
    is_real = index < _length(example)
    features, targets = (
        [x[:, index.clamp(max=_length(example) - 1)] for x in part] for part in example
    )
    inside, box, has_box, weight = targets
    return TrackExample(
        DecoderInput(*features), Targets(inside, box, has_box & is_real, weight * is_real)
    )
