"""Tracks one video's detections frame by frame, and gathers them into windows."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.core.pace import Pace, frames_in
from artstvg_cli.index.camera import camera_move, is_still, without_lighting
from artstvg_cli.index.change import (
    TINY_PX,
    changed_pixels,
    is_blank,
    is_cut,
    is_relit,
    share_in_boxes,
)
from artstvg_cli.index.colours import colour_shares
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.detections import Detections, noun_logits
from artstvg_cli.index.frame_change import FrameChange
from artstvg_cli.index.idle import MAX_IDLE_WINDOW_S
from artstvg_cli.index.palettes import palettes, unit_palettes
from artstvg_cli.index.survey import MAX_PROPOSALS, survey
from artstvg_cli.index.track_embeddings import TrackEmbeddings
from artstvg_cli.index.tracker import Observations, Tracker, TrackerState
from artstvg_cli.index.window import BY_FRAME, ResumeState, Window, pack
from artstvg_cli.models.confidence import PLAUSIBLE_LOGIT
from artstvg_cli.models.images import resize
from artstvg_cli.models.protocols import Encoders, Proposals
from artstvg_cli.runtime.storage import prefixed, under

# Resume states are at least this far apart, since the frame after each must be detected whole.
RESUME_EVERY_S = 20.0
_STILL_CAMERA = np.eye(2, 3, dtype=np.float32)
_Arrays = dict[str, NDArray[Any]]


class DetectedFrame(NamedTuple):
    change: FrameChange
    picture: Tensor  # [H, W, 3] the frame's pixels, on the device
    objects: Detections
    proposals: Proposals  # all that the detector saw
    mean_embedding: Tensor  # [D] of all the frame's proposals
    is_keyframe: bool  # whether its detections depend on no earlier frame


class _TrackedFrame(NamedTuple):
    detected: DetectedFrame
    steps: int  # see `Pace.steps`
    of_frame: _Arrays  # a `Window`'s fields that are by frame
    ids: NDArray[np.int64]  # [N]
    of_boxes: _Arrays  # and those that are by box, each [N, ...]


class WindowBuilder:
    def __init__(
        self,
        config: EncoderConfig,
        models: Encoders,
        tracker: Tracker,
        nouns: Tensor,
        pace: Pace,
        resume: ResumeState | None,
    ) -> None:
        self.config, self.pace = config, pace
        self._detector, self._tracker, self._nouns = models.detector, tracker, nouns
        self._embeddings = TrackEmbeddings(models.appearance, config)
        self._frames: list[_TrackedFrame] = []  # of the unfinished window
        self._frames_since_resume_state = 0
        self._time_s = self._gap_s = 0.0  # of the latest frame, and since the one before it
        self._first_id = self._next_id = 0  # of this shot's tracks, and of the next shot's
        self._tracks: TrackerState = {}
        self._last: _Arrays = {}  # what the next frame is compared with
        if resume:
            arrays = {name: x.numpy() for name, x in resume.items()}
            self._tracks, self._last = under("tracks.", arrays), under("last.", arrays)
            self._time_s, self._gap_s = resume["times_s"].tolist()
            self._first_id, self._next_id = resume["ids"].tolist()
            self._embeddings.load_state_dict(under("appearance.", resume))

    @property
    def has_frames(self) -> bool:
        return bool(self._frames)

    @property
    def is_full(self) -> bool:
        return sum(frame.steps for frame in self._frames) >= self.config.window_frames

    def is_cut(self, detected: DetectedFrame) -> bool:
        """Whether a cut or a pause lies between the latest frame and this one."""
        if not self._last:
            return False
        frame, _, now, camera = detected.change
        if self.pace.is_pause(frame.time_s - self._time_s, self._gap_s):
            return True
        before, similarity = self._last["thumbnail"], 1.0
        if camera is None:
            similarity = float(self._last["mean_embedding"] @ detected.mean_embedding.numpy())
        is_other = is_cut(before, now.thumbnail, similarity, frame.scene_score)
        return is_other and not is_relit(before, now.thumbnail)

    def add(self, detected: DetectedFrame, after_cut: bool) -> None:
        (frame, before, now, camera), objects = detected.change, detected.objects
        self._gap_s = frame.time_s - self._time_s if self._last else 0.0
        self._time_s, steps = frame.time_s, 1 if after_cut else self.pace.steps(self._gap_s)
        if after_cut:
            self._tracks, self._first_id = {}, self._next_id
        box, embedding, extras, by_noun = (x.numpy() for x in objects)
        objectness, mover_score = objects.objectness.numpy(), objects.mover_score.numpy()
        palette, aspect = palettes(frame.rgb, box), frame.rgb.shape[1] / frame.rgb.shape[0]
        has_new_light = not after_cut and is_relit(before.thumbnail, now.thumbnail)
        looks = box, objectness, embedding, unit_palettes(palette)
        found = Observations(*looks, self._gap_s, aspect, camera, has_new_light)
        ids = np.asarray(self._tracker.update(self._tracks, found))
        ids = np.where(ids >= 0, ids + self._first_id, -1)
        self._next_id = max(self._next_id, int(ids.max()) + 1)

        changed = changed_pixels((now if after_cut else before).thumbnail, now.thumbnail)
        movers, move = box[mover_score > PLAUSIBLE_LOGIT], _STILL_CAMERA
        if not is_still(changed, np.vstack([self._last.get("movers", movers), movers])):
            if camera is None:
                camera = camera_move(without_lighting(before.grey), without_lighting(now.grey))
            unknown = _STILL_CAMERA if has_new_light else _STILL_CAMERA * np.nan
            move = unknown if camera is None else camera.astype(np.float32)
        of_frame = map(np.array, (frame.time_s, after_cut, has_new_light, move))
        of_boxes = {
            "seen": ids >= 0,
            "box": box,
            "change": share_in_boxes(changed, box),
            "objectness": objectness,
            "mover_score": mover_score,
            "by_noun": by_noun.astype(np.float16),
            "colours": colour_shares(frame.rgb, box),
            "palette": palette,
            "embedding": pack(embedding),
            "extras": extras,
            "appearance_row": np.full(len(box), -1),
        }
        by_name = dict(zip(BY_FRAME, of_frame, strict=True))
        self._frames.append(_TrackedFrame(detected, steps, by_name, ids, of_boxes))
        self._summary, self._last["movers"] = now, movers
        # What follows a blank frame is compared with what came before it.
        if "thumbnail" not in self._last or not is_blank(now.thumbnail):
            self._last["thumbnail"] = now.thumbnail
            self._last["mean_embedding"] = detected.mean_embedding.numpy()
        self._frames_since_resume_state += 1

    def finish_window(self) -> Window:
        frames, self._frames = self._frames, []
        ids = np.unique(np.concatenate([frame.ids[frame.ids >= 0] for frame in frames]))
        fields = {name: np.stack([frame.of_frame[name] for frame in frames]) for name in BY_FRAME}
        for name, like in frames[0].of_boxes.items():
            fields[name] = np.zeros((len(frames), len(ids), *like.shape[1:]), like.dtype)
            for row, frame in zip(fields[name], frames, strict=True):
                is_kept = frame.ids >= 0
                row[ids.searchsorted(frame.ids[is_kept])] = frame.of_boxes[name][is_kept]
        tensors = {name: torch.from_numpy(x) for name, x in (fields | {"ids": ids}).items()}
        tensors |= self._survey([frame.detected for frame in frames])
        ends = (frames[n].detected.change.now.thumbnail for n in (0, -1))
        tensors["thumbnails"] = torch.tensor(np.stack([resize(x, *TINY_PX) for x in ends]))
        window = Window(**tensors, appearance=torch.zeros(0))
        shown_s = torch.tensor([frame.steps for frame in frames]) / self.config.fps
        return self._embeddings.add_to(window, [x.detected.picture for x in frames], shown_s)

    def idle_windows(self, idle: Iterable[FrameChange]) -> Iterator[Window]:
        """Stand in for an idle stretch with its last frame, which has no boxes of its own.

        Its first frame comes at once too, so that a live search need not wait to settle its visits.
        """
        last, last_s = None, self._time_s
        for last in idle:
            self._gap_s, last_s = last.frame.time_s - last_s, last.frame.time_s
            self._frames_since_resume_state += 1
            if last_s - self._time_s >= MAX_IDLE_WINDOW_S or not last.before.gate.is_idle:
                yield self._idle_window(last)
        if last and last_s > self._time_s:
            yield self._idle_window(last)

    def resume_state(self) -> ResumeState | None:
        """Call this between windows. Returns None unless a new state is due."""
        if self._frames_since_resume_state < frames_in(RESUME_EVERY_S, self.config.fps):
            return None
        self._frames_since_resume_state = 0
        arrays = prefixed("tracks.", self._tracks) | prefixed("last.", self._last)
        state = {name: torch.tensor(x) for name, x in arrays.items()} | self._summary.state_dict()
        state |= prefixed("appearance.", self._embeddings.state_dict())
        state["times_s"] = torch.tensor([self._time_s, self._gap_s], dtype=torch.float64)
        state["ids"] = torch.tensor([self._first_id, self._next_id])
        return {name: x.contiguous() for name, x in state.items()}

    def _survey(self, frames: list[DetectedFrame]) -> dict[str, Tensor]:
        at = len(frames) // 2
        proposals, objects = frames[at].proposals, frames[at].objects
        objectness = noun_logits(proposals, self._detector, self._nouns).amax(1)
        best = objectness.argsort(descending=True, stable=True)[:MAX_PROPOSALS]
        changes = [frame.change for frame in frames]
        return survey(changes, at, Proposals(*(x[best] for x in proposals)), objects.box)

    def _idle_window(self, change: FrameChange) -> Window:
        self._time_s, self._summary = change.frame.time_s, change.now
        self._last["thumbnail"] = change.now.thumbnail
        return Window.idle(self._time_s)
