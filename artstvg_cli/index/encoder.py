"""Frames in, windows out: skip idle time, detect objects, track them, and embed their crops."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.pace import Pace
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.detections import noun_logits, select_objects
from artstvg_cli.index.frame_change import FrameChange, FrameSummary, frame_changes
from artstvg_cli.index.tiles import TileDetection
from artstvg_cli.index.tracker import Tracker
from artstvg_cli.index.window import ResumeState, Window
from artstvg_cli.index.window_builder import DetectedFrame, WindowBuilder
from artstvg_cli.models.images import as_tensor, upload
from artstvg_cli.models.protocols import (
    Encoders,
    IncrementalDetection,
    Proposals,
    SupportsIncremental,
    TilingDetector,
)
from artstvg_cli.runtime.batches import AdaptiveBatcher, padded
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.prefetch import prefetched
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.video import Frame

OnFrame = Callable[[Frame, bool], None]  # called with each sample, and whether it is idle


class Encoder:
    """It can encode any number of videos, each with its own call of `windows`."""

    def __init__(
        self,
        config: EncoderConfig,
        models: Encoders,
        tracker: Tracker,
        nouns: Tensor,
        runtime: Runtime,
        is_live: bool = False,
    ) -> None:
        """A live search takes each frame alone, as a batch would keep its hits waiting."""
        self.config, self.models, self.tracker, self.nouns = config, models, tracker, nouns
        self._device = runtime.device
        is_cpu = runtime.device.type == "cpu"
        # A GPU gains more from full batches than from running fewer patches.
        self._is_incremental = config.reuse and is_cpu
        self.batcher = AdaptiveBatcher(1 if is_cpu or is_live else config.window_frames)
        # Only CUDA works ahead on threads: MPS cannot be shared between them.
        self.frames_ahead = config.window_frames if runtime.is_cuda and not is_live else 0

    @torch.inference_mode()
    def windows(
        self,
        frames: Iterable[Frame],
        sampled_fps: float,
        resume: ResumeState | None = None,
        on_frame: OnFrame = lambda frame, is_idle: None,
    ) -> Iterator[tuple[Window, ResumeState | None]]:
        """Yield a window when it is full, and at a cut, a pause or an idle stretch.

        Some windows come with a resume state. Given that state and the frames after the window,
        another call yields exactly what the rest of this one would.
        """
        pace = Pace(self.config.fps, sampled_fps)
        builder = WindowBuilder(self.config, self.models, self.tracker, self.nouns, pace, resume)
        incremental, tiles = self._incremental_detection(), self._tile_detection(resume)

        def changes() -> Iterator[FrameChange]:
            last = FrameSummary.from_state_dict(resume) if resume else None
            for change in frame_changes(frames, last, pace):
                on_frame(change.frame, change.is_idle())
                yield change

        def resume_state() -> ResumeState | None:
            state = builder.resume_state()
            return state | prefixed("tiles.", tiles.state_dict()) if state and tiles else state

        def with_state(window: Window) -> tuple[Window, ResumeState | None]:
            state = resume_state()
            if state and incremental:
                incremental.reset()
            return window, state

        for is_idle, stretch in groupby(changes(), FrameChange.is_idle):
            if is_idle:
                if builder.has_frames:
                    yield with_state(builder.finish_window())
                yield from map(with_state, builder.idle_windows(stretch))
                continue
            for detected in self._detect(stretch, incremental):
                after_cut = builder.is_cut(detected)
                if builder.has_frames and after_cut:
                    # This frame is detected already, so a run can resume here only at a keyframe.
                    window = builder.finish_window()
                    yield window, resume_state() if detected.is_keyframe else None
                if tiles:
                    objects = tiles(detected.change, detected.picture, detected.objects)
                    detected = detected._replace(objects=objects)
                builder.add(detected, after_cut)
                if builder.is_full:
                    yield with_state(builder.finish_window())
        if builder.has_frames:
            yield builder.finish_window(), None

    def _incremental_detection(self) -> IncrementalDetection | None:
        detector = self.models.detector
        if not (self._is_incremental and isinstance(detector, SupportsIncremental)):
            return None
        return detector.incremental(lambda some: noun_logits(some, detector, self.nouns).amax(1))

    def _tile_detection(self, resume: ResumeState | None) -> TileDetection | None:
        detector = self.models.detector
        if not isinstance(detector, TilingDetector):
            return None
        state = resume and under("tiles.", resume)
        return TileDetection(detector, self.nouns, state)

    def _detect(
        self, stretch: Iterator[FrameChange], incremental: IncrementalDetection | None
    ) -> Iterator[DetectedFrame]:
        """With CUDA, the next batch is prepared and detected while this one is being tracked."""

        def detect(batch: list[FrameChange]) -> list[DetectedFrame]:
            if not incremental:
                return self.batcher.run(self._detect_whole, batch)
            return [
                self._describe(one, as_tensor(one.frame.rgb), *incremental(one.frame.rgb))
                for one in batch
            ]

        ahead, threads = self.frames_ahead, os.cpu_count() or 1
        changes = prefetched(FrameChange.with_camera, stretch, ahead // 2, threads)
        batches = iter(lambda: list(islice(changes, self.batcher.size)), [])
        return chain.from_iterable(prefetched(detect, batches, 1 if ahead else 0))

    def _detect_whole(self, batch: Sequence[FrameChange]) -> list[DetectedFrame]:
        """The pictures stay on the device, where their tiles and crops are cut later."""
        rgbs = padded([change.frame.rgb for change in batch], self.batcher.size)
        pictures = upload(rgbs, self._device)
        found = self.models.detector.detect(pictures)
        return [self._describe(*one, True) for one in zip(batch, pictures, found, strict=False)]

    def _describe(
        self, change: FrameChange, picture: Tensor, proposals: Proposals, is_keyframe: bool
    ) -> DetectedFrame:
        objects = select_objects(proposals, self.models.detector, self.nouns)
        mean_embedding = F.normalize(proposals.embedding.mean(0), dim=0)
        return DetectedFrame(change, picture, objects, proposals, mean_embedding, is_keyframe)
