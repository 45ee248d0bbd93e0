"""One pass's tracks: the window being filled, and what earlier ones left."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.crops import CropModel
from artstvg_cli.open.backbones.pictures import Picture
from artstvg_cli.open.backbones.proposals import Things
from artstvg_cli.open.tracks.change import change_in_boxes, is_cut
from artstvg_cli.open.tracks.config import TracksConfig
from artstvg_cli.open.tracks.glimpse import Glimpse
from artstvg_cli.open.tracks.looks import Looks
from artstvg_cli.open.tracks.tracker import Tracker, Tracks, as_indices
from artstvg_cli.open.tracks.window import Bookmark, Window, pack
from artstvg_cli.pace import Pace
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.sampled import frames_in


class Detected(NamedTuple):
    glimpse: Glimpse
    things: Things
    colours: Tensor  # [N, 2, colours]
    gist: Tensor  # [D] the mean of the frame's patch embeddings
    is_whole: bool  # it depends on no earlier frame


class _Detections(NamedTuple):
    box: Tensor
    score: Tensor
    embedding: Tensor
    colours: Tensor


class Stream:
    def __init__(
        self,
        config: EncoderConfig,
        tracking: TracksConfig,
        pace: Pace,
        appearance: CropModel,
        motion: CropModel,
        resume: Bookmark | None,
    ) -> None:
        self.config, self.tracking, self.pace = config, tracking, pace
        self.tracker = Tracker(tracking.tracker, config.fps)
        self.time_s = self.gap_s = 0.0  # of the latest frame, and since the one before it
        self.looks = {
            "appearance": Looks(appearance, config.appearance_crops, config, tracking.looks),
            "motion": Looks(motion, config.motion_clips, config, tracking.looks),
        }
        self.pictures: list[Picture] = []
        self.rows: list[dict[str, Tensor]] = []  # of a Window
        self.unmarked_frames = 0
        self.tracks: Tracks | None = None
        if resume:
            self.tracks = Tracks(**under("tracks.", resume))
            self.latest = under("latest.", resume)  # each slot's thing, as last seen
            self.gist = resume["gist"]
            self.time_s, self.gap_s = resume["times_s"].tolist()
            for name, looks in self.looks.items():
                looks.restore(under(f"{name}.", resume))

    @property
    def is_full(self) -> bool:
        return sum(int(row["steps"]) for row in self.rows) >= self.config.window_frames

    def is_cut(self, now: Detected) -> bool:
        if not self.tracks:
            return False
        frame, before, trace, camera = now.glimpse
        likeness = float(self.gist @ now.gist) if camera is None else 1.0
        return self.pace.is_pause(frame.time_s - self.time_s, self.gap_s) or is_cut(
            before.small, trace.small, likeness, frame.jolt, self.tracking.change
        )

    def add(self, now: Detected, after_cut: bool) -> None:
        (frame, before, trace, camera), things = now.glimpse, now.things
        self.time_s, self.gap_s = frame.time_s, frame.time_s - self.time_s if self.tracks else 0.0
        steps, slots = 1 if after_cut else self.pace.steps(self.gap_s), self.config.hypotheses
        found = _Detections(things.box, things.objectness, things.embedding, now.colours)
        described = things._asdict() | {"colours": now.colours}
        if not self.tracks:
            self.tracks = Tracks.empty(slots, found)
            self.latest = {name: x.new_zeros(slots, *x.shape[1:]) for name, x in described.items()}
        expected = self.tracks.box + steps * self.tracks.velocity.repeat(1, 2)
        aspect = frame.rgb.shape[1] / frame.rgb.shape[0]
        links = self.tracker.update(self.tracks, found, after_cut, aspect, steps, camera)
        taken, rows = as_indices(links)
        for name, values in described.items():
            self.latest[name][taken] = values[rows]
        row = self._row(self.tracks, expected, after_cut)
        earlier = (trace if after_cut else before).small
        row["change"] = change_in_boxes(earlier, trace.small, row["box"], self.tracking.change)
        self.rows.append(row | {"steps": torch.tensor(steps)})
        self.pictures.append(frame.rgb)
        # Only now, since a bookmark at a cut is of the frames before this one.
        self.trace, self.gist = trace, now.gist
        self.unmarked_frames += 1

    def window(self) -> Window:
        tracked = {name: torch.stack([row[name] for row in self.rows]) for name in self.rows[0]}
        for looks in self.looks.values():
            looks.take(tracked, self.pictures)
        self.rows, self.pictures = [], []
        del tracked["steps"]
        return self._window(tracked, is_idle=False)

    def hold(self, idle: Iterable[Glimpse]) -> Iterator[Window]:
        """An idle stretch is one frame at its end, in which all is as it was. No model runs."""
        assert self.tracking.idle
        last, last_s = None, self.time_s
        for glimpse in idle:
            last, self.gap_s, last_s = glimpse, glimpse.frame.time_s - last_s, glimpse.frame.time_s
            self.unmarked_frames += 1
            if last_s - self.time_s >= self.tracking.idle.max_stretch_s:
                yield self._held(last)
        if last and last_s > self.time_s:
            yield self._held(last)

    def bookmark(self) -> Bookmark | None:
        """Between windows, if one is due."""
        due_frames = frames_in(self.tracking.bookmark_s, self.config.fps)
        if not self.tracks or self.unmarked_frames < due_frames:
            return None
        self.unmarked_frames = 0
        saved = prefixed("tracks.", self.tracks._asdict()) | prefixed("latest.", self.latest)
        for name, looks in self.looks.items():
            saved |= prefixed(f"{name}.", looks.saved())
        saved |= self.trace.saved() | {"gist": self.gist}
        saved["times_s"] = torch.tensor([self.time_s, self.gap_s], dtype=torch.float64)
        return {name: x.clone() for name, x in saved.items()}

    def _held(self, glimpse: Glimpse) -> Window:
        tracks = self.tracks
        assert tracks  # the first frame is never idle
        self.time_s, self.trace = glimpse.frame.time_s, glimpse.trace
        row = self._row(tracks, tracks.box, after_cut=False)
        # What the detector happened to miss in its last frame cannot have left since.
        max_lost = frames_in(self.tracking.tracker.max_lost_s, self.config.fps)
        row["seen"] = (tracks.ids >= 0) & (tracks.lost_frames < max_lost)
        row["is_new"], row["change"] = row["is_new"] & False, torch.zeros(len(tracks.ids))
        return self._window({name: x[None] for name, x in row.items()}, is_idle=True)

    def _row(self, tracks: Tracks, expected_box: Tensor, after_cut: bool) -> dict[str, Tensor]:
        seen = (tracks.ids >= 0) & (tracks.lost_frames == 0)
        is_new = seen & (tracks.seen_frames == 1)
        row = self.latest | {
            "time_s": torch.tensor(self.time_s, dtype=torch.float64),
            "after_cut": torch.tensor(after_cut),
            "track": tracks.ids,
            "seen": seen,
            "is_new": is_new,
            "previous_box": torch.where(is_new[:, None], tracks.box, expected_box),
            "velocity": tracks.velocity,
            "link_cost": tracks.link_cost,
            "embedding": pack(self.latest["embedding"]),
        }
        return {name: value.clone() for name, value in row.items()}

    def _window(self, tracked: dict[str, Tensor], is_idle: bool) -> Window:
        for name, looks in self.looks.items():
            tracked[name], tracked[f"{name}_row"] = looks.of(tracked["track"])
        return Window(**tracked, is_idle=torch.tensor(is_idle))
