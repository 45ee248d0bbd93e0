"""`artstvg train --model paper`, start to finish. The same command again resumes it."""

import json
import math
import random
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from artstvg_cli.core.files import require_writable, sha256
from artstvg_cli.core.settings import override
from artstvg_cli.datasets.samples import Dataset, Sample, by_input
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.evaluation.metrics import HEADLINE, score
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.paper.checkpoint import save_paper_model, stored_config
from artstvg_cli.paper.training.clips import Clip, Clips, mirrored
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.paper.training.start import starting_model
from artstvg_cli.paper.training.trainer import Trainer
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.distributed import ProcessGroup
from artstvg_cli.runtime.storage import reading
from artstvg_cli.session import Session

_LOG_EVERY = 50  # steps, where stderr is not a terminal


def train(
    recipe: Recipe,
    training_set: Dataset,
    validation_set: Dataset | None,
    output: Path,
    *,
    inits: Sequence[Path],
    session: Session,
    processes: ProcessGroup,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """Write the last step's moving average to `output`, and return a report.

    Validation picks nothing, because HC-STVG's validation set is also the one that is reported.
    """
    config, run = recipe.training, recipe.run
    if config.batch_clips % processes.size:
        raise UsageError(
            f"training.batch_clips must be a multiple of the {processes.size} processes"
        )
    runtime = session.runtime
    if runtime.device.type != "cuda" or not run.mixed_precision:
        runtime = replace(runtime, dtype=torch.float32)
    samples = _trainable(training_set)
    steps = config.steps or math.ceil(config.epochs * len(samples) / config.batch_clips)
    folder = output.with_suffix(".run")
    recipe = _as_begun(recipe, state := folder / "state.safetensors")
    identity = _identity(recipe, training_set, inits)
    require_writable(folder)
    _require_same_run(state, identity, processes)
    sentences = [text for sample in samples for text in (sample.query, mirrored(sample.query))]
    trainer = Trainer(
        starting_model(recipe, sentences, inits, say), recipe, steps, runtime, processes
    )
    if state.exists():
        trainer.restore(state)
        say(f"Resuming from step {trainer.done} of {steps}")
    held_out = _some(validation_set.samples if validation_set else [], run.validation_samples)
    validation: dict[str, Any] = {}
    batches = _batches(Clips(samples, recipe), trainer.done, steps, runtime, processes)
    bar = tqdm(
        batches,
        "training",
        steps,
        initial=trainer.done,
        disable=None if processes.is_main else True,
    )
    log = _curves(folder, trainer.done + 1, say) if processes.is_main else nullcontext()
    with closing(batches), log as curves:
        for clips in bar:
            known = set(trainer.unreadable)
            figures, is_last = trainer.step(clips), trainer.done == steps
            for key in trainer.unreadable.keys() - known:
                say(f"warning: {key} is left out: {trainer.unreadable[key]}")
            bar.set_postfix(loss=f"{figures['loss/total']:.3f}", refresh=False)
            if bar.disable and trainer.done % _LOG_EVERY == 0:
                say(f"step {trainer.done} of {steps}: loss {figures['loss/total']:.3f}")
            if held_out and (is_last or trainer.done % run.validate_every == 0):
                latest = session.with_options(model=trainer.model, device=runtime)
                answers = model_answers(held_out, latest, processes)
                validation = score(held_out, answers)
                shown = {n: validation[n] for n in HEADLINE if validation[n] is not None}
                figures |= {f"validation/{name}": value for name, value in shown.items()}
                say(f"step {trainer.done}, validation: {json.dumps(shown)}")
            if curves:
                for name, value in figures.items():
                    curves.add_scalar(name, value, trainer.done)
            if not is_last and trainer.done % run.save_every == 0:
                if curves:
                    curves.flush()
                trainer.save(state, identity)
    unreadable = training_set.unreadable | processes.merge_dicts(trainer.unreadable)
    if processes.is_main:
        save_paper_model(trainer.model, output)
        state.unlink(missing_ok=True)
    report = {"samples": len(samples), "steps": steps, "unreadable": unreadable}
    return report | {"validation": validation} | ({"curves": str(folder)} if curves else {})


def _curves(
    folder: Path, first_step: int, say: Callable[[str], None]
) -> AbstractContextManager[Any]:
    if not find_spec("tensorboard"):
        say("warning: no curves are written; `pip install tensorboard` adds them")
        return nullcontext()
    from torch.utils.tensorboard import SummaryWriter

    return SummaryWriter(folder, purge_step=first_step)


def _trainable(dataset: Dataset) -> list[Sample]:
    """Leave out the samples with no event, since the paper's loss is not defined for them."""
    samples = [sample for sample in dataset.samples if sample.events]
    if not all(sample.has_boxes for sample in samples):
        raise ArtstvgError(f"{dataset.name} cannot be trained on: {dataset.note}")
    return samples


def _as_begun(recipe: Recipe, state: Path) -> Recipe:
    """Give a saved run of version 1 the defaults that it began with, so its command resumes it."""
    if not state.exists():
        return recipe
    with reading(state) as header:
        if header["version"] > 1:
            return recipe
        then = asdict(stored_config(1, header["identity"]["model"]))
    changes = {name: then[name] for name in ("rating", "inside_weight")}
    names = "gated_memory", "known_ages", "boundary_deviations"
    changes["decoder"] = {name: then["decoder"][name] for name in names}
    return override(recipe, {"model": changes})


def _identity(recipe: Recipe, dataset: Dataset, inits: Sequence[Path]) -> dict[str, Any]:
    """Return the settings that must not change when a run resumes, as plain JSON values."""
    parts = {name: asdict(getattr(recipe, name)) for name in ("model", "loss", "training")}
    files = {"labels": dataset.sha256, "--init": [sha256(path) for path in inits]}
    return dict(json.loads(json.dumps(parts | files)))


def _require_same_run(state: Path, identity: dict[str, Any], processes: ProcessGroup) -> None:
    if len(set(processes.all_gather(state.exists()))) > 1:
        raise ArtstvgError(f"{state}: not every machine has this file; it must be on a shared disk")
    if state.exists():
        with reading(state) as header:
            model = stored_config(header["version"], header["identity"]["model"])
            saved = header["identity"] | {"model": json.loads(json.dumps(asdict(model)))}
            saved["loss"] = {"velocity": 0.0} | saved["loss"]  # earlier releases had no such loss
            changed = [name for name in identity if saved[name] != identity[name]]
        if changed:
            raise ArtstvgError(
                f"{state}: this unfinished run differs in {' and '.join(changed)}; "
                "repeat its command, or give another name with -o"
            )
    if processes.is_main:
        for leftover in state.parent.glob(".*.part"):  # left by a save that was killed
            leftover.unlink()


def _some(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Pick samples video by video, since a video's second sentence costs next to nothing."""
    groups = by_input(samples)
    return [s for group in random.Random(0).sample(groups, len(groups)) for s in group][:count]


def _batches(
    clips: Clips, done: int, steps: int, runtime: Runtime, processes: ProcessGroup
) -> Generator[list[Clip], None, None]:
    size = clips.recipe.training.batch_clips
    loader = DataLoader(
        clips,
        batch_size=None,
        sampler=processes.shard(range(done * size, steps * size)),
        num_workers=clips.recipe.run.workers,
        pin_memory=runtime.device.type == "cuda",
    )
    batch = []
    for clip in loader:
        if isinstance(clip, ArtstvgError):
            raise clip
        batch.append(clip)
        if len(batch) == size // processes.size:
            yield batch
            batch = []
