"""The figures of docs/speed.md, from whole commands timed beside a baseline script in one run.

usage: speed.py --baseline BASELINE.py VIDEO QUERY [VIDEO QUERY ...]

The baseline is run as `python BASELINE.py VIDEO QUERY`. The first video is also looped to 6 and to
60 minutes, and the first two are searched at each quality. Needs Linux or macOS, and an idle
machine. gpu.py has the GPU's rows.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from stages import STAGES, START_UP
from tables import print_table

from artstvg_cli.video.process import ffmpeg_path

ARTSTVG = [sys.executable, "-m", "artstvg_cli"]
MORE_QUERIES = [
    "a man in a blue shirt",
    "a woman carrying a bag",
    "a child runs across the street",
    "a white van",
    "a dog",
    "someone opens a door",
    "the person on the left",
    "a cyclist in a yellow helmet",
    "two people shake hands",
    "a man sits down on a chair",
    "a black car parks",
    "a girl throws a ball",
    "a woman in a green coat talks on the phone",
    "a bus",
    "a man with a beard drinks from a cup",
]


class Run(NamedTuple):
    wall_s: float
    peak_gb: float  # resident, of the largest process
    stages_s: dict[str, float]
    cache_mb: float = 0.0

    def without(self, *stages: str) -> float:
        return self.wall_s - sum(self.stages_s.get(stage, 0) for stage in stages)


def measure(command, **env) -> Run:
    with tempfile.TemporaryFile() as log:
        started_s = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()}")
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return Run(time.perf_counter() - started_s, usage.ru_maxrss * unit_bytes / 1e9, {})


def ground(*arguments, cache=None) -> Run:
    """With an empty cache, unless one is given."""
    with tempfile.TemporaryDirectory() as scratch:
        stages, cache = Path(scratch, "stages"), cache or scratch
        script = Path(__file__).with_name("stages.py")
        command = [sys.executable, script, stages, "ground", *arguments, "-o", scratch]
        run = measure(command, ARTSTVG_CACHE_DIR=cache)
        stages_s = json.loads(stages.read_text())
        stages_s[START_UP] = run.wall_s - sum(stages_s.values())
        cache_mb = sum(path.stat().st_size for path in Path(cache).rglob("*.chunk")) / 1e6
    return run._replace(stages_s=stages_s, cache_mb=cache_mb)


def total(runs) -> Run:
    stages_s = {stage: sum(run.stages_s.get(stage, 0) for run in runs) for stage in STAGES}
    return Run(sum(run.wall_s for run in runs), max(run.peak_gb for run in runs), stages_s)


def against_baseline(cases, script) -> None:
    runs = {}
    for video, query in cases:
        baseline = measure([sys.executable, script, video, query])
        with tempfile.TemporaryDirectory() as cache:
            first = ground(video, query, cache=cache)
            second = ground(video, MORE_QUERIES[0], "--no-video", cache=cache)
        many = ground(video, query, *MORE_QUERIES, "--no-video")
        runs[Path(video).stem] = baseline, first, second, many
    runs["All"] = tuple(map(total, zip(*runs.values(), strict=True)))
    headings = "Video", "Baseline", "`ground`", "Speed-up", "Peak memory (baseline)"
    rows = [
        [
            name,
            f"{baseline.wall_s:.0f} s",
            f"{first.wall_s:.0f} s",
            f"{baseline.wall_s / first.wall_s:.1f}x",
            f"{first.peak_gb:.2f} GB ({baseline.peak_gb:.2f})",
            f"{first.without(START_UP, 'MP4') / second.without(START_UP):.0f}x",
            f"{second.wall_s:.0f} s",
            f"{many.wall_s / first.without('MP4'):.2f}x",
        ]
        for name, (baseline, first, second, many) in runs.items()
    ]
    print_table([*headings, "Second query, less start-up", "and in all", "16 queries take"], rows)
    by_stage = (
        [name, *(f"{own[1].stages_s.get(s, 0):.1f}" for s in STAGES)] for name, own in runs.items()
    )
    print_table(["Seconds", *STAGES], by_stage)


def by_quality(cases) -> None:
    """The faster of two rounds, since a busy minute can outweigh what the qualities differ by."""
    times_s = {quality: [] for quality in ("fast", "balanced", "best")}
    for quality in 2 * list(times_s):
        times_s[quality].append([ground(*case, "--quality", quality).wall_s for case in cases])
    rows = [
        [quality, *(f"{min(own):.0f} s" for own in zip(*rounds, strict=True))]
        for quality, rounds in times_s.items()
    ]
    print_table(["Quality", *(Path(video).stem for video, _ in cases)], rows)


def by_length(video, query) -> None:
    """The short run comes before and after the long one, so that a machine's drift cancels."""
    runs, rows = [], []
    for minutes in (6, 60, 6):
        with tempfile.TemporaryDirectory() as scratch:
            looped = Path(scratch, "looped.mp4")
            loop = ["-stream_loop", "-1", "-i", video, "-t", f"{minutes * 60}", "-c", "copy"]
            measure([ffmpeg_path(), "-nostdin", *loop, looped])
            run = ground(looped, query)
        runs.append(run)
        figures = f"{run.wall_s:.0f} s", f"{run.peak_gb:.2f} GB", f"{run.cache_mb:.0f} MB"
        rows.append([f"{minutes} min", *figures])
    before, long, after = runs
    time_ratio = long.wall_s / mean([before.wall_s, after.wall_s])
    memory_ratio = long.peak_gb / mean([before.peak_gb, after.peak_gb])
    rows.append(["Ratio to the mean", f"{time_ratio:.1f}x", f"{memory_ratio:.2f}x", ""])
    print_table([f"{Path(video).stem}, looped", "Time", "Peak memory", "Cache"], rows)


def help_time() -> None:
    floor = [sys.executable, "-c", "import typer, typer.rich_utils"]
    ours, least = (min(measure(c).wall_s for _ in range(10)) for c in ([*ARTSTVG, "--help"], floor))
    print(
        f"`--help`: {ours:.2f} s; importing Typer and its rich output: {least:.2f} s\n", flush=True
    )


def hardware() -> str:
    facts = json.loads(subprocess.check_output([*ARTSTVG, "info", "--json"]))
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    processor = name[1] if name else platform.processor()
    return f"{processor}, {os.cpu_count()} cores; runs on {facts['device']} in {facts['precision']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", required=True)
    parser.add_argument("--brief", action="store_true", help="only the first two tables")
    parser.add_argument("cases", nargs="+", metavar="VIDEO QUERY")
    args = parser.parse_args()
    cases = list(zip(args.cases[::2], args.cases[1::2], strict=True))
    print(hardware(), end="\n\n")
    ground(*cases[0], "--end", "1")  # downloads the models, and has the system cache their files
    help_time()
    against_baseline(cases, args.baseline)
    if not args.brief:
        by_quality(cases[:2])
        by_length(*cases[0])


if __name__ == "__main__":
    main()
