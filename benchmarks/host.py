"""What the host does for each 720p frame while a GPU runs the backbones. It needs no GPU.

usage: host.py VIDEO QUERY

The backbones are stubbed: the detector replays what it found in the video's first frames, and in
their tiles.
"""

import sys
import time
from itertools import cycle, islice

import numpy as np
import torch
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.request import Request
from artstvg_cli.index import crops, tiles
from artstvg_cli.index.reading import read_visits
from artstvg_cli.models import owl_vit
from artstvg_cli.models.images import as_tensor, resize
from artstvg_cli.models.owl_vit_tower import OwlVitTower
from artstvg_cli.search import pipeline
from artstvg_cli.video import Frame, IterableFootage, open_footage

FRAMES, LAPS, FPS = 16, 10, 3.2
CLOCKS = {"Elapsed": time.perf_counter, "Main thread": time.thread_time, "All": time.process_time}


class Decoded(IterableFootage):
    """Frames as ffmpeg hands them over, which is another process's work."""

    size_px = 1280, 720

    def frames(self, *_):
        yield from (Frame(n / FPS, rgb) for n, rgb in enumerate(self._pairs))


@torch.inference_mode()
def main(video: str, query: str) -> None:
    session = Session(device="cpu", cache=False, verifier="none")
    encoder = session.grounder.index.encoder
    detector, appearance = encoder.models
    session.prepare([query])
    frames = islice(open_footage(video).frames(FPS, max), FRAMES)
    pictures = [resize(frame.rgb, *Decoded.size_px) for frame in frames]
    found = [detector.detect(as_tensor(rgb)[None])[0] for rgb in pictures]
    pictures, found = (x + x[::-1] for x in (pictures, found))  # to and fro, with no cut

    # Frames that are passed in count as a stream, which is mended far more often than a file.
    pipeline.read_visits = lambda index, whole, _, *rest: read_visits(index, whole, False, *rest)
    appearance.embed_images = lambda crops, width=appearance.width: torch.eye(len(crops), width)
    encoder._is_incremental, encoder.batcher.size, rows = False, FRAMES, []

    def search():
        session.search(Decoded(pictures * LAPS, (0, np.inf)), Request((query,)))

    replay, in_tiles, detect_tiles = cycle(found), [], detector.detect_tiles
    detector.detect_tiles = lambda some: in_tiles.append(detect_tiles(some)) or in_tiles[-1]
    detector.detect = lambda some: list(islice(replay, len(some)))
    search()  # each later search asks for the same tiles, in the same order
    del detector.detect
    OwlVitTower.__call__ = lambda _, fitted: list(islice(replay, len(fitted)))
    detector.detect_tiles = lambda _: next(replayed_tiles)
    for name, is_cuda in ("In series, resizing on the host", False), ("As on CUDA", True):
        if is_cuda:  # the host still copies the frames into one batch, but the card resizes them
            for module in owl_vit, crops, tiles:
                module.resize_tensor = lambda rgb, *size_px: rgb.new_empty(len(rgb), *size_px, 3)
            encoder.frames_ahead = FRAMES
        replay, replayed_tiles = cycle(found), iter(in_tiles)
        began_s = [clock() for clock in CLOCKS.values()]
        search()
        spent_s = np.array([clock() for clock in CLOCKS.values()]) - began_s
        rows.append([name, *(f"{1e3 * x / LAPS / len(pictures):.1f} ms" for x in spent_s)])
    print_table(["For each frame", *CLOCKS], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
