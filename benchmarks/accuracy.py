"""The accuracy table of docs/evaluation.md: shipped model, training-free prior and baseline.

usage: accuracy.py DATA

DATA holds SET.jsonl for each set, train.jsonl, and the baseline's predictions in baseline/.
"""

import sys
from pathlib import Path

import numpy as np

from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.metrics import best_overlap, interval, score
from artstvg_cli.evaluation.run import model_answers, saved_answers

SETS = ("reels-1min", "reels-3min", "scenes", "objects", "actions")


def main(data: Path) -> None:
    sets = {name: read_manifest(data / f"{name}.jsonl") for name in SETS}
    baseline = {}
    for name, samples in sets.items():
        baseline |= saved_answers(samples, data / "baseline" / f"{name}.jsonl")
    everything = [sample for samples in sets.values() for sample in samples]
    trained, prior = (
        model_answers(everything, model, "auto", True, lambda *_: None)
        for model in ("open", "prior")
    )
    met = {sample.query for sample in read_manifest(data / "train.jsonl")}
    sets["reels-1min, new sentences"] = [s for s in sets["reels-1min"] if s.query not in met]

    print("| Set | Queries (absent) | Baseline | Prior | Trained | 95% interval", end=" ")
    print("| Gain over the prior | Found/absent |\n" + "|---" * 8 + "|")
    for name, samples in sets.items():
        *_, ours = scores = [score(samples, answers) for answers in (baseline, prior, trained)]
        measure, column = ("m_tIoU", 1) if ours["m_vIoU"] is None else ("m_vIoU", 0)
        gains = [
            best_overlap(trained[s.id], s.events)[column]
            - best_overlap(prior[s.id], s.events)[column]
            for s in samples
            if s.events
        ]
        cells = [
            name,
            f"{ours['queries']} ({ours['absent']})",
            *(" / ".join(f"{s[m]:.1f}" for m in ("m_tIoU", "m_vIoU") if s[m]) for s in scores),
            "{:.0f} to {:.0f}".format(*ours[f"{measure}_interval"]),
            "{:+.1f} ({:+.1f} to {:+.1f})".format(100 * np.mean(gains), *interval(gains)),
            f"{ours['balanced_accuracy']:.0f}" if ours["absent"] else "",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
