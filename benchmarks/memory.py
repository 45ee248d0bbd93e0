"""What memory and the cascade are worth, on generated video: the tables of docs/reproducing.md.

usage: memory.py FOLDER [VARIANT...]

One narrow encoder is trained from pixels, with decoders that have no memory, so it favours none
of those that do. It is then frozen, and each variant's decoders are trained from scratch on its
features, in about two minutes each. FOLDER keeps what is done, so the same command resumes.
"""

import json
import sys
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tables import print_table
from timm.optim import Muon

from artstvg_cli import Session
from artstvg_cli.core.files import write_text
from artstvg_cli.core.settings import configure
from artstvg_cli.datasets.catalog import load_dataset
from artstvg_cli.datasets.samples import Dataset, by_video
from artstvg_cli.evaluation.overlap import best_overlap
from artstvg_cli.paper.checkpoint import load_paper_model
from artstvg_cli.paper.network import PaperNetwork, Words, token_ids
from artstvg_cli.paper.span import most_likely_answer
from artstvg_cli.paper.training.clips import target
from artstvg_cli.paper.training.objective import loss_terms
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.paper.training.run import train
from artstvg_cli.runtime.distributed import SINGLE_PROCESS
from artstvg_cli.video import FrameReader, probe

NARROW = Path(__file__).parents[1] / "examples/paper/narrow.toml"
FAMILIES = ("synthetic-past", "synthetic")
TRAINING_VIDEOS, SEEDS, STEPS, BATCH, RATE = 500, 3, 1000, 8, 5e-3
TESTS = [f"{family}-{length}" for family in FAMILIES for length in ("20s", "3min")]
SPANS = {"start and end": 0.0, "inside too": 1.0}
VARIANTS = {
    "Selected, the default": {},
    "No temporal memory": {"temporal_memory": "none"},
    "All temporal memory": {"temporal_memory": "all"},
    "All, with no ages": {"temporal_memory": "all", "known_ages": 0},
    "No spatial memory": {"spatial_memory": "none"},
    "No cascade": {"cascade": False},
    "No gate or ages, 2 deviations": {
        "gated_memory": False,
        "known_ages": 0,
        "boundary_deviations": 2.0,
    },
}
GRID, SIZE_PX = (4, 6), (240, 160)


class Features(NamedTuple):
    fused: torch.Tensor  # [queries, T, tokens, C] in fp16
    is_word: torch.Tensor  # [queries, N]
    inside: torch.Tensor  # [queries, T]
    box: torch.Tensor  # [queries, T, 4]
    times_s: torch.Tensor  # [T]


@cache
def samples_of(name: str, split: str) -> list:
    samples = load_dataset(name, None, split, lazily=True).samples
    return [replace(s, id=name + s.id) for s in samples if int(s.video.stem) < TRAINING_VIDEOS]


def recipe_with(**decoder) -> Recipe:
    pairs = [f"model.decoder.{key}={json.dumps(value)}" for key, value in decoder.items()]
    return configure(Recipe(), [NARROW], pairs)


@cache
def encoder(folder: Path):
    if not (path := folder / "encoder.safetensors").exists():
        recipe = recipe_with(spatial_memory="none", temporal_memory="none")
        samples = [s for family in FAMILIES[::-1] for s in samples_of(f"{family}-20s", "train")]
        both = Dataset("both sets", samples)
        train(
            recipe,
            both,
            None,
            path,
            inits=[],
            session=Session("paper", "cpu"),
            processes=SINGLE_PROCESS,
            say=print,
        )
    return load_paper_model(path)


@cache
@torch.no_grad()
def features(folder: Path, name: str, split: str) -> Features:
    if not (path := folder / f"{name}-{split}.safetensors").exists():
        model, samples = encoder(folder), samples_of(name, split)
        network, config = model.network, model.network.config
        words = network.encode_text(token_ids(model.tokenizer, [s.query for s in samples], 30))
        fused, labels = [], []
        for video, group in by_video(samples).items():
            group[0].prepare()
            reader = FrameReader(probe(video), config.fps, config.max_side_px, enlarge=True)
            frames = list(reader.frames())
            rgb = torch.from_numpy(np.stack([frame.rgb for frame in frames[:1] + frames]))
            times_s = np.array([frame.time_s for frame in frames])
            asked = Words(*(x[len(labels) : len(labels) + len(group)] for x in words))
            fused.append(network.fuse(network.encode_frames(rgb), asked).half())
            labels += [target(sample, times_s, SIZE_PX) for sample in group]
        inside, box = (torch.from_numpy(np.stack(x)) for x in zip(*labels, strict=True))
        found = Features(torch.cat(fused), words.valid, inside, box.float(), torch.tensor(times_s))
        save_file(found._asdict(), path)
    return Features(**load_file(path))


def decode(network: PaperNetwork, data: Features, rows):
    return network.decode(data.fused[rows], GRID, Words(None, data.is_word[rows]))[0]


def fit(sets: list[Features], recipe: Recipe, seed: int) -> PaperNetwork:
    torch.manual_seed(seed)
    network = PaperNetwork(recipe.model).train()
    learning = list(network.cascade.parameters())
    optimiser = Muon(learning, RATE, weight_decay=recipe.training.weight_decay, nesterov=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 30) * (1 - step / STEPS)
    )
    for data in islice(cycle(sets), STEPS):
        rows = torch.randint(len(data.fused), (BATCH,))
        guess = decode(network, data, rows)
        terms = loss_terms(guess.box, guess.timing, data.inside[rows], data.box[rows], recipe.loss)
        terms.sum().backward()
        torch.nn.utils.clip_grad_norm_(learning, recipe.training.clip_norm)
        optimiser.step(), optimiser.zero_grad(), schedule.step()
    return network.eval()


@torch.no_grad()
def overlaps(network: PaperNetwork, data: Features, samples) -> dict:
    """Each query's vIoU and tIoU, for each way of choosing a span."""
    guesses = [decode(network, data, rows) for rows in torch.arange(len(samples)).split(16)]
    outputs = torch.cat([torch.cat([x.box, x.timing], -1) for x in guesses]).double().numpy()
    times_s, fps, found = data.times_s.numpy(), network.config.fps, {}
    for name, weight in SPANS.items():
        config = replace(network.config, inside_weight=weight)
        shape = times_s, times_s[-1] + 1 / fps, SIZE_PX, config, fps
        found[name] = [
            best_overlap(most_likely_answer(sample.query, rows, *shape), sample)
            for sample, rows in zip(samples, outputs, strict=True)
        ]
    return found


def measured(folder: Path, variant: str, seed: int) -> dict:
    if not (path := folder / f"{variant}-{seed}.json").exists():
        sets = [features(folder, f"{family}-20s", "train") for family in FAMILIES]
        network = fit(sets, recipe_with(**VARIANTS[variant]), seed)
        found = {
            name: overlaps(network, features(folder, name, "test"), samples_of(name, "test"))
            for name in TESTS
        }
        write_text(path, json.dumps(found))
    return json.loads(path.read_text())


def cell(runs: list[dict], name: str, span: str) -> str:
    """m_tIoU with its 95% interval over seeds and videos, and m_vIoU."""
    scores = 100 * np.array([run[name][span] for run in runs])  # [seeds, queries, 2]
    video = np.unique([s.video.stem for s in samples_of(name, "test")], return_inverse=True)[1]
    rng, videos, means = np.random.default_rng(0), video.max() + 1, []
    for _ in range(1000):
        times = np.bincount(rng.integers(videos, size=videos), minlength=videos)[video]
        means.append(np.average(rng.choice(scores, len(scores))[..., 1].mean(0), weights=times))
    low, high = np.quantile(means, [0.025, 0.975])
    return f"{scores[..., 1].mean():.1f} ({low:.0f} to {high:.0f}) / {scores[..., 0].mean():.1f}"


def main(folder: Path, variants) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    encoder(folder)  # it is trained here, since `features` runs without gradients
    runs = {name: [measured(folder, name, seed) for seed in range(SEEDS)] for name in variants}
    for span in SPANS:
        rows = [
            [name, *(cell(group, test, span) for test in TESTS)] for name, group in runs.items()
        ]
        print_table([f"Spans by {span}", *TESTS], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or VARIANTS)
