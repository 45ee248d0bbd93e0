"""The accuracy of each `--quality`, for docs/speed.md.

usage: quality.py DATA
"""

import sys
from pathlib import Path

from tables import both, print_table

from artstvg_cli import Session
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.metrics import score
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.runtime.distributed import SINGLE_PROCESS

SETS = ("reels-1min", "scenes", "objects", "actions")


def main(data: Path) -> None:
    sets = [read_manifest(data / f"{name}.jsonl") for name in SETS]
    everything, rows = [sample for samples in sets for sample in samples], []
    for quality in ("fast", "balanced", "best"):
        answers = model_answers(everything, Session(quality=quality), SINGLE_PROCESS)
        figures = [score(samples, answers) for samples in (*sets, everything)]
        rows.append([quality, *map(both, figures), f"{figures[-1]['balanced_accuracy']:.0f}"])
    print_table(["Quality", *SETS, "Together", "Found/absent"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
