"""From manifests to encoded videos, with the questions to put to each."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch

from artstvg_cli.core.files import private_folder, require_writable
from artstvg_cli.core.nouns import PEOPLE
from artstvg_cli.core.progress import progress
from artstvg_cli.datasets.manifest import read_manifest, write_manifest
from artstvg_cli.datasets.samples import Sample, by_video
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.index.reading import read_visits
from artstvg_cli.index.store import Index
from artstvg_cli.index.window import Window
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import SENTENCE, Query, References
from artstvg_cli.query.vocabulary import NOUNS
from artstvg_cli.search.config import ModelConfig
from artstvg_cli.training.compose import compose_scene, compose_stay
from artstvg_cli.training.crowds import Person, compose_crowd
from artstvg_cli.training.examples import TrackExample, TrainingVideo
from artstvg_cli.training.questions import STAY, Question, as_written, rewrites
from artstvg_cli.video import FileFootage, Recording, probe

_SCENE, _CROWD = "scene", "crowd"
_FOREIGN_SENTENCES = 6
_STAY_REPEATS = 7  # stays are few, and nothing else shows an action ending before its track
_ALIKE_QUANTILE = 0.92  # sentence pairs nearer than this may well describe the same thing
_THINGS = range(len(PEOPLE), len(NOUNS))


@dataclass(frozen=True)
class LabelledVideo:
    samples: list[Sample]
    windows: list[Window]
    size_px: tuple[int, int]
    end_s: float

    @property
    def kind(self) -> str | None:
        """The kind of its samples. A video without labels is asked only for bare nouns."""
        return self.samples[0].kind if self.samples else None


def composed_samples(
    samples: Sequence[Sample], backdrops: Sequence[Path], people: Sequence[Person], count: int
) -> list[Sample]:
    """The labels of `count` composed scenes, and of some stays and crowds. All are cached."""
    recipe = [(s.query, s.events) for s in samples], [path.name for path in backdrops]
    cast = [(person.still.name, *person[1:]) for person in people]
    name = hashlib.sha256(repr((recipe, cast)).encode()).hexdigest()[:16]
    require_writable(folder := private_folder("composed") / name)
    labels = []
    jobs = [(_SCENE, partial(compose_scene, samples, backdrops), n) for n in range(count)]
    jobs += [(STAY, partial(compose_stay, samples, backdrops), n) for n in range(count * 3 // 4)]
    if people:
        jobs += [(_CROWD, partial(compose_crowd, people), n) for n in range(count * 3 // 4)]
    for kind, compose, seed in progress(jobs, "Composing", "videos"):
        manifest = folder / f"{kind}-{seed}.jsonl"
        if not manifest.exists():
            write_manifest(manifest, compose(manifest.with_suffix(".mp4"), seed))
        if manifest.stat().st_size:
            labels += [replace(sample, kind=kind) for sample in read_manifest(manifest)]
    return labels


def encode(
    samples: Sequence[Sample], index: Index, unlabelled: Sequence[Path] = ()
) -> list[LabelledVideo]:
    videos, groups = [], {path: list[Sample]() for path in unlabelled} | by_video(samples)
    for path, group in progress(groups.items(), "Encoding", "videos"):
        recording = Recording(FileFootage(probe(path)))
        windows = [x.window for x in read_visits(index, recording) if x.window]
        if damage := recording.coverages[0].damage:
            raise ArtstvgError(f"{path}: the video is damaged ({damage})")
        videos.append(LabelledVideo(group, windows, recording.size_px, recording.end_s))
    return videos


def texts_to_embed(samples: Sequence[Sample]) -> list[str]:
    varied = {question.text for s in samples if s.events for question in rewrites(s, ())}
    return sorted(varied | {sample.query for sample in samples} | {NOUNS[n] for n in _THINGS})


class QuestionSet:
    """Videos, and the questions to ask of each. Wrong sentences come from the other videos."""

    def __init__(
        self, videos: Sequence[LabelledVideo], queries: dict[str, Query], seed: int
    ) -> None:
        self.videos, self.queries, self.rng = videos, queries, random.Random(seed)
        self.sentences = sorted({s.query for video in videos for s in video.samples})
        some = self.rng.sample(self.sentences, min(1000, len(self.sentences)))
        meanings = torch.stack([self._sentence_embedding(sentence) for sentence in some])
        self._alike_above = min(0.999, float((meanings @ meanings.T).quantile(_ALIKE_QUANTILE)))

    def mean_alike(self, a: str, b: str) -> bool:
        return float(self._sentence_embedding(a) @ self._sentence_embedding(b)) > self._alike_above

    def query(self, text: str, video: LabelledVideo) -> Query:
        """In a composed scene an action is repeated all through a visit, so it is not brief."""
        query = self.queries[text]
        loops = video.kind in (_SCENE, _CROWD)
        return query._replace(phrases=replace(query.phrases, is_brief=False)) if loops else query

    def questions(self, video: LabelledVideo) -> list[Question]:
        if not video.samples:
            return []
        present = [sample for sample in video.samples if sample.events]
        foreign = self.rng.sample(self.sentences, min(_FOREIGN_SENTENCES, len(self.sentences)))
        absent = {sample.query for sample in video.samples if not sample.events}
        texts = sorted({*foreign, *(sample.query for sample in present)} - absent)
        return (
            [as_written(text, present, self.mean_alike) for text in texts]
            + [Question(text, (), tuple(present), True) for text in sorted(absent)]
            + [q for s in present for q in rewrites(s, [o for o in present if o is not s])]
        )

    def examples(
        self, detector: Detector, references: References, config: ModelConfig
    ) -> list[TrackExample]:
        examples: list[TrackExample] = []
        for video in progress(self.videos, "Labelling visits", "videos"):
            if not any(len(window.ids) for window in video.windows):
                continue
            tracks = TrainingVideo(video.windows, video.size_px, detector, references, config)
            asked = [(q.text, tracks.answer(q, video.samples)) for q in self.questions(video)]
            seen = sorted(tracks.sure_nouns() & set(_THINGS))
            nouns = self.rng.sample(seen, min(2, len(seen))) + self.rng.sample(_THINGS, 2)
            asked += [(NOUNS[noun], tracks.answer_for_noun(noun)) for noun in nouns]
            for text, answer in asked:
                new = list(tracks.examples(self.query(text, video), *answer, self.rng))
                examples += new
                if video.kind == STAY and text not in NOUNS:
                    examples += [one for one in new if one.targets.has_box.any()] * _STAY_REPEATS
        return examples

    def _sentence_embedding(self, text: str) -> torch.Tensor:
        return self.queries[text].embeddings.detector[SENTENCE]
