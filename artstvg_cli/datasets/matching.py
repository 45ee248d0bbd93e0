"""Finding a clip in the video that it was cut from, though it was rescaled and encoded again."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from artstvg_cli.errors import UnreadableError
from artstvg_cli.video import FrameReader, VideoInfo

_SIZE_PX = (32, 18)  # enough to see a walker on a still camera; 100 MB for a two-hour film
_PROBES = 64  # of the clip's frames
_CHUNK_FRAMES = 8192
_FLAT_LEVELS = 4.0  # added to a frame's deviation, so that a blank frame's noise stays small
_MAX_DISTANCE = 0.15  # unrelated frames are about 2 apart
_APART_S = 1.0
_MIN_LEAD = 1.5  # how many times worse any other place must fit


class Thumbnails(NamedTuple):
    time_s: NDArray[np.float64]  # [N]
    grey: NDArray[np.uint8]  # [N, pixels]
    end_s: float
    damage: str | None


def thumbnails(info: VideoInfo) -> Thumbnails:
    reader, times_s, greys = FrameReader(info, max_side_px=4 * _SIZE_PX[0]), [], bytearray()
    for frame in reader.frames():
        times_s.append(frame.time_s)
        grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
        greys += cv2.resize(grey, _SIZE_PX, interpolation=cv2.INTER_AREA).tobytes()
    reader.require_frames()
    table = np.frombuffer(greys, np.uint8).reshape(len(times_s), -1)
    return Thumbnails(np.array(times_s), table, reader.end_s, reader.damage)


def find_clip(clip: Thumbnails, source: Thumbnails) -> float:
    """Return the offset to add to a time in the clip to get that time in the source."""
    probes = np.unique(np.linspace(0, len(clip.grey) - 1, _PROBES).round().astype(int))
    wanted, after_s = _standard(clip.grey[probes]), clip.time_s[probes] - clip.time_s[0]
    # A frame holds until halfway to the next, so rates need not agree.
    edges_s = (source.time_s[:-1] + source.time_s[1:]) / 2
    costs = np.zeros(len(source.grey))  # of the clip's beginning at each frame
    for row, delay_s in zip(_distances(wanted, source.grey), after_s, strict=True):
        costs += row[np.searchsorted(edges_s, source.time_s + delay_s)] / len(probes)
    best = int(costs.argmin())
    if costs[best] > _MAX_DISTANCE:
        raise UnreadableError("it is not in that video")
    # Colour shifts and logos cost the same everywhere; on a still camera they would drown the rest.
    elsewhere = np.where(np.abs(source.time_s - source.time_s[best]) > _APART_S, costs, np.inf)
    at_best, rival = (
        _changing_distance(
            wanted, source.grey[np.searchsorted(edges_s, source.time_s[i] + after_s)]
        )
        for i in (best, int(elsewhere.argmin()))
    )
    if np.isfinite(elsewhere).any() and rival <= _MIN_LEAD * at_best + 1e-9:
        raise UnreadableError("it fits that video equally well in two places")
    return float(source.time_s[best] - clip.time_s[0])


def _distances(wanted: NDArray[np.float32], greys: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Mean squared differences [wanted, greys]."""
    blocks = []
    for start in range(0, len(greys), _CHUNK_FRAMES):
        seen = _standard(greys[start : start + _CHUNK_FRAMES])
        blocks.append((wanted**2).sum(1)[:, None] + (seen**2).sum(1) - 2 * wanted @ seen.T)
    return np.asarray(np.hstack(blocks) / wanted.shape[1])


def _changing_distance(wanted: NDArray[np.float32], greys: NDArray[np.uint8]) -> float:
    return float((wanted - _standard(greys)).var(0).mean())


def _standard(greys: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Normalise each frame's brightness and contrast, since encoders shift both."""
    centred = greys.astype(np.float32) - greys.mean(1, np.float32, keepdims=True)
    return np.asarray(centred / (centred.std(1, keepdims=True) + _FLAT_LEVELS))
