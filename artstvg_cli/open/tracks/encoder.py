"""Frames in, windows of described tracks out: skip what is idle, detect, link, and look closely."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

import torch
import torch.nn.functional as F

from artstvg_cli.errors import NotANumberError
from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.crops import AppearanceModel, MotionModel
from artstvg_cli.open.backbones.detector import Detector, Patches
from artstvg_cli.open.backbones.proposals import Nouns, find_things
from artstvg_cli.open.backbones.reuse import PatchReuse
from artstvg_cli.open.tracks.colours import colour_shares
from artstvg_cli.open.tracks.config import TracksConfig
from artstvg_cli.open.tracks.glimpse import Glimpse, Trace, glimpses
from artstvg_cli.open.tracks.idle import Gate
from artstvg_cli.open.tracks.stream import Detected, Stream
from artstvg_cli.open.tracks.window import Bookmark, Window
from artstvg_cli.pace import Pace
from artstvg_cli.runtime.batches import Batches, padded
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.overlap import overlapped
from artstvg_cli.video import Frame

OnFrame = Callable[[Frame, bool], None]  # told each sample, and whether it is idle
_Windows = Iterator[tuple[Window, Bookmark | None]]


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
        # A GPU gains more from full batches than from fewer patches, and leaves the cores free.
        is_cpu = runtime.device.type == "cpu"
        self._reuses_patches = config.reuse and is_cpu
        self.batches = Batches(1 if is_cpu else config.window_frames)
        # MPS cannot be shared between threads.
        self.frames_ahead = 0 if runtime.gpu is None else config.window_frames

    @torch.inference_mode()
    def windows(
        self,
        frames: Iterable[Frame],
        sampled_fps: float,
        resume: Bookmark | None = None,
        on_frame: OnFrame = lambda frame, is_idle: None,
    ) -> _Windows:
        """A window comes out when it is full, and at a cut, a pause or an idle stretch.

        Now and then it has a bookmark. Given that and the frames after the window, another call
        yields exactly what the rest of this one would.
        """
        c, pace = self.tracking, Pace(self.tracking.pace, self.config.fps, sampled_fps)
        stream = Stream(self.config, c, pace, self.appearance, self.motion, resume)
        reuse = PatchReuse(self.detector, self.nouns, c.reuse)

        def told() -> Iterator[Glimpse]:
            last = Trace.restored(resume) if resume else None
            gate = Gate(c.idle, pace) if c.idle else None
            for glimpse in glimpses(frames, last, c.change, c.camera, gate):
                on_frame(glimpse.frame, glimpse.is_idle())
                yield glimpse

        def marked(window: Window) -> tuple[Window, Bookmark | None]:
            if bookmark := stream.bookmark():
                reuse.forget()
            return window, bookmark

        for is_idle, stretch in groupby(told(), Glimpse.is_idle):
            if is_idle:
                if stream.rows:
                    yield marked(stream.window())
                yield from map(marked, stream.hold(stretch))
                continue
            for now in self._detected(stretch, reuse):
                after_cut = stream.is_cut(now)
                if stream.rows and after_cut:
                    yield stream.window(), stream.bookmark() if now.is_whole else None
                stream.add(now, after_cut)
                if stream.is_full:
                    yield marked(stream.window())
        if stream.rows:
            yield stream.window(), None

    def _detected(self, stretch: Iterator[Glimpse], reuse: PatchReuse) -> Iterator[Detected]:
        """With CUDA, the camera is followed and the next batch detected during this one's turn."""
        c, ahead = self.tracking, self.frames_ahead

        def follow(glimpse: Glimpse) -> Glimpse:
            return glimpse.with_camera(c.change, c.camera)

        def detect(batch: list[Glimpse]) -> list[Detected]:
            if self._reuses_patches:
                return [self._described(one, *reuse(one.frame.rgb)) for one in batch]
            found = self.batches.run(self._patches, batch)
            return [self._described(*pair, True) for pair in zip(batch, found, strict=True)]

        followed = overlapped(follow, stretch, ahead // 2, os.cpu_count() or 1)
        batches = iter(lambda: list(islice(followed, self.batches.size)), [])
        return chain.from_iterable(overlapped(detect, batches, bool(ahead)))

    def _patches(self, batch: Sequence[Glimpse]) -> list[Patches]:
        pictures = padded([one.frame.rgb for one in batch], self.batches.size)
        return self.detector(self.detector.fit_all(pictures))[: len(batch)]

    def _described(self, glimpse: Glimpse, patches: Patches, is_whole: bool) -> Detected:
        if not all(x.sum().isfinite() for x in patches):
            raise NotANumberError(self.config.detector.repo)
        things = find_things(patches, self.nouns, self.config.hypotheses, self.tracking.proposals)
        colours = colour_shares(glimpse.frame.rgb, things.box, self.tracking.colours)
        gist = F.normalize(patches.embedding.mean(0), dim=0)
        return Detected(glimpse, things, colours, gist, is_whole)
