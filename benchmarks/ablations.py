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
from artstvg_cli.evaluation.metrics import estimate
from artstvg_cli.evaluation.overlap import best_overlap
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
    grounder, scores = load_grounder("open", "auto", True, verifier="none"), {}
    for name, model in models.items():
        grounder.model = load_model(model)  # the encoder, and so the queries' embeddings, stay
        answers = model_answers([sample for own in sets for sample in own], grounder, ALONE)
        scores[name] = [
            np.array([best_overlap(answers[s.id], s)[not s.has_boxes] for s in own]) for own in sets
        ]
    rows = [[name, *map(cell, own, scores["Shipped"], sets)] for name, own in scores.items()]
    print_table(["Decoders", *SETS], rows)


def cell(own, shipped, samples) -> str:
    """The mean; then its interval, or for a variant that of its difference from the shipped."""
    values, videos = own if own is shipped else own - shipped, [str(s.video) for s in samples]
    groups = (values[np.array(videos) == video] for video in sorted(set(videos)))
    _, bounds = estimate([[(group.sum(), len(group))] for group in groups])
    form = " ({:.0f} to {:.0f})" if own is shipped else " ({:+.1f} to {:+.1f})"
    return f"{100 * own.mean():.1f}" + (form.format(*bounds) if bounds else "")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
