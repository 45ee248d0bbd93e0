"""The labelled clips: events played forwards and backwards, and what only looks like an event."""

import random
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from artstvg_cli.core.arrays import Array, moving_max
from artstvg_cli.core.boxes import box_area
from artstvg_cli.core.pace import frames_in
from artstvg_cli.core.progress import progress
from artstvg_cli.core.results import Tube
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.datasets.samples import Sample, by_video
from artstvg_cli.models.protocols import VideoModel
from artstvg_cli.query.phrases import alternatives
from artstvg_cli.query.reader import read
from artstvg_cli.search.crops.clips import Clip, clip_of, clip_times_s
from artstvg_cli.search.crops.frames import FileFrames
from artstvg_cli.search.grounder import OpenGrounder
from artstvg_cli.search.loading import load_video_model
from artstvg_cli.search.when.actions import NOTHING, ActionConfig, features_of
from artstvg_cli.search.wiring import crop_cache
from artstvg_cli.session import Session
from artstvg_cli.steps.company import GROUP_LENGTHS, Reach
from artstvg_cli.steps.kind import CLIP_S, Action, ClipView
from artstvg_cli.steps.motion import STATE_FPS, Motion
from artstvg_cli.steps.rule import rise
from artstvg_cli.steps.sampling import nearest
from artstvg_cli.training.steps.pieces import Stay, read_stays
from artstvg_cli.video import FileFootage, FrameReader, Recording, probe

# It needs no crops, and gives each person's stay with their neighbours, and where two meet.
_EVERYONE = "two people hug"
_DENSE_FPS = 10.0  # a labelled video may last only a second, so more of its frames are needed
_BACKWARDS = {"sit-down": "stand-up", "stand-up": "sit-down", "fall": "stand-up"}
_SHIFT_S = 0.6  # a proposal may be this far from the middle of its event
_SLOW_FALL_S = 1.0  # a fall of this long that fills a whole clip is lying down on purpose
_AT_REST_S = 0.3  # this much of a video's start or end, stretched to a clip, shows only a pose
_SPARSE_FPS = 1.0  # as many recorders keep it
_FROM_A_CROWD: dict[ClipView, int] = {"body": 40, "group": 28}
_CHANGING_SHARE = 0.6  # of a crowd's bodies are those that change most, as in a tracker's slip


class Example(NamedTuple):
    video: Path
    stay: int  # the clips of one stay, played one way, share this number
    label: str
    features: Array  # as `ActionHead` takes them


class _Window(NamedTuple):
    motion: Motion
    times_s: list[float]
    view: ClipView
    label: str


def examples_from(events: Path, crowds: Sequence[Path]) -> list[Example]:
    """The clips' embeddings are cached, so a run that was stopped goes on."""
    labelled = by_video(read_manifest(events))
    quiet = by_video(sample for path in crowds for sample in read_manifest(path))
    with Session(verifier="none") as session:
        model = load_video_model(ActionConfig(), session.runtime, {})
        maker, examples = ExampleMaker(session.open_grounder, model), []
        for video in progress([*labelled, *quiet], "Watching", "videos"):
            is_event = video in labelled
            examples += (
                maker.of_events(video, labelled[video]) if is_event else maker.of_crowd(video)
            )
    return examples


@dataclass
class ExampleMaker:
    grounder: OpenGrounder  # without a verifier
    model: VideoModel

    def of_events(self, video: Path, samples: Sequence[Sample]) -> list[Example]:
        stays, rng = self._stays(video), random.Random(video.name)
        with closing(FrameReader(probe(video), _DENSE_FPS, 16).frames()) as frames:
            cutter = _Cutter(np.array([round(x.time_s, 3) for x in frames]), self.model.frames, rng)
        labelled = {(event, _action_of(x)) for x in samples for event in x.events}
        # An event with two labels, such as "walks in" and "falls", is an example of the second.
        known = [pair for pair in labelled if pair[1].names != (NOTHING,)] or [*labelled]
        in_order = sorted(known, key=lambda pair: (pair[0].start, pair[1]))[:2]
        windows = [x for event, action in in_order for x in cutter.windows(stays, event, action)]
        return self._examples(video, windows, _DENSE_FPS)

    def of_crowd(self, video: Path) -> list[Example]:
        stays, rng = self._stays(video), random.Random(video.name)
        anywhere = [(x.reading.motion, t) for x in stays for t in x.reading.motion.sampled_s[::8]]
        meeting = [(x.reading.motion, span.peak_s) for x in stays for span in x.reading.spans[0]]
        changing = sorted((x for stay in stays for x in _changes(stay)), key=lambda x: -x[0])
        for some in anywhere, meeting:
            rng.shuffle(some)
        count = round(_CHANGING_SHARE * _FROM_A_CROWD["body"])
        by_view: dict[ClipView, list[tuple[Motion, float]]] = {
            "body": [(motion, time_s) for _, motion, time_s in changing[:count]] + anywhere,
            "group": meeting + [(x, t) for x, t in anywhere if _partner(x, [t, t + CLIP_S / 2])],
        }
        windows = [
            _Window(motion, clip_times_s(motion, time_s, self.model.frames), view, NOTHING)
            for view, places in by_view.items()
            for motion, time_s in places[: _FROM_A_CROWD[view]]
        ]
        return self._examples(video, windows, self.grounder.index.config.fps)

    def _stays(self, video: Path) -> list[Stay]:
        return read_stays(self.grounder, video, [_EVERYONE])[_EVERYONE]

    def _examples(self, video: Path, windows: Sequence[_Window], fps: float) -> list[Example]:
        recording = Recording(footage := FileFootage(probe(video)))
        crops = crop_cache(self.grounder.index, recording)
        crops.frames = FileFrames(recording, footage.sampling(fps))
        clips: dict[Clip, _Window] = {
            clip_of(x.motion, x.times_s, x.view, _partner(x.motion, x.times_s)): x for x in windows
        }
        known, examples = crops.clip_embeddings(self.model, clips), []
        for clip, (motion, times_s, _, label) in clips.items():
            is_backwards = times_s[-1] < times_s[0]
            features = features_of(known[clip], motion, clip)
            example = Example(video, 2 * motion.visit.id + is_backwards, label, features)
            examples.append((-times_s[0] if is_backwards else times_s[0], example))
        return [example for _, example in sorted(examples, key=lambda pair: pair[0])]


@dataclass
class _Cutter:
    """Chooses the frames of a labelled video's clips."""

    sampled_s: Array
    frames: int
    rng: random.Random

    def windows(self, stays: Sequence[Stay], event: Tube, action: Action) -> Iterator[_Window]:
        (label,), view = action.names, action.view
        if not (motion := _main_subject(stays, event, view)):
            return
        first_s, last_s = motion.sampled_s[0], motion.stay.end
        middle_s = (max(first_s, event.start) + min(last_s, event.end)) / 2
        clip_s = CLIP_S * (1 - 1 / self.frames)
        whole = self._evenly(motion, middle_s, min(clip_s, last_s - first_s))
        yield _Window(motion, whole, view, label)
        if label == NOTHING:
            return
        if label in _BACKWARDS:
            yield _Window(motion, whole[::-1], view, _BACKWARDS[label])
        shifted = self._evenly(motion, middle_s + self.rng.choice([-1, 1]) * _SHIFT_S, clip_s)
        if view == "body" and self.rng.random() < 0.5:
            sparse_s = self.sampled_s[:: round(_DENSE_FPS / _SPARSE_FPS)]
            shifted = [nearest(sparse_s, time_s) for time_s in whole]
        if label in _BACKWARDS and self.rng.random() < 0.5:
            yield _Window(motion, shifted[::-1], view, _BACKWARDS[label])
        elif len({*shifted}) > 1:
            yield _Window(motion, shifted, view, label)
        if label == "fall":
            slowly = self._evenly(motion, middle_s, _SLOW_FALL_S)
            yield _Window(motion, slowly, view, "lie-down")
        if last_s - event.end > CLIP_S:
            yield _Window(
                motion, self._evenly(motion, event.end + CLIP_S / 2, clip_s), view, NOTHING
            )
        elif self.rng.random() < 0.6:
            at_s = self.rng.choice([first_s, last_s]) if view == "body" else first_s
            yield _Window(motion, self._evenly(motion, at_s, _AT_REST_S), view, NOTHING)

    def _evenly(self, motion: Motion, middle_s: float, length_s: float) -> list[float]:
        """Beyond the stay, its first or last frame is held."""
        times_s = middle_s + np.linspace(-0.5, 0.5, self.frames) * length_s
        return [
            nearest(self.sampled_s, x) for x in times_s.clip(motion.stay.start, motion.stay.end)
        ]


def _action_of(sample: Sample) -> Action:
    """Whoever picks a thing up in these labels bends to do so. That is a rival of the rest."""
    if sample.kind in ("pick-up", "bend"):
        return Action(("bend",))
    if sample.kind in _BACKWARDS:
        return Action((sample.kind,))
    steps = alternatives(read(sample.query))[0].steps
    action = steps[0].kind.action if len(steps) == 1 else None
    return action if action and len(action.names) == 1 else Action((NOTHING,), "group")


def _partner(motion: Motion, times_s: Sequence[float]) -> tuple[int, ...]:
    return motion.members(min(times_s), max(times_s), Reach(GROUP_LENGTHS))


def _main_subject(stays: Sequence[Stay], event: Tube, view: ClipView) -> Motion | None:
    """A label has no boxes, so it goes to who is seen most during it."""

    def prominence(motion: Motion) -> float:
        at = motion.frames_of(event.start, event.end)
        seen = (np.sqrt(box_area(motion.box[at])) * motion.is_there[at]).sum() * motion.stay.score
        is_alone = view == "group" and not _partner(motion, [event.start, event.end])
        return float(seen / (1 + is_alone))

    best = max((stay.reading.motion for stay in stays), key=prominence, default=None)
    return best if best and prominence(best) and len(best.sampled_s) > 1 else None


def _changes(stay: Stay) -> Iterator[tuple[float, Motion, float]]:
    """Yield how much a stay's box sinks or rises, wherever that peaks."""
    motion = stay.reading.motion
    change = np.abs(rise(motion.low, frames_in(CLIP_S / 2, STATE_FPS))) * motion.is_there
    is_peak = (change == moving_max(change, frames_in(CLIP_S, STATE_FPS))) & (change > 0)
    return ((x, motion, t) for x, t in zip(change[is_peak], motion.time_s[is_peak], strict=True))
