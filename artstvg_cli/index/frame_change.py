"""What can be measured of a frame, and of its change since the last one, without any model."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch

from artstvg_cli.core.arrays import Array, Picture
from artstvg_cli.core.pace import Pace
from artstvg_cli.index.camera import GREY_SIDE_PX, MIN_CHANGED_FOR_A_MOVE, camera_move, to_grey
from artstvg_cli.index.change import changed_pixels, thumbnail
from artstvg_cli.index.idle import GateState, update_gate
from artstvg_cli.index.window import ResumeState
from artstvg_cli.models.images import reduced
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.video import Frame


class FrameSummary(NamedTuple):
    """What is kept of a frame, for the next one to be compared with."""

    thumbnail: Picture
    grey: Picture  # [H, W] for following the camera
    gate: GateState

    def state_dict(self) -> ResumeState:
        pictures = {"thumbnail": torch.tensor(self.thumbnail), "grey": torch.tensor(self.grey)}
        gate = self.gate._asdict()
        return pictures | prefixed("gate.", {name: torch.tensor(x) for name, x in gate.items()})

    @classmethod
    def from_state_dict(cls, state: ResumeState) -> "FrameSummary":
        gate = {name: x.numpy() for name, x in under("gate.", state).items()}
        pictures = state["thumbnail"].numpy(), state["grey"].numpy()
        return cls(pictures[0], pictures[1], GateState(**gate))


class FrameChange(NamedTuple):
    frame: Frame
    before: FrameSummary  # of the previous frame; for the first frame, the same as `now`
    now: FrameSummary
    camera: Array | None = None  # [2, 3] its move in between; None if it stood still or was lost

    def is_idle(self) -> bool:
        return self.now.gate.is_idle

    def with_camera(self) -> "FrameChange":
        """Fill in `camera`. This is slow, so it is done only for frames that are not idle."""
        before, now = self.before, self.now
        changed = changed_pixels(before.thumbnail, now.thumbnail).mean()
        if changed <= MIN_CHANGED_FOR_A_MOVE:
            return self
        return self._replace(camera=camera_move(before.grey, now.grey))


def frame_changes(
    frames: Iterable[Frame], last: FrameSummary | None, pace: Pace
) -> Iterator[FrameChange]:
    for frame in frames:
        rgb = reduced(frame.rgb, GREY_SIDE_PX)
        grey = to_grey(rgb, GREY_SIDE_PX)
        gate = update_gate(last.gate if last else None, frame.time_s, rgb, pace)
        now = FrameSummary(thumbnail(rgb), grey, gate)
        yield FrameChange(frame, last or now, now)
        last = now
