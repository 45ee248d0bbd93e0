"""The ablation table of docs/evaluation.md: the shipped decoders against others trained alike.

usage: ablations.py DATA FOLDER

DATA is as for accuracy.py. Each variant is trained once and kept in FOLDER, so a rerun goes on.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from tables import print_table

from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.datasets.manifest import read_manifest, read_training_set
from artstvg_cli.evaluation.metrics import best_overlap, interval
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.models import load_grounder
from artstvg_cli.open.checkpoint import load_model, save_model
from artstvg_cli.open.training import run
from artstvg_cli.runtime.distributed import ALONE

SETS = ("reels-1min", "reels-3min", "scenes", "objects", "actions")
VARIANTS = {
    "No memory": {"spatial_memory": "none", "temporal_memory": "none"},
    "All memory": {"spatial_memory": "all", "temporal_memory": "all"},
    "Parallel decoders": {"cascade": False},
}


def main(data: Path, folder: Path) -> None:
    @cache
    def material() -> run.Material:
        samples = read_training_set([data / "train.jsonl", data / "train-objects.jsonl"])
        return run.prepare(samples, [data / "videos" / "train-bottles.mp4"], run.SCENES, 0, "auto")

    folder.mkdir(parents=True, exist_ok=True)
    models: dict[str, str | Path] = {"Shipped": "open"}
    for name, changes in VARIANTS.items():
        models[name] = path = folder / f"{name.lower().replace(' ', '-')}.safetensors"
        if not path.exists():
            decoder = replace(DecoderConfig(), **changes)
            save_model(run.train_decoders(material(), decoder, run.EPOCHS, 0)[0], path)
    models["Training-free prior"] = "prior"

    sets = [[s for s in read_manifest(data / f"{name}.jsonl") if s.events] for name in SETS]
    grounder, scores = load_grounder("open", "auto", True), {}
    for name, model in models.items():
        grounder.model = load_model(model)  # the encoder, and so the queries' embeddings, stay
        answers = model_answers([sample for own in sets for sample in own], grounder, ALONE)
        scores[name] = [
            np.array([best_overlap(answers[s.id], s)[not s.has_boxes] for s in own]) for own in sets
        ]
    rows = [[name, *map(cell, own, scores["Shipped"])] for name, own in scores.items()]
    print_table(["Decoders", *SETS], rows)


def cell(own, shipped) -> str:
    """The mean; then its interval, or for a variant that of its difference, query by query."""
    if own is shipped:
        return "{:.1f} ({:.0f} to {:.0f})".format(100 * own.mean(), *interval(list(own)))
    return "{:.1f} ({:+.1f} to {:+.1f})".format(100 * own.mean(), *interval(list(own - shipped)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
