"""What the host does for each 720p frame while a GPU runs the backbones. It needs no GPU.

usage: host.py VIDEO QUERY

The backbones are stubbed: the detector replays what it found in the video's first frames.
"""

import sys
import time
from itertools import cycle, islice

import numpy as np
import torch
from tables import print_table

from artstvg_cli.models import load_grounder
from artstvg_cli.open.backbones.crops import AppearanceModel, MotionModel
from artstvg_cli.open.backbones.detector import Detector
from artstvg_cli.open.backbones.pictures import resize
from artstvg_cli.queries import Search
from artstvg_cli.video import Frame, OwnFootage, open_footage

FRAMES, LAPS, FPS = 16, 10, 3.2
CLOCKS = {"Elapsed": time.perf_counter, "Main thread": time.thread_time, "All": time.process_time}


class Decoded(OwnFootage):
    """Frames as ffmpeg hands them over, which is another process's work."""

    size_px = 1280, 720

    def frames(self, *_):
        yield from (Frame(n / FPS, rgb) for n, rgb in enumerate(self._pairs))


@torch.inference_mode()
def main(video: str, query: str) -> None:
    grounder = load_grounder("open", "cpu", False, verifier="none")
    encoder, detector = grounder.index._encoder, grounder.index.detector
    grounder.prepare([query])
    frames = islice(open_footage(video).frames(FPS, max), FRAMES)
    pictures = [resize(frame.rgb, *Decoded.size_px) for frame in frames]
    found = [detector([detector.fit(rgb)])[0] for rgb in pictures]
    pictures, found = (x + x[::-1] for x in (pictures, found))  # to and fro, with no cut

    Detector.__call__ = lambda _, fitted: list(islice(replay, len(fitted)))
    for kind in AppearanceModel, MotionModel:
        kind.__call__ = lambda model, views: torch.eye(len(views), model.width)
    encoder._reuses_patches, encoder.batches.size, rows = False, FRAMES, []
    for name, is_cuda in ("In series, resizing on the host", False), ("As on CUDA", True):
        if is_cuda:  # the host stacks the frames, and copies them to pinned memory
            Detector.fit_all = lambda _, some: torch.from_numpy(np.stack(some)).clone()
            encoder.frames_ahead = FRAMES
        replay, began_s = cycle(found), [clock() for clock in CLOCKS.values()]
        grounder.ground(Decoded(pictures * LAPS, (0, np.inf)), Search((query,)))
        spent_s = np.array([clock() for clock in CLOCKS.values()]) - began_s
        rows.append([name, *(f"{1e3 * x / LAPS / len(pictures):.1f} ms" for x in spent_s)])
    print_table(["For each frame", *CLOCKS], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
