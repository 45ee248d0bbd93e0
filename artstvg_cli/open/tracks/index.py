"""A video's windows: from the cache as far as it has them, and then decoded and encoded."""

import hashlib
import json
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import torch
from safetensors.torch import load, save

from artstvg_cli.files import settled_state
from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.crops import AppearanceModel
from artstvg_cli.open.backbones.detector import Detector
from artstvg_cli.open.backbones.proposals import Nouns
from artstvg_cli.open.tracks.config import TracksConfig
from artstvg_cli.open.tracks.encoder import Encoder, OnFrame
from artstvg_cli.open.tracks.window import Bookmark, Window
from artstvg_cli.runtime.cache import Entry, Shelf
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.video import Extent, FileFootage, Footage, Frames

_VERSION = 7  # raise it whenever the encoder's output changes for the same settings
_Pass = Generator[Window, None, Extent]


class Reading:
    """One pass's windows. After the last, `extent` is what the pass returned."""

    def __init__(self, windows: _Pass) -> None:
        self._windows, self.close = windows, windows.close

    def __iter__(self) -> Iterator[Window]:
        self.extent = yield from self._windows


@dataclass
class Index:
    config: EncoderConfig
    tracking: TracksConfig
    nouns: Nouns
    runtime: Runtime
    use_cache: bool

    def read(self, footage: Footage, on_frame: OnFrame = lambda frame, is_idle: None) -> Reading:
        """`on_frame` hears only of frames that have to be decoded."""
        if self.use_cache and isinstance(footage, FileFootage):
            return Reading(self._through_cache(footage, on_frame))
        return Reading(self._afresh(footage, on_frame))

    def is_cached(self, footage: FileFootage) -> bool:
        return any("end_s" in load(chunk) for chunk in Entry(self.key(footage)).read())

    def key(self, footage: FileFootage) -> str:
        """All that its windows depend on."""
        nouns = hashlib.sha256(b"".join(x.numpy().tobytes() for x in self.nouns)).hexdigest()
        span_s = [float(time_s) for time_s in footage.span_s]
        settings = self.config, self.tracking, self.runtime.arithmetic, nouns
        part = footage.info.track, span_s, footage.sampling(self.config.fps)
        return f"{_VERSION} {_sha256(footage)} {part} {settings}"

    @cached_property
    def appearance(self) -> AppearanceModel:
        """The second look uses it too."""
        return AppearanceModel(self.config, self.runtime)

    @cached_property
    def detector(self) -> Detector:
        """A search by example uses it too."""
        return Detector(self.config, self.runtime)

    @cached_property
    def _encoder(self) -> Encoder:
        """Loaded on first need, which with a warm cache is never."""
        models = self.detector, self.appearance
        return Encoder(self.config, self.tracking, self.nouns, *models, self.runtime)

    def _afresh(self, footage: Footage, on_frame: OnFrame) -> _Pass:
        frames = footage.frames(self.config.fps, self._side_px, self.runtime.gpu)
        with closing(self._encode(footage, frames, None, on_frame)) as encoded:
            yield from (window for window, _ in encoded)
        return footage.extent

    def _through_cache(self, footage: FileFootage, on_frame: OnFrame) -> _Pass:
        """A chunk holds some windows, and then either a bookmark or the video's end."""
        entry, resume, latest_s = Entry(self.key(footage)), None, -1.0
        for chunk in map(load, entry.read()):
            for number in range(int(chunk["windows"])):
                window = Window(**under(f"{number}.", chunk))
                latest_s = float(window.time_s[-1])
                yield window
            if "end_s" in chunk:
                warnings = json.loads(chunk["warnings"].numpy().tobytes())
                return Extent(float(chunk["end_s"]), warnings=tuple(warnings))
            if footage.stop.is_set():
                return footage.stopped_at(latest_s, self.config.fps)
            resume = under("bookmark.", chunk)

        unsaved: list[Window] = []

        def store(ending: dict[str, torch.Tensor]) -> None:
            # Nothing is kept from damage on: its cause may pass, like an unplugged drive.
            if footage.extent.damage is None and not footage.extent.is_cut_short:
                for number, window in enumerate(unsaved):
                    ending |= prefixed(f"{number}.", window._asdict())
                entry.append(save(ending | {"windows": torch.tensor(len(unsaved))}))
            unsaved.clear()

        frames = footage.frames(self.config.fps, self._side_px, self.runtime.gpu, after_s=latest_s)
        with closing(self._encode(footage, frames, resume, on_frame)) as encoded:
            for window, bookmark in encoded:
                unsaved.append(window)
                if bookmark:
                    store(prefixed("bookmark.", bookmark))
                yield window
        end_s = torch.tensor(footage.extent.end_s, dtype=torch.float64)
        warnings = torch.tensor([*json.dumps(footage.extent.warnings).encode()], dtype=torch.uint8)
        store({"end_s": end_s, "warnings": warnings})
        return footage.extent

    def _encode(
        self,
        footage: Footage,
        frames: Frames,
        resume: Bookmark | None,
        on_frame: OnFrame,
    ) -> Generator[tuple[Window, Bookmark | None], None, None]:
        with closing(frames):
            yield from self._encoder.windows(
                frames, footage.sampling(self.config.fps), resume, on_frame
            )

    def _side_px(self, size_px: tuple[int, int]) -> int:
        return min(max(size_px), self.config.max_side_px)


def _sha256(footage: FileFootage) -> str:
    """Kept for as long as the file is untouched, or each query would read the whole archive."""
    shelf, state = Shelf("checksums"), settled_state(*footage.info.files)
    if state and (known := shelf.get(state)):
        footage.sha256 = known.decode()
    elif state:
        shelf.put(state, footage.sha256.encode())
    return footage.sha256
