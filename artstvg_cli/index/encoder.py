"""Frames in, windows out: skip idle time, detect objects, track them, and embed their crops."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

import torch
import torch.nn.functional as F

from artstvg_cli.core.pace import Pace
from artstvg_cli.errors import NotANumberError
from artstvg_cli.index.colours import colour_shares
from artstvg_cli.index.config import EncoderConfig, TrackingConfig
from artstvg_cli.index.detections import Nouns, noun_logits, select_objects
from artstvg_cli.index.frame_change import FrameChange, FrameSummary, frame_changes
from artstvg_cli.index.window import ResumeState, Window
from artstvg_cli.index.window_builder import DetectedFrame, WindowBuilder
from artstvg_cli.models.adapter import load_image_towers
from artstvg_cli.models.protocols import (
    Encoders,
    IncrementalDetection,
    Proposals,
    SupportsIncremental,
)
from artstvg_cli.runtime.batches import AdaptiveBatcher, padded
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.prefetch import prefetched
from artstvg_cli.video import Frame

OnFrame = Callable[[Frame, bool], None]  # called with each sample, and whether it is idle


class Encoder:
    """It can encode any number of videos, each with its own call of `windows`."""

    def __init__(
        self,
        config: EncoderConfig,
        tracking: TrackingConfig,
        models: Encoders,
        nouns: Nouns,
        runtime: Runtime,
    ) -> None:
        self.config, self.tracking, self.models, self.nouns = config, tracking, models, nouns
        is_cpu = runtime.device.type == "cpu"
        # A GPU gains more from full batches than from running fewer patches.
        self._is_incremental = config.reuse and is_cpu
        self.batcher = AdaptiveBatcher(1 if is_cpu else config.window_frames)
        # Only CUDA works ahead on threads: MPS cannot be shared between them.
        self.frames_ahead = 0 if runtime.gpu is None else config.window_frames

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
        load_image_towers(self.models)
        pace = Pace(self.config.fps, sampled_fps)
        builder = WindowBuilder(self.config, self.tracking, self.models, pace, resume)
        incremental = self._incremental_detection()

        def changes() -> Iterator[FrameChange]:
            last = FrameSummary.from_state_dict(resume) if resume else None
            for change in frame_changes(frames, last, self.tracking, pace):
                on_frame(change.frame, change.is_idle())
                yield change

        def with_state(window: Window) -> tuple[Window, ResumeState | None]:
            state = builder.resume_state()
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
                    yield window, builder.resume_state() if detected.is_keyframe else None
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

    def _detect(
        self, stretch: Iterator[FrameChange], incremental: IncrementalDetection | None
    ) -> Iterator[DetectedFrame]:
        """With CUDA, the next batch is prepared and detected while this one is being tracked."""

        def detect(batch: list[FrameChange]) -> list[DetectedFrame]:
            if incremental:
                return [self._describe(one, *incremental(one.frame.rgb)) for one in batch]
            found = self.batcher.run(self._propose, batch)
            return [self._describe(*pair, True) for pair in zip(batch, found, strict=True)]

        ahead, threads = self.frames_ahead, os.cpu_count() or 1
        changes = prefetched(FrameChange.with_camera, stretch, ahead // 2, threads)
        batches = iter(lambda: list(islice(changes, self.batcher.size)), [])
        return chain.from_iterable(prefetched(detect, batches, 1 if ahead else 0))

    def _propose(self, batch: Sequence[FrameChange]) -> list[Proposals]:
        pictures = padded([change.frame.rgb for change in batch], self.batcher.size)
        return self.models.detector.detect(pictures)[: len(batch)]

    def _describe(
        self, change: FrameChange, proposals: Proposals, is_keyframe: bool
    ) -> DetectedFrame:
        detector = self.models.detector
        if not all(x.sum().isfinite() for x in proposals):
            raise NotANumberError(detector.name)
        objects = select_objects(proposals, detector, self.nouns, self.config.hypotheses)
        colours = colour_shares(change.frame.rgb, objects.box)
        mean_embedding = F.normalize(proposals.embedding.mean(0), dim=0)
        return DetectedFrame(change, objects, colours, mean_embedding, is_keyframe)
