"""What is known of a frame before any model sees it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.open.backbones.pictures import Picture, reduced
from artstvg_cli.open.tracks.camera import CameraConfig, camera_move, to_grey
from artstvg_cli.open.tracks.change import ChangeConfig, Thumbnail, changed_pixels, thumbnail
from artstvg_cli.open.tracks.idle import Gate, Watch
from artstvg_cli.open.tracks.window import Bookmark
from artstvg_cli.runtime.storage import prefixed, under
from artstvg_cli.video import Frame


class Trace(NamedTuple):
    """What a frame leaves for the next to be compared with."""

    small: Thumbnail
    grey: Picture  # empty if the camera is not followed
    watch: Watch | None

    def saved(self) -> Bookmark:
        own = {"small": torch.tensor(self.small), "grey": torch.tensor(self.grey)}
        watch = self.watch._asdict() if self.watch else {}
        return own | prefixed("watch.", {name: torch.tensor(x) for name, x in watch.items()})

    @classmethod
    def restored(cls, saved: Bookmark) -> "Trace":
        watch = {name: x.numpy() for name, x in under("watch.", saved).items()}
        return cls(saved["small"].numpy(), saved["grey"].numpy(), Watch(**watch) if watch else None)


class Glimpse(NamedTuple):
    frame: Frame
    before: Trace  # of the frame before it; the first has its own
    trace: Trace
    camera: Tensor | None = None  # [2, 3] its move since then; None if it stood still, or was lost

    def is_idle(self) -> bool:
        return bool(self.trace.watch and self.trace.watch.is_idle)

    def with_camera(self, change: ChangeConfig, config: CameraConfig | None) -> "Glimpse":
        before, now = self.before, self.trace
        if (
            not config
            or changed_pixels(before.small, now.small, change).mean() <= config.min_changed
        ):
            return self
        move = camera_move(before.grey, now.grey, config)
        return self if move is None else self._replace(camera=torch.tensor(move).float())


def glimpses(
    frames: Iterable[Frame],
    last: Trace | None,
    change: ChangeConfig,
    camera: CameraConfig | None,
    gate: Gate | None,
) -> Iterator[Glimpse]:
    for frame in frames:
        rgb = reduced(frame.rgb, change.reduced_px) if change.reduced_px else frame.rgb
        grey = to_grey(rgb, camera.side_px) if camera else np.zeros((0, 0), np.uint8)
        watch = gate.watch(last.watch if last else None, frame.time_s, rgb) if gate else None
        trace = Trace(thumbnail(rgb, change), grey, watch)
        yield Glimpse(frame, last or trace, trace)
        last = trace
