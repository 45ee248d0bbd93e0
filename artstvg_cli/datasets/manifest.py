"""Manifests of labelled queries, and predictions for them: one JSON object a line."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from artstvg_cli.core.files import TOO_DEEP, atomic_path, read_text, write_text
from artstvg_cli.core.request import check_queries
from artstvg_cli.core.results import QueryResult, as_saved, make_tube
from artstvg_cli.core.validation import MALFORMED, Number, explain, validated
from artstvg_cli.datasets.samples import Sample
from artstvg_cli.errors import ArtstvgError, UsageError

T = TypeVar("T")
Predictions = dict[str, QueryResult | str]  # by id: the answer, or why the video was unreadable


class _Event(BaseModel):
    start: Number
    end: Number
    boxes: list[tuple[Number, Number, Number, Number, Number]] | None = None  # a time, and corners
    subject: int | None = None  # equal for the events of one person or thing


class _Record(BaseModel, coerce_numbers_to_str=True):
    id: str
    video: str
    query: str
    events: list[_Event]
    kind: str | None = None


def read_manifest(path: Path) -> list[Sample]:
    def parse(data: Any) -> Sample:
        record = _Record.model_validate(data)
        check_queries([record.query])
        events = tuple(
            replace(make_tube(e.start, e.end, e.boxes or ()), subject=e.subject)
            for e in record.events
        )
        video = path.parent / record.video.replace("\\", "/")
        return Sample(record.id, video, record.query, events, kind=record.kind)

    return list(_read_records(path, parse).values())


def read_training_set(
    paths: Iterable[Path], needs_boxes: Callable[[list[Sample]], bool] = lambda samples: True
) -> list[Sample]:
    """The samples of several manifests, under ids that stay unique.

    `needs_boxes` is given a manifest's samples that have only times, and may refuse them.
    """
    samples = []
    for number, path in enumerate(paths):
        in_file = read_manifest(path)
        unboxed = [sample for sample in in_file if not all(x.boxes for x in sample.events)]
        if unboxed and needs_boxes(unboxed):
            raise ArtstvgError(f"{path}: {unboxed[0].id!r} has an event without boxes to train on")
        # Training uses `kind` itself, to mark the samples that it composes.
        samples += [replace(sample, id=f"{number}:{sample.id}", kind=None) for sample in in_file]
        if not any(sample.events for sample in in_file):
            raise ArtstvgError(f"{path}: no query has an event to train on")
    return samples


def write_manifest(path: Path, samples: Iterable[Sample]) -> None:
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for sample in samples:
            events = [
                {"start": e.start, "end": e.end, "boxes": [[b.time, *b.box] for b in e.boxes]}
                for e in sample.events
            ]
            video = sample.video.relative_to(path.parent).as_posix()
            record = {"id": sample.id, "video": video, "query": sample.query, "events": events}
            print(json.dumps(record), file=file)


def read_predictions(path: Path) -> Predictions:
    def parse(record: Any) -> QueryResult | str:
        if "unreadable" in record:
            return str(record["unreadable"])
        return validated(QueryResult, {"query": ""} | record)

    return _read_records(path, parse)


def write_predictions(path: Path, predictions: Predictions) -> None:
    records = (
        {"id": key} | ({"unreadable": answer} if isinstance(answer, str) else as_saved(answer))
        for key, answer in predictions.items()
    )
    write_text(path, "".join(json.dumps(record) + "\n" for record in records))


def _read_records(path: Path, parse: Callable[[Any], T]) -> dict[str, T]:
    records: dict[str, T] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            if (key := str(record["id"])) in records:
                raise ValueError(f"the id {key!r} is used twice")
            records[key] = parse(record)
        except json.JSONDecodeError as error:
            raise ArtstvgError(
                f"{path}, line {number}: not one JSON object ({error.msg}, column {error.colno})"
            ) from error
        except RecursionError as error:
            raise ArtstvgError(f"{path}, line {number}: {TOO_DEEP}") from error
        except UsageError as error:
            raise ArtstvgError(f"{path}, line {number}: {error}") from error
        except MALFORMED as error:
            raise ArtstvgError(f"{path}, line {number}: {explain(error)}") from error
    if not records:
        raise ArtstvgError(f"{path}: the file has no records")
    return records
