"""What an event's query costs, on an indexed file and on a live stream.

usage: events.py time VIDEO SUBJECT QUERY...
       events.py after VIDEO QUERY...
       events.py live VIDEO QUERY [MINUTES]

`time` gives each query's time as a multiple of its subject's. Only the index is cached for each.
`after` indexes the video and asks the queries in turn, in one process that has loaded its models.
`live` plays a short VIDEO forward and back once a minute, with its first picture held in between,
so that one track can last for the whole hour.
"""

import os
import resource
import shutil
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from timeit import timeit

from tables import print_table
from timing import ARTSTVG, ground, hardware, measure

from artstvg_cli import Session
from artstvg_cli.core.listener import Listener
from artstvg_cli.search.options import Search
from artstvg_cli.video import FrameReader, open_footage, probe

FPS = 3.2


def time_queries(video: str, *queries: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        indexed, runs = Path(scratch, "indexed"), []
        measure([*ARTSTVG, "index", video], ARTSTVG_CACHE_DIR=str(indexed))
        for number, query in enumerate(queries):
            cache = shutil.copytree(indexed, Path(scratch, str(number)))
            runs.append(ground(video, query, "--no-video", cache=cache))
    rows = (
        [query, f"{run.wall_s:.0f} s", f"{run.wall_s / runs[0].wall_s:.1f}", len(run.hits)]
        for query, run in zip(queries, runs, strict=True)
    )
    print_table(["Query", "Time", "Times its subject's", "Hits"], rows)


def after_indexing(video: str, *queries: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ARTSTVG_CACHE_DIR"] = scratch
        session = Session()
        session.open_grounder.warm_up()
        index_s = timeit(partial(session.index, open_footage(video), lambda _: None), number=1)
        asked_s = [timeit(partial(session.ground, video, query), number=1) for query in queries]
    rows = zip(("Indexing", *queries), (index_s, *asked_s), strict=True)
    print_table(
        ["", "Time", "Beside indexing"], ([x, f"{t:.1f} s", f"{t / index_s:.2f}"] for x, t in rows)
    )


def live(video: str, query: str, minutes: str = "60") -> None:
    pictures = [frame.rgb for frame in FrameReader(probe(Path(video)), FPS).frames()]
    minute = [*pictures[:1] * (round(60 * FPS) - 2 * len(pictures)), *pictures, *pictures[::-1]]
    now_s, peaks_gb, delays_s = 0.0, [], []

    def camera():
        nonlocal now_s
        for number in range(int(minutes) * len(minute)):
            yield (now_s := number / FPS), minute[number % len(minute)]
            if (number + 1) % len(minute) == 0:
                peaks_gb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)  # Linux

    search = Search.parse(query, {})
    listener = Listener(on_hit=lambda _, hit: delays_s.append(now_s - hit.end))
    Session().search(search.open(camera()), replace(search.request, is_live=True), listener)
    early_gb = peaks_gb[len(peaks_gb) // 6]
    memory = f"{early_gb:.2f} GB", f"{peaks_gb[-1]:.2f} GB", f"{peaks_gb[-1] / early_gb:.3f}"
    print_table(
        ["Minutes", "Hits", "Longest delay", "Peak memory at a sixth", "At the end", "Ratio"],
        [[minutes, len(delays_s), f"{max(delays_s, default=0):.1f} s", *memory]],
    )


if __name__ == "__main__":
    print(hardware())
    {"time": time_queries, "after": after_indexing, "live": live}[sys.argv[1]](*sys.argv[2:])
