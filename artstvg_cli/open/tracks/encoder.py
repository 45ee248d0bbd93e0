"""Frames in, windows of described tracks out: detect, link, and look closely at a few."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.crops import AppearanceModel, MotionModel
from artstvg_cli.open.backbones.detector import Detector, Patches
from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.open.backbones.proposals import Nouns, ProposalConfig, find_things
from artstvg_cli.open.backbones.reuse import PatchReuse, ReuseConfig
from artstvg_cli.open.tracks.camera import CameraConfig, camera_move, to_grey
from artstvg_cli.open.tracks.change import (
    ChangeConfig,
    Thumbnail,
    change_in_boxes,
    changed_pixels,
    is_cut,
    thumbnail,
)
from artstvg_cli.open.tracks.colours import ColourConfig, colour_shares
from artstvg_cli.open.tracks.looks import LookConfig, Looks
from artstvg_cli.open.tracks.tracker import Tracker, TrackerConfig, Tracks
from artstvg_cli.open.tracks.window import Bookmark, Window, pack
from artstvg_cli.pace import Pace, PaceConfig
from artstvg_cli.runtime.batches import Batches, padded
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.sampled import frames_in
from artstvg_cli.video import Frame


@dataclass(frozen=True)
class TracksConfig:
    reuse: ReuseConfig = field(default_factory=ReuseConfig)
    proposals: ProposalConfig = field(default_factory=ProposalConfig)
    colours: ColourConfig = field(default_factory=ColourConfig)
    change: ChangeConfig = field(default_factory=ChangeConfig)
    camera: CameraConfig | None = field(default_factory=CameraConfig)
    tracker: TrackerConfig = field(default_factory=TrackerConfig)
    looks: LookConfig = field(default_factory=LookConfig)
    pace: PaceConfig = field(default_factory=PaceConfig)
    bookmark_s: float = 20.0  # at least this far apart: the next frame has to be run whole


class _Detections(NamedTuple):
    box: Tensor
    score: Tensor
    embedding: Tensor
    colours: Tensor


class _Detected(NamedTuple):
    frame: Frame
    patches: Patches
    is_whole: bool  # it depends on no earlier frame


class Encoder:
    """The three image backbones, for any number of streams."""

    def __init__(
        self,
        config: EncoderConfig,
        tracking: TracksConfig,
        nouns: Nouns,
        detector: Detector,
        appearance: AppearanceModel,
        runtime: Runtime,
    ) -> None:
        self.config, self.tracking, self.nouns = config, tracking, nouns
        self.detector, self.appearance = detector, appearance
        self.motion = MotionModel(config, runtime)
        # A GPU gains more from full batches than from fewer patches.
        is_cpu = runtime.device.type == "cpu"
        self._reuses_patches = config.reuse and is_cpu
        self._batches = Batches(1 if is_cpu else config.window_frames)

    @torch.inference_mode()
    def windows(
        self, frames: Iterable[Frame], sampled_fps: float, resume: Bookmark | None = None
    ) -> Iterator[tuple[Window, Bookmark | None]]:
        """A window comes out when it is full, or at a cut or a pause.

        Now and then it has a bookmark. Given that and the frames after the window, another call
        yields exactly what the rest of this one would.
        """
        stream = _Stream(self, sampled_fps, resume)
        reuse = PatchReuse(self.detector, self.nouns, self.tracking.reuse)
        detected: Iterator[_Detected]
        if self._reuses_patches:
            detected = (_Detected(frame, *reuse(frame.rgb)) for frame in frames)
        else:
            detected = self._in_batches(iter(frames))
        for now in detected:
            small = thumbnail(now.frame.rgb, self.tracking.change)
            gist = F.normalize(now.patches.embedding.mean(0), dim=0)
            camera = stream.follow_camera(now.frame.rgb, small)
            after_cut = stream.is_cut(now.frame, small, gist, camera is not None)
            if stream.rows and after_cut:
                yield stream.window(), stream.bookmark() if now.is_whole else None
            stream.add(now, small, gist, after_cut, camera)
            if sum(int(row["steps"]) for row in stream.rows) >= self.config.window_frames:
                window, bookmark = stream.window(), stream.bookmark()
                if bookmark:
                    reuse.forget()
                yield window, bookmark
        if stream.rows:
            yield stream.window(), None

    def _in_batches(self, frames: Iterator[Frame]) -> Iterator[_Detected]:
        def detect(fitted: Sequence[Picture]) -> list[Patches]:
            return self.detector(padded(fitted, self._batches.size))[: len(fitted)]

        while batch := list(islice(frames, self._batches.size)):
            found = self._batches.run(detect, [self.detector.fit(frame.rgb) for frame in batch])
            for frame, patches in zip(batch, found, strict=True):
                yield _Detected(frame, patches, True)


class _Stream:
    """The window being filled, and what earlier ones left."""

    def __init__(self, encoder: Encoder, sampled_fps: float, resume: Bookmark | None) -> None:
        self.config = config = encoder.config
        self.tracking, self.nouns = encoder.tracking, encoder.nouns
        self.tracker = Tracker(self.tracking.tracker, config.fps)
        self.pace = Pace(self.tracking.pace, config.fps, sampled_fps)
        self.time_s = self.gap_s = 0.0  # of the latest frame, and since the one before it
        self.looks = {
            name: Looks(model, count, config, self.tracking.looks)
            for name, model, count in (
                ("appearance", encoder.appearance, config.appearance_crops),
                ("motion", encoder.motion, config.motion_clips),
            )
        }
        self.pictures: list[Picture] = []
        self.rows: list[dict[str, Tensor]] = []  # of a Window
        self.unmarked_frames, self.grey = 0, np.zeros((0, 0), np.uint8)
        self.tracks: Tracks | None = None
        if resume:
            self.tracks = Tracks(**under("tracks.", resume))
            self.latest = under("latest.", resume)  # each slot's thing, as last seen
            self.small, self.gist = resume["small"].numpy(), resume["gist"]
            self.grey = resume["grey"].numpy()
            self.time_s, self.gap_s = resume["times_s"].tolist()
            for name, looks in self.looks.items():
                looks.restore(under(f"{name}.", resume))

    def follow_camera(self, rgb: Picture, small: Thumbnail) -> Tensor | None:
        """Its move [2, 3] since the last frame; None if it stood still, or was lost."""
        if not (config := self.tracking.camera) or not self.tracks:
            return None
        if changed_pixels(self.small, small, self.tracking.change).mean() <= config.min_changed:
            return None
        move = camera_move(self.grey, to_grey(rgb, config.side_px), config)
        return None if move is None else torch.tensor(move, dtype=torch.float32)

    def is_cut(self, frame: Frame, small: Thumbnail, gist: Tensor, was_followed: bool) -> bool:
        """`gist` [D] is the mean of the frame's patch embeddings."""
        if not self.tracks:
            return False
        likeness = 1.0 if was_followed else float(self.gist @ gist)
        is_pause = self.pace.is_pause(frame.time_s - self.time_s, self.gap_s)
        return is_pause or is_cut(self.small, small, likeness, frame.jolt, self.tracking.change)

    def add(
        self, now: _Detected, small: Thumbnail, gist: Tensor, after_cut: bool, camera: Tensor | None
    ) -> None:
        slots, time_s, rgb = self.config.hypotheses, now.frame.time_s, now.frame.rgb
        self.time_s, self.gap_s = time_s, time_s - self.time_s if self.tracks else 0.0
        steps = 1 if after_cut else self.pace.steps(self.gap_s)
        things = find_things(now.patches, self.nouns, slots, self.tracking.proposals)
        colours = colour_shares(rgb, things.box, self.tracking.colours)
        found = _Detections(things.box, things.objectness, things.embedding, colours)
        described = things._asdict() | {"colours": colours}
        earlier = self.small if self.tracks and not after_cut else small
        if not self.tracks:
            self.tracks = Tracks.empty(slots, found)
            self.latest = {name: x.new_zeros(slots, *x.shape[1:]) for name, x in described.items()}
        expected = self.tracks.box + steps * self.tracks.velocity.repeat(1, 2)
        aspect = rgb.shape[1] / rgb.shape[0]
        links = self.tracker.update(self.tracks, found, after_cut, aspect, steps, camera)
        for name, values in described.items():
            self.latest[name][list(links)] = values[list(links.values())]
        row = _snapshot(self.tracks, self.latest, expected)
        row["time_s"] = torch.tensor(time_s, dtype=torch.float64)
        row["after_cut"], row["steps"] = torch.tensor(after_cut), torch.tensor(steps)
        row["change"] = change_in_boxes(earlier, small, row["box"], self.tracking.change)
        self.rows.append(row)
        self.pictures.append(rgb)
        # Only now, since a bookmark at a cut is of the frames before this one.
        self.small, self.gist = small, gist
        if self.tracking.camera:
            self.grey = to_grey(rgb, self.tracking.camera.side_px)
        self.unmarked_frames += 1

    def window(self) -> Window:
        tracked = {name: torch.stack([row[name] for row in self.rows]) for name in self.rows[0]}
        for name, looks in self.looks.items():
            tracked[name], tracked[f"{name}_row"] = looks.take(tracked, self.pictures)
        self.rows, self.pictures = [], []
        del tracked["steps"]
        return Window(**tracked)

    def bookmark(self) -> Bookmark | None:
        """Between windows, if one is due."""
        due_frames = frames_in(self.tracking.bookmark_s, self.config.fps)
        if not self.tracks or self.unmarked_frames < due_frames:
            return None
        self.unmarked_frames = 0
        saved = prefixed("tracks.", self.tracks._asdict()) | prefixed("latest.", self.latest)
        for name, looks in self.looks.items():
            saved |= prefixed(f"{name}.", looks.saved())
        saved |= {
            "small": torch.tensor(self.small),
            "gist": self.gist,
            "grey": torch.tensor(self.grey),
        }
        saved["times_s"] = torch.tensor([self.time_s, self.gap_s], dtype=torch.float64)
        return {name: x.clone() for name, x in saved.items()}


def _snapshot(tracks: Tracks, latest: dict[str, Tensor], expected_box: Tensor) -> dict[str, Tensor]:
    seen = (tracks.ids >= 0) & (tracks.lost_frames == 0)
    is_new = seen & (tracks.seen_frames == 1)
    row = latest | {
        "track": tracks.ids,
        "seen": seen,
        "is_new": is_new,
        "previous_box": torch.where(is_new[:, None], tracks.box, expected_box),
        "velocity": tracks.velocity,
        "link_cost": tracks.link_cost,
        "embedding": pack(latest["embedding"]),
    }
    return {name: value.clone() for name, value in row.items()}
