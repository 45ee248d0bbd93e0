"""Long, idle and many videos, and many queries, for docs/speed.md. Each beside its yardstick.

usage: scale.py idle IDLE_HOUR.mp4 QUERY DVR_SCAN    DVR_SCAN is that package's program
       scale.py busy BUSY.mp4 QUERY NEW_QUERY
       scale.py archive BUSY.mp4 FEW.mp4 QUERY    of 1,000 files; the subject is only in FEW
       scale.py overview VIDEO...
       scale.py start VIDEO QUERY...    new queries on its first 2 s, indexed
       scale.py queries VIDEO QUERY SECONDS COUNT    on the frame at that time; up to 1000
"""

import os
import random
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from string import ascii_lowercase
from timeit import timeit

from safetensors.torch import load, save
from stages import LOADING_VERIFIER, START_UP
from tables import print_table
from timing import ARTSTVG, ground, hardware, measure

from artstvg_cli import Session
from artstvg_cli.index.probing import cached_probe
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.file_facts import CHECKSUM
from artstvg_cli.video import WHOLE, open_footage
from artstvg_cli.video.process import ffmpeg_path

FILES, FEW = 1000, 3  # in an archive, and with the subject
BUSY_S, LAPS = 200, 18  # which make an hour
VERIFYING = LOADING_VERIFIER, "Verification"
FIRST_PASS = "--verifier", "none", "--no-video"
WHO = "man", "woman", "boy", "girl", "person"
COLOURS = "red", "blue", "black", "white", "green"
CLOTHES = "jacket", "shirt", "hat", "coat"
ACTIONS = "walks", "runs", "waits", "sits down", "falls", "waves", "carries a bag", "opens a door"
ACTIONS += "rides a bicycle", "talks on the phone"


def ffmpeg(*arguments) -> None:
    measure([ffmpeg_path(), "-nostdin", *map(str, arguments)])


def show(rows) -> None:
    """Each row is a name, a run and a remark."""
    cells = ([name, f"{run.wall_s:.0f} s", f"{run.peak_gb:.2f} GB", x] for name, run, x in rows)
    print_table(["Case", "Time", "Peak memory", ""], cells)


def idle(scratch: Path, video: str, query: str, dvr_scan: str) -> None:
    theirs = measure([dvr_scan, "-i", video, "--scan-only", "--frame-skip", "4", "--quiet"])
    ours = ground(video, query, cache=scratch)
    remark = f"{ours.wall_s / theirs.wall_s:.2f}x; {ours.cache_mb:.1f} MB stored; found {ours.hits}"
    show([("DVR-Scan", theirs, ""), ("`ground`", ours, remark)])


def archive(scratch: Path, video: str, few: str, query: str) -> None:
    """The hours are links to one indexed file, so they share its entry and its rows in the table.

    Each link's header and checksum are noted, as `artstvg index` would note them.
    """
    whole, hour = looped(scratch, video)
    os.environ["ARTSTVG_CACHE_DIR"], folder = str(scratch), scratch / "archive"
    measure([*ARTSTVG, "index", whole, few])
    repeat_index(scratch, whole, hour)
    folder.mkdir()
    known, checksums = Cache(), {x: open_footage(x).sha256 for x in (hour, Path(few))}
    names = map("".join, product(ascii_lowercase, repeat=3))  # numbers would make one recording
    for number, name in zip(range(1, FILES + 1), names, strict=False):
        source = hour if number % (FILES // FEW) else Path(few)
        (path := folder / f"{name}.mp4").symlink_to(source.absolute())
        cached_probe(known, path, WHOLE, None)
        known.files.get(path, [path], CHECKSUM, partial(checksums.get, source))
    session, began_s = Session(), time.perf_counter()
    outcomes = session.ground_folder(folder, query, output=scratch / "out")
    hits_s = [time.perf_counter() - began_s for x in outcomes if x.result.hits]
    cells = len(hits_s), f"{min(hits_s):.0f} s", f"{time.perf_counter() - began_s:.0f} s"
    print_table(["Files with a hit", "The first", "All"], [cells])


def looped(scratch: Path, video: str) -> tuple[Path, Path]:
    """Return one lap of a video, and an hour of it."""
    whole, hour = scratch / "whole.mp4", scratch / "hour.mp4"
    keys = "-force_key_frames", "expr:gte(t,n_forced)", "-preset", "ultrafast", "-bf", 0, "-an"
    ffmpeg("-stream_loop", -1, "-i", video, "-t", BUSY_S, *keys, whole)
    ffmpeg("-stream_loop", LAPS - 1, "-i", whole, "-c", "copy", hour)
    return whole, hour


def busy(scratch: Path, video: str, query: str, new_query: str) -> None:
    (whole, hour), clips = looped(scratch, video), scratch / "clips"
    clips.mkdir()
    cut = "-f", "segment", "-segment_time", 1, "-reset_timestamps", 1
    ffmpeg("-i", whole, "-c", "copy", *cut, clips / "%d.mp4")

    tenth = ground(whole, query, "--no-video", "--end", str(BUSY_S / 10))
    one = ground(whole, query, "--no-video", cache=scratch)
    again = ground(whole, query, "--no-video", cache=scratch)
    repeat_index(scratch, whole, hour)
    new = ground(hour, new_query, *FIRST_PASS, cache=scratch)
    indexing_s = LAPS * one.without(START_UP, "Text", "Decoders", *VERIFYING)
    ratios = indexing_s / new.wall_s, indexing_s / new.without(START_UP, "Text")
    remark = "{:.0f}x, or {:.0f}x less start-up and text".format(*ratios)
    show(
        [
            (f"A tenth of {BUSY_S} s", tenth, ""),
            (f"One video of {BUSY_S} s", one, f"{one.cache_mb:.0f} MB stored"),
            ("The same query again", again, f"{one.wall_s / again.wall_s:.0f}x"),
            (f"A new query on an hour, which takes {indexing_s:.0f} s to index", new, remark),
        ]
    )
    many = ground(clips, query, "--no-video")
    show([(f"{len([*clips.iterdir()])} clips of 1 s", many, f"{many.wall_s / one.wall_s:.1f}x")])
    print(many.stages_s)


def repeat_index(cache: Path, lap: Path, hour: Path) -> None:
    """Fill the cache for a looped `hour` with the windows of its one `lap`, time after time."""
    os.environ["ARTSTVG_CACHE_DIR"] = str(cache)
    index = Session(verifier="none").grounder.index
    source, entry = open_footage(lap), index.entry(open_footage(hour))
    for number in range(LAPS):
        for chunk in map(load, index.entry(source).read()):
            for name, x in chunk.items():
                if name.endswith((".time_s", "end_s")):
                    chunk[name] = x + number * BUSY_S
                elif name.endswith(".ids"):
                    chunk[name] = x + number * 10**5
            if number < LAPS - 1:
                chunk.pop("end_s", None)
            entry.append(save(chunk))
    index.visit_rows(open_footage(hour), lambda _: None)  # fills the table of visits


def queries(scratch: Path, video: str, query: str, time_s: str, count: str) -> None:
    ffmpeg("-ss", time_s, "-i", video, "-frames:v", 1, frame := scratch / "frame.mp4")
    lines = ["a {} in a {} {} {}".format(*x) for x in product(WHO, COLOURS, CLOTHES, ACTIONS)]
    random.Random(0).shuffle(lines)
    del lines[int(count) :]
    (listed := scratch / "queries.txt").write_text("\n".join(lines))
    one = ground(frame, query, "--no-video")
    many = ground(frame, "--queries", listed, "--no-video")
    ratios = (many.without(*x) / one.without(*x) for x in ((), VERIFYING))
    remark = "{:.0f}x, or {:.0f}x less verification".format(*ratios)
    show([("One query on one frame", one, ""), (f"{len(lines)} queries", many, remark)])
    print(many.stages_s)


def start(scratch: Path, video: str, *queries: str) -> None:
    """The first query fills the cache with what all queries share, and is not counted."""
    ffmpeg("-i", video, "-t", 2, clip := scratch / "clip.mp4")
    ground(clip, queries[0], "--no-video", cache=scratch)
    ours_s = median(ground(clip, x, "--no-video", cache=scratch).wall_s for x in queries[1:])
    torch_s = median(measure([sys.executable, "-c", "import torch"]).wall_s for _ in range(5))
    print(f"A new query: {ours_s:.1f} s, or {ours_s / torch_s:.1f} times importing torch")


def overview(scratch: Path, *videos: str) -> None:
    """In one process, and after a first video has loaded the models, so start-up is left out."""
    os.environ["ARTSTVG_CACHE_DIR"], rows = str(scratch), []
    session = Session(verifier="none")
    session.index(open_footage(videos[0], (0, 1)), lambda _: None)
    for video in videos:
        index = partial(session.index, open_footage(video, WHOLE), lambda _: None)
        survey = partial(session.overview, [open_footage(video, WHOLE)], lambda *_: None)
        index_s, overview_s = (timeit(x, number=1) for x in (index, survey))
        share = f"{overview_s / index_s:.1%}"
        rows.append([Path(video).stem, f"{index_s:.0f} s", f"{overview_s:.2f} s", share])
    print_table(["Video", "Indexing", "Overview", "Share"], rows)


if __name__ == "__main__":
    print(hardware(), end="\n\n", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        cases = {x.__name__: x for x in (idle, busy, archive, queries, start, overview)}
        cases[sys.argv[1]](Path(temporary), *sys.argv[2:])
