"""Tracks one video's detections frame by frame, and gathers them into windows."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.core.pace import Pace, frames_in
from artstvg_cli.index.camera import camera_move, is_still, without_lighting
from artstvg_cli.index.change import changed_pixels, is_cut, share_in_boxes
from artstvg_cli.index.colours import colour_shares
from artstvg_cli.index.config import EncoderConfig, TrackingConfig
from artstvg_cli.index.detections import Detections, Nouns, noun_logits
from artstvg_cli.index.frame_change import FrameChange
from artstvg_cli.index.idle import MAX_IDLE_WINDOW_S
from artstvg_cli.index.palettes import palettes
from artstvg_cli.index.survey import MAX_PROPOSALS, survey
from artstvg_cli.index.track_embeddings import TrackEmbeddings
from artstvg_cli.index.tracker import Observations, Tracker, Tracks
from artstvg_cli.index.window import MOVER_LOGIT, ResumeState, Window, pack
from artstvg_cli.models.protocols import Encoders, Proposals
from artstvg_cli.runtime.storage import prefixed, under

# Resume states are at least this far apart, since the frame after each must be detected whole.
RESUME_EVERY_S = 20.0
_Row = dict[str, NDArray[Any]]  # a `Window`'s fields for one frame


class DetectedFrame(NamedTuple):
    change: FrameChange
    picture: Tensor  # [H, W, 3] the frame's pixels, on the device
    objects: Detections
    proposals: Proposals  # all that the detector saw
    mean_embedding: Tensor  # [D] of all the frame's proposals
    is_keyframe: bool  # whether its detections depend on no earlier frame


class WindowBuilder:
    def __init__(
        self,
        config: EncoderConfig,
        tracking: TrackingConfig,
        models: Encoders,
        nouns: Nouns,
        pace: Pace,
        resume: ResumeState | None,
    ) -> None:
        self.config, self.tracking, self.pace = config, tracking, pace
        self._detector, self._nouns = models.detector, nouns
        self._tracker = Tracker(config.fps, tracking.allow_swerves)
        self._time_s = self._gap_s = 0.0  # of the latest frame, and since the one before it
        self._embeddings = {
            "appearance": TrackEmbeddings(
                models.appearance,
                config.appearance_framing,
                config.appearance_crops,
                config,
                tracking,
            )
        }
        if models.motion:
            self._embeddings["motion"] = TrackEmbeddings(
                models.motion, config.motion_framing, config.motion_clips, config, tracking
            )
        self._frames: list[DetectedFrame] = []  # of the unfinished window
        self._rows: list[_Row] = []
        self._frames_since_resume_state = 0
        self._tracks: Tracks | None = None
        if resume:
            arrays = {name: x.numpy() for name, x in resume.items()}
            self._tracks = Tracks(**under("tracks.", arrays))
            self._latest = under("latest.", arrays)  # each slot's detection, as last seen
            self._mean_embedding = resume["mean_embedding"]
            self._time_s, self._gap_s = resume["times_s"].tolist()
            for name, embeddings in self._embeddings.items():
                embeddings.load_state_dict(under(f"{name}.", resume))

    @property
    def has_frames(self) -> bool:
        return bool(self._rows)

    @property
    def is_full(self) -> bool:
        return sum(int(row["steps"]) for row in self._rows) >= self.config.window_frames

    def is_cut(self, detected: DetectedFrame) -> bool:
        """Whether a cut or a pause lies between the latest frame and this one."""
        if not self._tracks:
            return False
        frame, before, now, camera = detected.change
        similarity = (
            float(self._mean_embedding @ detected.mean_embedding) if camera is None else 1.0
        )
        scene_score = frame.scene_score if self.tracking.find_sudden_cuts else 0.0
        return self.pace.is_pause(frame.time_s - self._time_s, self._gap_s) or is_cut(
            before.thumbnail, now.thumbnail, similarity, scene_score
        )

    def add(self, detected: DetectedFrame, after_cut: bool) -> None:
        (frame, before, now, camera), objects = detected.change, detected.objects
        self._gap_s = frame.time_s - self._time_s if self._tracks else 0.0
        self._time_s = frame.time_s
        steps, slots = 1 if after_cut else self.pace.steps(self._gap_s), self.config.hypotheses
        fields = {name: x.numpy() for name, x in objects._asdict().items()}
        fields["colours"] = colour_shares(frame.rgb, fields["box"])
        fields["palette"] = palettes(frame.rgb, fields["box"])
        found = Observations(*(fields[x] for x in ("box", "objectness", "embedding", "colours")))
        fields["embedding"] = pack(found.embedding)
        if not self._tracks:
            self._tracks = Tracks.empty(slots, found)
            self._latest = {n: np.zeros((slots, *x.shape[1:]), x.dtype) for n, x in fields.items()}
        expected_box = self._tracks.box + steps * np.tile(self._tracks.velocity, 2)
        aspect = frame.rgb.shape[1] / frame.rgb.shape[0]
        movers_before = self._mover_boxes(self._tracks)
        links = self._tracker.update(self._tracks, found, after_cut, aspect, steps, camera)
        for name, values in fields.items():
            self._latest[name][links.slots] = values[links.rows]
        row = self._row(self._tracks, expected_box, after_cut)
        changed = changed_pixels((now if after_cut else before).thumbnail, now.thumbnail)
        if not is_still(changed, np.vstack([movers_before, self._mover_boxes(self._tracks)])):
            if camera is None and now.grey.size:
                camera = camera_move(without_lighting(before.grey), without_lighting(now.grey))
            row["camera"][:] = np.nan if camera is None else camera
        row["change"] = share_in_boxes(changed, row["box"])
        self._rows.append(row | {"steps": np.array(steps)})
        self._frames.append(detected)
        self._summary, self._mean_embedding = now, detected.mean_embedding
        self._frames_since_resume_state += 1

    def finish_window(self) -> Window:
        tracked = _stacked(self._rows)
        for embeddings in self._embeddings.values():
            embeddings.update(tracked, [frame.picture for frame in self._frames])
        tracked |= self._survey()
        self._rows, self._frames = [], []
        del tracked["steps"]
        return self._window(tracked, is_idle=False)

    def idle_windows(self, idle: Iterable[FrameChange]) -> Iterator[Window]:
        """Stand in for an idle stretch with one frame at its end, in which nothing has moved."""
        last, last_s = None, self._time_s
        for last in idle:
            self._gap_s, last_s = last.frame.time_s - last_s, last.frame.time_s
            self._frames_since_resume_state += 1
            if last_s - self._time_s >= MAX_IDLE_WINDOW_S:
                yield self._idle_window(last)
        if last and last_s > self._time_s:
            yield self._idle_window(last)

    def resume_state(self) -> ResumeState | None:
        """Call this between windows. Returns None unless a new state is due."""
        due_frames = frames_in(RESUME_EVERY_S, self.config.fps)
        if not self._tracks or self._frames_since_resume_state < due_frames:
            return None
        self._frames_since_resume_state = 0
        arrays = prefixed("tracks.", self._tracks._asdict()) | prefixed("latest.", self._latest)
        state = {name: torch.from_numpy(x) for name, x in arrays.items()}
        for name, embeddings in self._embeddings.items():
            state |= prefixed(f"{name}.", embeddings.state_dict())
        state |= self._summary.state_dict() | {"mean_embedding": self._mean_embedding}
        state["times_s"] = torch.tensor([self._time_s, self._gap_s], dtype=torch.float64)
        return {name: x.clone() for name, x in state.items()}

    def _mover_boxes(self, tracks: Tracks) -> NDArray[np.float32]:
        is_mover = (tracks.ids >= 0) & (self._latest["mover_score"] > MOVER_LOGIT)
        return np.asarray(self._latest["box"][is_mover])

    def _survey(self) -> dict[str, Tensor]:
        at = len(self._frames) // 2
        proposals, objects = self._frames[at].proposals, self._frames[at].objects
        objectness = noun_logits(proposals, self._detector, self._nouns).amax(1)
        best = objectness.argsort(descending=True, stable=True)[:MAX_PROPOSALS]
        changes = [frame.change for frame in self._frames]
        return survey(changes, at, Proposals(*(x[best] for x in proposals)), objects.box)

    def _idle_window(self, change: FrameChange) -> Window:
        tracks = self._tracks
        assert tracks  # the first frame is never idle
        self._time_s, self._summary = change.frame.time_s, change.now
        row = self._row(tracks, tracks.box, after_cut=False)
        # An object that the detector happened to miss in its last frame cannot have left since.
        row["seen"] = (tracks.ids >= 0) & ~self._tracker.have_ended(tracks)
        row["is_new"], row["change"] = np.zeros_like(row["is_new"]), np.zeros_like(tracks.score)
        return self._window(_stacked([row]), is_idle=True)

    def _row(self, tracks: Tracks, expected_box: NDArray[Any], after_cut: bool) -> _Row:
        seen = (tracks.ids >= 0) & (tracks.lost_frames == 0)
        is_new = seen & (tracks.seen_frames == 1)
        row = self._latest | {
            "time_s": self._time_s,
            "after_cut": after_cut,
            "camera": np.eye(2, 3, dtype=np.float32),
            "track": tracks.ids,
            "seen": seen,
            "is_new": is_new,
            "previous_box": np.where(is_new[:, None], tracks.box, expected_box),
            "velocity": tracks.velocity,
            "link_cost": tracks.link_cost,
        }
        return {name: np.array(value) for name, value in row.items()}  # copies

    def _window(self, tracked: dict[str, Tensor], is_idle: bool) -> Window:
        tracked["motion"] = torch.zeros(0, 0)
        tracked["motion_row"] = torch.full_like(tracked["track"], -1)
        for name, embeddings in self._embeddings.items():
            tracked[name], tracked[f"{name}_row"] = embeddings.lookup(tracked["track"])
        return Window(**tracked, is_idle=torch.tensor(is_idle))


def _stacked(rows: list[_Row]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(np.stack([row[name] for row in rows])) for name in rows[0]}
