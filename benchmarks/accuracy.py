"""The tables of docs/evaluation.md for the sets that nothing was fitted on.

usage: accuracy.py DATA [SET...]

DATA holds SET.jsonl for each set, train.jsonl, and the baseline's predictions in baseline/.
"""

import sys
from pathlib import Path

import numpy as np
from tables import both, print_table, with_interval

from artstvg_cli import Session
from artstvg_cli.datasets.manifest import read_manifest, read_predictions
from artstvg_cli.evaluation.metrics import score
from artstvg_cli.evaluation.overlap import best_overlap
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.runtime.distributed import SINGLE_PROCESS

SETS = ("wild-time", "actions", "scenes", "objects", "reels-1min", "reels-3min")


def main(data: Path, names) -> None:
    sets = {name: read_manifest(data / f"{name}.jsonl") for name in names}
    baseline = {}
    for path in (data / "baseline").glob("*.jsonl"):
        baseline |= read_predictions(path)
    everything = [sample for samples in sets.values() for sample in samples]
    session = Session()
    answers = model_answers(everything, session, SINGLE_PROCESS)
    first = model_answers(everything, session.with_options(verifier="none"), SINGLE_PROCESS)
    met = {sample.query for sample in read_manifest(data / "train.jsonl")}
    new = [sample for sample in sets.get("reels-1min", ()) if sample.query not in met]
    groups = sets | ({"reels-1min, new sentences": new} if new else {})

    rows = []
    for name, samples in groups.items():
        theirs, before, ours = (score(samples, x) for x in (baseline, first, answers))
        bounds = ours["m_vIoU_interval"] or ours["m_tIoU_interval"]
        rows.append(
            [
                name,
                f"{ours['queries']} ({ours['absent']})",
                *map(both, (theirs, before, ours)),
                "{:.0f} to {:.0f}".format(*bounds) if bounds else "",
                *(
                    ", ".join(f"{x[key]:.0f}" for x in (before, ours) if x[key] is not None)
                    for key in ("answered", "hit_f1")
                ),
                with_interval(ours, "calibration_error"),
            ]
        )
    headings = "Set", "Queries (absent)", "Baseline", "First pass", "Verified", "95% interval"
    print_table([*headings, "Answered", "Hit F1", "Calibration error"], rows)
    print_table(
        ["Set", "Wrong event", "Wrong person", "Loose box", "Wrong ends"],
        [[name, *causes(sets[name], answers)] for name in names if name in SETS[2:]],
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
    main(Path(sys.argv[1]), sys.argv[2:] or SETS)
