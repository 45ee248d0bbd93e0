"""A video's windows: from the cache as far as it has them, and then decoded and encoded."""

import hashlib
import json
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import torch
from safetensors.torch import load, save
from torch import Tensor

from artstvg_cli.core.files import settled_state
from artstvg_cli.index.config import EncoderConfig, TrackingConfig
from artstvg_cli.index.detections import Nouns
from artstvg_cli.index.encoder import Encoder, OnFrame
from artstvg_cli.index.window import ResumeState, Window
from artstvg_cli.models.protocols import Encoders
from artstvg_cli.runtime.cache import Cache, Entry
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.video import Coverage, FileFootage, Footage, Frames

# Raise this whenever the encoder's output changes, as when one of this package's constants does.
_VERSION = 8
_Windows = Generator[Window, None, Coverage]


class WindowReader:
    """Iterates once over a video's windows. Afterwards, `coverage` says how much was read."""

    def __init__(self, windows: _Windows) -> None:
        self._windows, self.close = windows, windows.close

    def __iter__(self) -> Iterator[Window]:
        self.coverage = yield from self._windows


@dataclass
class Index:
    config: EncoderConfig
    tracking: TrackingConfig
    models: Encoders
    nouns: Nouns
    runtime: Runtime
    cache: Cache | None

    def read(
        self, footage: Footage, on_frame: OnFrame = lambda frame, is_idle: None
    ) -> WindowReader:
        """`on_frame` is called only for frames that have to be decoded."""
        if self.cache and isinstance(footage, FileFootage):
            entry = self.cache.entry(self.key(footage))
            return WindowReader(self._read_through(entry, footage, on_frame))
        return WindowReader(self._read_uncached(footage, on_frame))

    def is_cached(self, footage: FileFootage) -> bool:
        chunks = self.cache.entry(self.key(footage)).read() if self.cache else iter(())
        return any("end_s" in load(chunk) for chunk in chunks)

    def key(self, footage: FileFootage) -> str:
        """Return a text that names all that a file's windows depend on."""
        nouns = hashlib.sha256(b"".join(x.numpy().tobytes() for x in self.nouns)).hexdigest()
        models = [model.name for model in self.models]
        settings = self.config, self.tracking, models, self.runtime.arithmetic, nouns
        span_s = [float(time_s) for time_s in footage.span_s]
        part = footage.info.track, span_s, footage.sampling(self.config.fps)
        return f"{_VERSION} {self._sha256(footage)} {part} {settings}"

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.config, self.tracking, self.models, self.nouns, self.runtime)

    def _read_uncached(self, footage: Footage, on_frame: OnFrame) -> _Windows:
        frames = footage.frames(self.config.fps, self._side_px, self.runtime.gpu)
        with closing(self._encode(footage, frames, None, on_frame)) as encoded:
            yield from (window for window, _ in encoded)
        return footage.coverage

    def _read_through(self, entry: Entry, footage: FileFootage, on_frame: OnFrame) -> _Windows:
        """Each chunk of the entry holds some windows, and a resume state or the video's end."""
        resume, latest_s = None, -1.0
        for chunk in map(load, entry.read()):
            for number in range(int(chunk["windows"])):
                window = Window(**under(f"{number}.", chunk))
                latest_s = float(window.time_s[-1])
                yield window
            if "end_s" in chunk:
                warnings = json.loads(chunk["warnings"].numpy().tobytes())
                return Coverage(float(chunk["end_s"]), warnings=tuple(warnings))
            if footage.stop.is_set():
                return footage.stopped_at(latest_s, self.config.fps)
            resume = under("resume.", chunk)

        unsaved: list[Window] = []

        def save_chunk(chunk: dict[str, Tensor]) -> None:
            # Nothing after damage is kept, since its cause may pass, as an unplugged drive does.
            if footage.coverage.damage is None and not footage.coverage.is_cut_short:
                for number, window in enumerate(unsaved):
                    chunk |= prefixed(f"{number}.", window._asdict())
                entry.append(save(chunk | {"windows": torch.tensor(len(unsaved))}))
            unsaved.clear()

        frames = footage.frames(self.config.fps, self._side_px, self.runtime.gpu, after_s=latest_s)
        with closing(self._encode(footage, frames, resume, on_frame)) as encoded:
            for window, state in encoded:
                unsaved.append(window)
                if state:
                    save_chunk(prefixed("resume.", state))
                yield window
        end_s = torch.tensor(footage.coverage.end_s, dtype=torch.float64)
        warnings = torch.tensor(
            [*json.dumps(footage.coverage.warnings).encode()], dtype=torch.uint8
        )
        save_chunk({"end_s": end_s, "warnings": warnings})
        return footage.coverage

    def _encode(
        self, footage: Footage, frames: Frames, resume: ResumeState | None, on_frame: OnFrame
    ) -> Generator[tuple[Window, ResumeState | None], None, None]:
        with closing(frames):
            sampled_fps = footage.sampling(self.config.fps)
            yield from self.encoder.windows(frames, sampled_fps, resume, on_frame)

    def _side_px(self, size_px: tuple[int, int]) -> int:
        return min(max(size_px), self.config.max_side_px)

    def _sha256(self, footage: FileFootage) -> str:
        """Cache a file's checksum while it is untouched, or each query would read every file."""
        if self.cache and (state := settled_state(*footage.info.files)):
            checksums = self.cache.store("checksums")
            if known := checksums.get(state):
                footage.sha256 = known.decode()
            else:
                checksums.put(state, footage.sha256.encode())
        return footage.sha256
