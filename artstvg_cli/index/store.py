"""A video's windows: from the cache as far as it has them, and then decoded and encoded."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import torch
from safetensors.torch import load, save
from torch import Tensor

from artstvg_cli.index import memo
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.encoder import Encoder, OnFrame
from artstvg_cli.index.mending.mender import Mender
from artstvg_cli.index.probing import cached_checksum
from artstvg_cli.index.tracker import Tracker
from artstvg_cli.index.visit_table import VisitRows, VisitTableBuilder
from artstvg_cli.index.window import ResumeState, Window
from artstvg_cli.models.adapter import load_image_towers
from artstvg_cli.models.confidence import logit_range
from artstvg_cli.models.protocols import Encoders
from artstvg_cli.runtime.cache import Cache, Entry, KeyValueStore
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.video import Coverage, FileFootage, Footage, Frames

# Raise this whenever the encoder's output changes, as when one of this package's constants does.
_VERSION = 17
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
    models: Encoders
    tracker: Tracker
    nouns: Tensor  # [nouns, D] the detector's embeddings of the everyday ones
    runtime: Runtime
    cache: Cache | None
    is_live: bool = False  # see `Encoder`

    def read(
        self, footage: Footage, on_frame: OnFrame = lambda frame, is_idle: None, keep: bool = False
    ) -> WindowReader:
        """`on_frame` is called only for frames that have to be decoded.

        With `keep`, the windows stay in the cache whatever its limit is.
        """
        if self.cache and isinstance(footage, FileFootage):
            entry = self.entry(footage)
            if keep:
                self.cache.keep(footage.info.path, entry)
            return WindowReader(self._read_through(entry, footage, on_frame, keep))
        return WindowReader(self._read_uncached(footage, on_frame))

    def is_cached(self, footage: FileFootage) -> bool:
        chunks = self.entry(footage).read() if self.cache else iter(())
        return any("end_s" in load(chunk) for chunk in chunks)

    def visit_rows(self, footage: Footage, take: Callable[[VisitRows], None]) -> Coverage | None:
        """Hand over a video's rows of the table of visits. None unless all of it is indexed.

        Rows that the table lacks are made again from the video's entry, so some may come twice.
        """
        if not (self.cache and isinstance(footage, FileFootage)):
            return None
        for may_rebuild in True, False:
            for part in map(load, self.cache.visits.get(self.entry(footage).name)):
                if "end_s" in part:
                    return _coverage(part)
                take(VisitRows(**part))
            if not (may_rebuild and self._fill_table(footage)):
                break
        return None

    def mender(self, footage: Footage, is_live: bool = False) -> Mender:
        """Make the mender for a recording that begins with this footage. Its size must be known."""
        aspect = footage.size_px[0] / footage.size_px[1]
        return Mender(aspect, is_live, self.memo_store(footage, is_live))

    def memo_store(self, footage: Footage, is_live: bool = False) -> KeyValueStore | None:
        """Return the store for that recording's visits, if they will be needed again."""
        if self.cache and isinstance(footage, FileFootage) and not is_live:
            return self.cache.store(f"visits {memo.VERSION}", cached_checksum(self.cache, footage))
        return None

    def entry(self, footage: FileFootage) -> Entry:
        assert self.cache
        return self.cache.entry(self.key(footage), footage.sha256)

    def key(self, footage: FileFootage) -> str:
        """Return a text that names all that a file's windows depend on."""

        span_s = [float(time_s) for time_s in footage.span_s]
        part = footage.info.track, span_s, footage.sampling(self.config.fps)
        return f"{_VERSION} {cached_checksum(self.cache, footage)} {part} {self._settings}"

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(
            self.config, self.models, self.tracker, self.nouns, self.runtime, self.is_live
        )

    @cached_property
    def _settings(self) -> str:
        """The device and the precision are left out, so that any machine can use any index."""
        nouns = hashlib.sha256(self.nouns.numpy().tobytes()).hexdigest()
        names = [part.name for part in (*self.models, self.tracker)]
        return str((self.config, names, logit_range(self.models.detector), nouns))

    def _fill_table(self, footage: FileFootage) -> bool:
        """Copy a video's visits from its entry to the table. Returns whether it is indexed."""

        def parts(entry: Entry) -> Iterator[bytes]:
            builder, mender = VisitTableBuilder(), self.mender(footage)
            for chunk in map(load, entry.read()):
                mended = [x for w in _windows_in(chunk) for x in mender.add(w.on_clock(0))]
                mended += mender.finish() if "end_s" in chunk else ()
                full = [part for window in mended for part in builder.add(window)]
                last = builder.finish() if "end_s" in chunk else []
                yield from (save(part._asdict()) for part in full + last)
                if "end_s" in chunk:
                    yield save({name: chunk[name] for name in ("end_s", "warnings")})

        if not (self.cache and self.is_cached(footage)):
            return False
        entry = self.entry(footage)
        self.cache.visits.put(entry.name, parts(entry))
        return True

    def _read_uncached(self, footage: Footage, on_frame: OnFrame) -> _Windows:
        if not isinstance(footage, FileFootage):  # a file is decoded while the models load
            load_image_towers(self.models)
        frames = footage.frames(self.config.fps, self._side_px)
        with closing(self._encode(footage, frames, None, on_frame)) as encoded:
            yield from (window for window, _ in encoded)
        return footage.coverage

    def _read_through(
        self, entry: Entry, footage: FileFootage, on_frame: OnFrame, keep: bool
    ) -> _Windows:
        """Each chunk of the entry holds some windows, and a resume state or the video's end."""
        resume, latest_s = None, -1.0
        for chunk in map(load, entry.read()):
            for window in _windows_in(chunk):
                latest_s = float(window.time_s[-1])
                yield window
            if "end_s" in chunk:
                return _coverage(chunk)
            if footage.stop.is_set():
                return footage.stopped_at(latest_s, self.config.fps)
            resume = under("resume.", chunk)

        unsaved: list[Window] = []

        def save_chunk(chunk: dict[str, Tensor]) -> None:
            # Nothing after damage is kept, since its cause may pass, as an unplugged drive does.
            is_sound = footage.coverage.damage is None and not footage.coverage.is_cut_short
            # Nor is anything once the file has grown, as its checksum no longer stands for it.
            if is_sound and footage.info.require_same_footage():
                for number, window in enumerate(unsaved):
                    chunk |= prefixed(f"{number}.", window.state_dict())
                entry.append(save(chunk | {"windows": torch.tensor(len(unsaved))}), keep)
            unsaved.clear()

        frames = footage.frames(self.config.fps, self._side_px, after_s=latest_s)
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
        self._fill_table(footage)
        return footage.coverage

    def _encode(
        self, footage: Footage, frames: Frames, resume: ResumeState | None, on_frame: OnFrame
    ) -> Generator[tuple[Window, ResumeState | None], None, None]:
        with closing(frames):
            sampled_fps = footage.sampling(self.config.fps)
            yield from self.encoder.windows(frames, sampled_fps, resume, on_frame)

    def _side_px(self, size_px: tuple[int, int]) -> int:
        return min(max(size_px), self.config.max_side_px)


def _windows_in(chunk: dict[str, Tensor]) -> Iterator[Window]:
    return (
        Window.from_state_dict(under(f"{number}.", chunk))
        for number in range(int(chunk["windows"]))
    )


def _coverage(chunk: dict[str, Tensor]) -> Coverage:
    warnings = json.loads(chunk["warnings"].numpy().tobytes())
    return Coverage(float(chunk["end_s"]), warnings=tuple(warnings))
