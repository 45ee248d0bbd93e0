"""A video's windows: from the cache as far as it has them, and then decoded and encoded."""

import hashlib
from collections.abc import Generator
from contextlib import closing
from functools import cached_property

import torch
from safetensors.torch import load, save

from artstvg_cli.cache import Entry
from artstvg_cli.model.config import EncoderConfig
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders.text import References
from artstvg_cli.model.encoders.visual import VisualEncoder
from artstvg_cli.model.encoders.window import Bookmark, Window
from artstvg_cli.model.storage import prefixed, under
from artstvg_cli.video import FileFootage, Footage

_VERSION = 2  # raise it whenever the encoder's output changes for the same settings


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

    def windows(self, footage: Footage) -> Generator[Window, None, None]:
        if self.use_cache and isinstance(footage, FileFootage):
            yield from self._through_cache(footage)
            return
        with closing(self._encode(footage, None)) as encoded:
            yield from (window for window, _ in encoded)

    def is_cached(self, footage: FileFootage) -> bool:
        return any("end_s" in load(chunk) for chunk in self._entry(footage).read())

    def _through_cache(self, footage: FileFootage) -> Generator[Window, None, None]:
        """A chunk holds some windows, and then either a bookmark or the video's end."""
        entry, resume = self._entry(footage), None
        for chunk in map(load, entry.read()):
            for number in range(int(chunk["windows"])):
                window = Window(**under(f"{number}.", chunk))
                footage.latest_s = float(window.time_s[-1])
                yield window
            if "end_s" in chunk:
                footage.end_s = float(chunk["end_s"])
                return
            if footage.stop.is_set():
                footage.cut_short(self.config.fps)
                return
            resume = under("bookmark.", chunk)

        unsaved: list[Window] = []

        def store(ending: dict[str, torch.Tensor]) -> None:
            # Nothing is kept from damage on: its cause may pass, like an unplugged drive.
            if footage.damage is None and not footage.is_cut_short:
                for number, window in enumerate(unsaved):
                    ending |= prefixed(f"{number}.", window._asdict())
                entry.append(save(ending | {"windows": torch.tensor(len(unsaved))}))
            unsaved.clear()

        with closing(self._encode(footage, resume)) as encoded:
            for window, bookmark in encoded:
                unsaved.append(window)
                if bookmark:
                    store(prefixed("bookmark.", bookmark))
                yield window
        store({"end_s": torch.tensor(footage.end_s, dtype=torch.float64)})

    def _entry(self, footage: FileFootage) -> Entry:
        nouns = self.references.nouns.detector.numpy(), self.references.is_mover.numpy()
        nouns_hash = hashlib.sha256(b"".join(array.tobytes() for array in nouns)).hexdigest()
        runtime = self.runtime.device.type, self.runtime.dtype, self.runtime.int8
        span_s = [float(time_s) for time_s in footage.span_s]
        return Entry(f"{_VERSION} {footage.sha256} {span_s} {self.config} {runtime} {nouns_hash}")

    def _encode(
        self, footage: Footage, resume: Bookmark | None
    ) -> Generator[tuple[Window, Bookmark | None], None, None]:
        def side_for(size_px: tuple[int, int]) -> int:
            return min(max(size_px), self.config.max_side_px)

        encoder, on_cuda = self._encoder, self.runtime.device.type == "cuda"
        with closing(footage.frames(self.config.fps, side_for, on_cuda)) as frames:
            yield from encoder.windows(((frame.time_s, frame.rgb) for frame in frames), resume)
