"""Getting an answer for every sample: from a model, or from a file of predictions."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from artstvg_cli.core.files import require_writable
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import QUERY_FAILED, TimedBox, Tube
from artstvg_cli.datasets.check import require_whole
from artstvg_cli.datasets.manifest import Predictions, read_predictions, write_predictions
from artstvg_cli.datasets.samples import Dataset, Sample, by_input
from artstvg_cli.errors import ArtstvgError, UnreadableError
from artstvg_cli.evaluation.official import read_submission
from artstvg_cli.outputs.names import fresh_path
from artstvg_cli.runtime.distributed import ProcessGroup
from artstvg_cli.session import Session
from artstvg_cli.video import FileFootage, probe

OnProgress = Callable[[int, int], None]  # called with the number of videos done, and the total


class Journal:
    """An unfinished run's answers, a file for each video, so that any process can add to it.

    `key` names all that the answers depend on. A finished run removes its journal.
    """

    def __init__(self, parent: Path, key: str) -> None:
        self.folder = parent / f".unfinished-eval-{_digest(key)}"
        require_writable(self.folder)

    def path(self, group: Sequence[Sample]) -> Path:
        return self.folder / f"{_digest(group[0].id)}.jsonl"

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def saved_answers(dataset: Dataset, path: Path) -> Predictions:
    """Read our own JSON lines, or for a benchmark a `.json` file in its submission format."""
    if path.suffix.lower() == ".json" and dataset.samples[0].labels:
        saved: Predictions = dict(read_submission(path, dataset.samples))
    else:
        saved = read_predictions(path)
    if missing := [sample.id for sample in dataset.samples if sample.id not in saved]:
        raise ArtstvgError(
            f"{path}: no prediction for {len(missing)} of {len(dataset.samples)} queries, "
            f"such as {missing[0]!r}"
        )
    return {sample.id: saved[sample.id] for sample in dataset.samples}


def run_and_save(
    dataset: Dataset,
    session: Session,
    folder: Path,
    processes: ProcessGroup,
    on_progress: OnProgress,
) -> tuple[Predictions, Path | None]:
    """Return the answers, and in the main process the file in `folder` that it saved them to."""
    key = f"{dataset.name} {dataset.sha256} {len(dataset.samples)} {session.identity}"
    journal = Journal(folder, key)
    answers = model_answers(dataset.samples, session, processes, journal, on_progress)
    if not processes.is_main:
        return answers, None
    with fresh_path(folder, f"{dataset.name}-predictions", ".jsonl") as path:
        write_predictions(path, answers)
    journal.remove()
    return answers, path


def model_answers(
    samples: Sequence[Sample],
    session: Session,
    processes: ProcessGroup,
    journal: Journal | None = None,
    on_progress: OnProgress | None = None,
) -> Predictions:
    """Search each video once. Each process takes a shard of them, and all get every answer."""
    groups, local = processes.shard(by_input(samples)), Predictions()
    for group in groups:
        if journal and journal.path(group).exists():
            local |= read_predictions(journal.path(group))
    session.prepare(sample.query for group in groups for sample in group if sample.id not in local)
    for done, group in enumerate(groups):
        if on_progress:
            on_progress(done, len(groups))
        if all(sample.id in local for sample in group):
            continue
        try:
            answers = _answer(session, group)
        except UnreadableError as error:  # not journalled: the file may be mended before a rerun
            local |= {sample.id: str(error) for sample in group}
            continue
        local |= answers
        if journal:
            write_predictions(journal.path(group), answers)
    everyone = processes.merge_dicts(local)
    return {sample.id: everyone[sample.id] for sample in samples}


def _answer(session: Session, group: Sequence[Sample]) -> Predictions:
    info = probe(group[0].video, group[0].span_s)
    result = session.search(FileFootage(info), Request(tuple(sample.query for sample in group)))
    damage = None if result.damage == QUERY_FAILED else result.damage
    require_whole(group, result.examined_s[1], damage)
    # Copies of the benchmarks circulate at other sizes than were labelled.
    width, height = group[0].labels.size_px if group[0].labels else (info.width, info.height)
    scale = (width / info.width, height / info.height) * 2

    def scaled(tube: Tube) -> Tube:
        boxes = (
            TimedBox(b.time, tuple(round(x * s, 2) for x, s in zip(b.box, scale, strict=True)))
            for b in tube.boxes
        )
        return replace(tube, boxes=tuple(boxes))

    return {
        sample.id: f"its search failed ({a.error})"
        if a.error
        else replace(a.map_tubes(scaled), timeline=None)
        for sample, a in zip(group, result.results, strict=True)
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
