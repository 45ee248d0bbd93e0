"""The accuracy tables of docs/evaluation.md: scores beside the baseline's, and errors by cause.

usage: accuracy.py DATA

DATA holds SET.jsonl for each set, train.jsonl, and the baseline's predictions in baseline/.
"""

import sys
from pathlib import Path

import numpy as np
from tables import both, print_table

from artstvg_cli.datasets.manifest import read_manifest, read_predictions
from artstvg_cli.evaluation.metrics import best_overlap, score
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.models import load_grounder
from artstvg_cli.runtime.distributed import ALONE

SETS = ("reels-1min", "reels-3min", "scenes", "objects", "actions")
EXTRAS = ("balanced_accuracy", "calibration_error", "repeat_recall")


def main(data: Path) -> None:
    sets = {name: read_manifest(data / f"{name}.jsonl") for name in SETS}
    baseline = {}
    for name in SETS:
        baseline |= read_predictions(data / "baseline" / f"{name}.jsonl")
    everything = [sample for samples in sets.values() for sample in samples]
    answers = model_answers(everything, load_grounder("open", "auto", True), ALONE)
    met = {sample.query for sample in read_manifest(data / "train.jsonl")}
    new = [sample for sample in sets["reels-1min"] if sample.query not in met]

    rows = []
    for name, samples in (sets | {"reels-1min, new sentences": new, "All": everything}).items():
        ours = score(samples, answers)
        bounds = ours["m_vIoU_interval"] or ours["m_tIoU_interval"]
        rows.append(
            [
                name,
                f"{ours['queries']} ({ours['absent']})",
                both(score(samples, baseline)),
                both(ours),
                "{:.0f} to {:.0f}".format(*bounds),
                *("" if ours[key] is None else f"{ours[key]:.0f}" for key in EXTRAS),
            ]
        )
    headings = "Set", "Queries (absent)", "Baseline", "artstvg", "95% interval"
    print_table([*headings, "Found/absent", "Calibration error", "Repeats found"], rows)
    print_table(
        ["Set", "Wrong event", "Wrong person", "Loose box", "Wrong ends"],
        [[name, *causes(samples, answers)] for name, samples in sets.items() if name != "actions"],
    )


def causes(samples, answers) -> list[str]:
    """The points of m_vIoU that a perfect fix of each cause would gain, and for how many queries.

    A wrong event or person, once fixed, is taken to score as the right ones do.
    """
    v_iou, t_iou = np.array([best_overlap(answers[s.id], s) for s in samples if s.events]).T
    box_iou = v_iou / t_iou.clip(min=1e-9)
    elsewhen = t_iou < 0.1
    elsewhere = ~elsewhen & (box_iou < 0.3)
    right = ~elsewhen & ~elsewhere
    usual = v_iou[right].mean()
    fixes = [(elsewhen, usual), (elsewhere, usual), (right, t_iou), (right, box_iou)]
    return [
        f"{100 * (which * (fixed - v_iou)).mean():.1f} ({which.sum()})" for which, fixed in fixes
    ]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
