"""Busy videos, beside a baseline script in one run, for docs/speed.md.

usage: speed.py --baseline BASELINE.py VIDEO QUERY [VIDEO QUERY ...]

The baseline is run as `python BASELINE.py VIDEO QUERY`.
"""

import argparse
import sys
from pathlib import Path
from statistics import median

from stages import LOADING_VERIFIER, STAGES, START_UP
from tables import print_table
from timing import ARTSTVG, Run, ground, hardware, measure


def total(runs) -> Run:
    stages_s = {stage: sum(run.stages_s.get(stage, 0) for run in runs) for stage in STAGES}
    return Run(sum(run.wall_s for run in runs), max(run.peak_gb for run in runs), stages_s)


def against_baseline(cases, script) -> None:
    runs = {
        Path(video).stem: (measure([sys.executable, script, video, query]), ground(video, query))
        for video, query in cases
    }
    runs["All"] = tuple(map(total, zip(*runs.values(), strict=True)))
    rows = [
        [
            name,
            *(f"{run.wall_s:.0f} s" for run in (baseline, ours)),
            f"{baseline.wall_s / ours.wall_s:.1f}x",
            f"{ours.peak_gb:.1f} GB ({baseline.peak_gb:.1f})",
        ]
        for name, (baseline, ours) in runs.items()
    ]
    print_table(["Video", "Baseline", "`ground`", "Speed-up", "Peak memory (baseline)"], rows)
    stages_s = runs["All"][1].stages_s
    print_table(STAGES, [[f"{stages_s[stage]:.0f} s" for stage in STAGES]])
    torch_s = median(measure([sys.executable, "-c", "import torch"]).wall_s for _ in range(5))
    for name, spent_s in (
        ("Start-up", stages_s[START_UP]),
        ("With the verifier", stages_s[START_UP] + stages_s[LOADING_VERIFIER]),
    ):
        each_s = spent_s / len(cases)
        print(f"{name}: {each_s:.1f} s a run, {each_s / torch_s:.1f}x importing torch")


def help_time() -> None:
    floor = [sys.executable, "-c", "import typer, typer.rich_utils"]
    ours, least = (min(measure(c).wall_s for _ in range(10)) for c in ([*ARTSTVG, "--help"], floor))
    print(
        f"`--help`: {ours:.2f} s; importing Typer and its rich output: {least:.2f} s\n", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", required=True)
    parser.add_argument("cases", nargs="+", metavar="VIDEO QUERY")
    args = parser.parse_args()
    cases = list(zip(args.cases[::2], args.cases[1::2], strict=True))
    print(hardware(), end="\n\n")
    # This downloads and prepares the models, and has the system cache their files.
    ground(*cases[0], "--end", "1", "--threshold", "0")
    help_time()
    against_baseline(cases, args.baseline)


if __name__ == "__main__":
    main()
