"""A video's windows: from the cache if they are there, else decoded and encoded."""

import hashlib
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from artstvg_cli.cache import Entry
from artstvg_cli.model.config import EncoderConfig
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders.text import References
from artstvg_cli.model.encoders.visual import VisualEncoder
from artstvg_cli.model.encoders.window import Window
from artstvg_cli.video import WHOLE, FrameReader, VideoInfo


@dataclass
class Coverage:
    """How much of a video was read; filled in when its last window has come out."""

    end_s: float = 0.0
    damage: str | None = None


class FeatureSource:
    def __init__(
        self, config: EncoderConfig, references: References, runtime: Runtime, use_cache: bool
    ) -> None:
        self.config, self.references, self.runtime = config, references, runtime
        self.use_cache = use_cache

    @cached_property
    def _encoder(self) -> VisualEncoder:
        """Loaded on first need, which with a warm cache is never."""
        return VisualEncoder(self.config, self.references, self.runtime)

    def windows(self, info: VideoInfo, coverage: Coverage) -> Generator[Window, None, None]:
        if not self.use_cache:
            yield from self._encode(info, coverage)
            return
        nouns = self.references.nouns.detector.numpy(), self.references.is_mover.numpy()
        nouns_hash = hashlib.sha256(b"".join(array.tobytes() for array in nouns)).hexdigest()
        part = "" if info.span_s == WHOLE else f" {info.span_s}"
        entry = Entry(info.path, f"{self.config} {self.runtime.dtype} {nouns_hash}{part}")
        if summary := entry.summary():
            yield from entry.windows()
            coverage.end_s = summary["end_s"]
            return
        try:
            with closing(self._encode(info, coverage)) as windows:
                for window in windows:
                    entry.append(window)
                    yield window
            if coverage.damage is None:  # the cause may pass, like a drive that was unplugged
                entry.commit({"end_s": coverage.end_s})
        finally:
            entry.discard()

    def _encode(self, info: VideoInfo, coverage: Coverage) -> Generator[Window, None, None]:
        encoder = self._encoder
        reader = FrameReader(info, self.config.fps, self.config.max_side_px)
        with closing(reader.frames()) as frames:
            yield from encoder.windows((frame.time_s, frame.rgb) for frame in frames)
        reader.require_frames()
        coverage.end_s, coverage.damage = reader.end_s, reader.damage
