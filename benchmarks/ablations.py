"""What memory and the cascade add: the shipped decoders against variants trained in the same way.

usage: ablations.py DATA FOLDER

DATA is as for accuracy.py. Each variant is trained once and kept in FOLDER, so a rerun goes on.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.cascade.config import DecoderConfig
from artstvg_cli.datasets.manifest import read_manifest, read_training_set
from artstvg_cli.evaluation.metrics import estimate
from artstvg_cli.evaluation.overlap import best_overlap
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.runtime.distributed import SINGLE_PROCESS
from artstvg_cli.search.checkpoint import save_checkpoint
from artstvg_cli.training import run
from artstvg_cli.training.crowds import stills_in

SETS = ("reels-1min", "reels-3min", "scenes", "objects", "actions")
VARIANTS = {
    "No memory": {"spatial_memory": "none", "temporal_memory": "none"},
    "All memory": {"spatial_memory": "all", "temporal_memory": "all"},
    "Parallel decoders": {"cascade": False},
}


def main(data: Path, folder: Path) -> None:
    session = Session(verifier="none")

    @cache
    def training_data() -> run.TrainingData:
        samples = read_training_set([data / "train.jsonl", data / "train-objects.jsonl"])
        backdrops = [data / "videos/train-bottles.mp4", *sorted(data.glob("train-clips/*.mp4"))]
        stills = stills_in(data / "train-people")
        return run.prepare(session, samples, run.Options(backdrops=backdrops, stills=stills))

    folder.mkdir(parents=True, exist_ok=True)
    models: dict[str, str | Path] = {"Shipped": "open"}
    for name, changes in VARIANTS.items():
        models[name] = path = folder / f"{name.lower().replace(' ', '-')}.safetensors"
        if not path.exists():
            decoder = replace(DecoderConfig(), **changes)
            save_checkpoint(run.train_decoders(training_data(), decoder, run.EPOCHS, 0)[0], path)
    models["Training-free prior"] = "prior"

    sets = [[s for s in read_manifest(data / f"{name}.jsonl") if s.events] for name in SETS]
    scores = {}
    for name, model in models.items():
        variant = session.with_options(model=model)
        answers = model_answers(
            [sample for group in sets for sample in group], variant, SINGLE_PROCESS
        )
        scores[name] = [
            np.array([best_overlap(answers[s.id], s)[not s.has_boxes] for s in group])
            for group in sets
        ]
    rows = [[name, *map(cell, group, scores["Shipped"], sets)] for name, group in scores.items()]
    print_table(["Decoders", *SETS], rows)


def cell(values, shipped, samples) -> str:
    """The mean; then its interval, or for a variant that of its difference from the shipped."""
    is_shipped, mean = values is shipped, values.mean()
    values, videos = values if is_shipped else values - shipped, [str(s.video) for s in samples]
    groups = (values[np.array(videos) == video] for video in sorted(set(videos)))
    _, bounds = estimate([[(group.sum(), len(group))] for group in groups])
    form = " ({:.0f} to {:.0f})" if is_shipped else " ({:+.1f} to {:+.1f})"
    return f"{100 * mean:.1f}" + (form.format(*bounds) if bounds else "")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
