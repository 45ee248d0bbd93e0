"""The query-free half of the `open` encoder: frames in, windows of described tracks out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.model.backbones.crops import AppearanceModel, MotionModel
from artstvg_cli.model.backbones.detector import Detector, Patches
from artstvg_cli.model.backbones.pictures import Picture
from artstvg_cli.model.batches import Batches, padded
from artstvg_cli.model.config import EncoderConfig
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders import change
from artstvg_cli.model.encoders.looks import Looks
from artstvg_cli.model.encoders.reuse import PatchReuse
from artstvg_cli.model.encoders.text import References
from artstvg_cli.model.encoders.tracker import Tracks, find_candidates
from artstvg_cli.model.encoders.window import Bookmark, Window, pack
from artstvg_cli.model.storage import prefixed, under

TimedPicture = tuple[float, Picture]
BOOKMARK_FRAMES = 64  # at least this far apart: the next frame has to be run whole


class _Detected(NamedTuple):
    time_s: float
    rgb: Picture
    patches: Patches
    is_whole: bool  # it depends on no earlier frame


class VisualEncoder:
    """The three image backbones, for any number of streams."""

    def __init__(self, config: EncoderConfig, references: References, runtime: Runtime) -> None:
        self.config, self.references = config, references
        self.detector = Detector(config, runtime)
        self.appearance = AppearanceModel(config, runtime)
        self.motion = MotionModel(config, runtime)
        # A GPU gains more from full batches than from fewer patches.
        is_cpu = runtime.device.type == "cpu"
        self._reuses_patches = config.reuse and is_cpu
        self._batches = Batches(1 if is_cpu else config.window_frames)

    @torch.inference_mode()
    def windows(
        self, frames: Iterable[TimedPicture], resume: Bookmark | None = None
    ) -> Iterator[tuple[Window, Bookmark | None]]:
        """A window comes out when it is full, or at a cut.

        Now and then it has a bookmark. Given that and the frames after the window, another call
        yields exactly what the rest of this one would.
        """
        stream, reuse = _Stream(self, resume), PatchReuse(self.detector, self.references)
        detected: Iterator[_Detected]
        if self._reuses_patches:
            detected = (_Detected(time_s, rgb, *reuse(rgb)) for time_s, rgb in frames)
        else:
            detected = self._in_batches(iter(frames))
        for now in detected:
            small = change.thumbnail(now.rgb)
            gist = F.normalize(now.patches.embedding.mean(0), dim=0)
            after_cut = stream.is_cut(small, gist)
            if stream.rows and after_cut:
                yield stream.window(), stream.bookmark() if now.is_whole else None
            stream.add(now, small, gist, after_cut)
            if len(stream.rows) == self.config.window_frames:
                window, bookmark = stream.window(), stream.bookmark()
                if bookmark:
                    reuse.forget()
                yield window, bookmark
        if stream.rows:
            yield stream.window(), None

    def _in_batches(self, frames: Iterator[TimedPicture]) -> Iterator[_Detected]:
        def detect(fitted: Sequence[Picture]) -> list[Patches]:
            return self.detector(padded(fitted, self._batches.size))[: len(fitted)]

        while batch := list(islice(frames, self._batches.size)):
            found = self._batches.run(detect, [self.detector.fit(rgb) for _, rgb in batch])
            for (time_s, rgb), patches in zip(batch, found, strict=True):
                yield _Detected(time_s, rgb, patches, True)


class _Stream:
    """The window being filled, and what earlier ones left."""

    def __init__(self, encoder: VisualEncoder, resume: Bookmark | None) -> None:
        config, nouns = encoder.config, encoder.references.nouns
        self.config, self.references = config, encoder.references
        self.looks = {
            name: Looks(model, count, text.shape[1], config.reuse)
            for name, model, count, text in (
                ("appearance", encoder.appearance, config.appearance_crops, nouns.appearance),
                ("motion", encoder.motion, config.motion_clips, nouns.motion),
            )
        }
        self.pictures: list[Picture] = []
        self.rows: list[dict[str, Tensor]] = []  # of a Window
        self.unmarked_frames = 0
        self.tracks: Tracks | None = None
        if resume:
            self.tracks = Tracks.restored(under("tracks.", resume))
            self.small, self.gist = resume["small"].numpy(), resume["gist"]
            for name, looks in self.looks.items():
                looks.restore(under(f"{name}.", resume))

    def is_cut(self, small: change.Thumbnail, gist: Tensor) -> bool:
        """`gist` [D] is the mean of the frame's patch embeddings."""
        return bool(self.tracks) and change.is_cut(self.small, small, float(self.gist @ gist))

    def add(self, now: _Detected, small: change.Thumbnail, gist: Tensor, after_cut: bool) -> None:
        found = find_candidates(now.patches, now.rgb, self.references, self.config.hypotheses)
        earlier = self.small if self.tracks and not after_cut else small
        self.tracks = tracks = self.tracks or Tracks.empty(self.config.hypotheses, found)
        expected = tracks.latest.box + tracks.velocity.repeat(1, 2)
        tracks.update(found, after_cut, aspect=now.rgb.shape[1] / now.rgb.shape[0])
        row = _snapshot(tracks, expected)
        row["time_s"] = torch.tensor(now.time_s, dtype=torch.float64)
        row["after_cut"] = torch.tensor(after_cut)
        row["change"] = change.change_in_boxes(earlier, small, row["box"])
        self.rows.append(row)
        self.pictures.append(now.rgb)
        self.small, self.gist = small, gist
        self.unmarked_frames += 1

    def window(self) -> Window:
        tracked = {name: torch.stack([row[name] for row in self.rows]) for name in self.rows[0]}
        for name, looks in self.looks.items():
            tracked[name], tracked[f"{name}_row"] = looks.take(tracked, self.pictures)
        self.rows, self.pictures = [], []
        return Window(**tracked)

    def bookmark(self) -> Bookmark | None:
        """Between windows, if one is due."""
        if not self.tracks or self.unmarked_frames < BOOKMARK_FRAMES:
            return None
        self.unmarked_frames = 0
        saved = prefixed("tracks.", self.tracks.saved())
        for name, looks in self.looks.items():
            saved |= prefixed(f"{name}.", looks.saved())
        saved |= {"small": torch.tensor(self.small), "gist": self.gist}
        return {name: x.clone() for name, x in saved.items()}


def _snapshot(tracks: Tracks, expected_box: Tensor) -> dict[str, Tensor]:
    seen = (tracks.ids >= 0) & (tracks.lost_frames == 0)
    is_new = seen & (tracks.seen_frames == 1)
    row = tracks.latest._asdict() | {
        "track": tracks.ids,
        "seen": seen,
        "is_new": is_new,
        "previous_box": torch.where(is_new[:, None], tracks.latest.box, expected_box),
        "velocity": tracks.velocity,
        "link_cost": tracks.link_cost,
        "embedding": pack(tracks.latest.embedding),
    }
    return {name: value.clone() for name, value in row.items()}
