"""`artstvg eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import (
    EXIT_PARTIAL,
    count_progress,
    print_stderr,
    print_table,
    print_unreadable,
    printable,
)
from artstvg_cli.core.files import DEFAULT_FOLDER, require_new, require_writable, write_text
from artstvg_cli.errors import UsageError

_TRUST = {"answered": "Answered", "hit_f1": "Hit F1", "idf1": "IDF1", "top_five": "Top five"}
_SHOWN_WRONG = 50
_MEASURES = {
    "false_alarms": "False alarms: {}",
    "false_alarms_per_hour": "False alarms in an hour of one query: {:.1f}",
    "listed": "Present targets with a right tube, found or possible: {:.1f}%",
    "clear": "Absent targets with neither: {:.1f}%",
    "balanced_accuracy": "Found or absent: {:.1f}% balanced accuracy",
    "repeat_recall": "Repeated events: {:.1f}% found",
    "calibration_error": "Scores: {:.1f} points from the share that is right, on average",
}


def evaluate(
    dataset: Annotated[
        str,
        typer.Option(
            "--dataset",
            metavar="NAME|FILE.jsonl",
            help="A manifest, or hcstvg-v1, hcstvg-v2, vidstg, lf-3min, synthetic-3min...",
        ),
    ],
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE.jsonl", help="Score these instead of running the model."),
    ] = None,
    split: options.Split = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="Only the first N queries, for a quick trial.")
    ] = None,
    data_root: options.DataRoot = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where predictions are saved.")
    ] = DEFAULT_FOLDER,
    submission: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.json",
            parser=options.file_only,
            help="Also write HC-STVG's submission format.",
        ),
    ] = None,
    as_json: options.Json = False,
    no_cache: options.NoCache = False,
    quality: options.Quality = "balanced",
    model: options.Model = "open",
    verifier: options.Verifier = None,
    device: options.Device = "auto",
) -> None:
    """Score the model, or saved predictions, on labelled video. A stopped run resumes."""
    from artstvg_cli.datasets.catalog import load_dataset
    from artstvg_cli.evaluation.official import to_submission
    from artstvg_cli.evaluation.report import report
    from artstvg_cli.evaluation.run import run_and_save, saved_answers
    from artstvg_cli.runtime.distributed import join_processes
    from artstvg_cli.session import Session

    labelled = load_dataset(dataset, data_root, split, limit=limit)
    if submission:
        if not labelled.samples[0].labels:
            raise UsageError("--submission counts frames, so it needs a data set by name")
        require_new(submission)
        require_writable(submission.parent)
    with (
        join_processes() as processes,
        count_progress("Searching", "videos", processes.is_main) as update,
    ):
        if predictions:
            answers = saved_answers(labelled, predictions)
        else:
            session = Session(
                model,
                device,
                quality,
                cache=not no_cache,
                verifier=verifier,
                keep_text_models=False,
            )
            answers, predictions = run_and_save(labelled, session, output, processes, update)
    if not processes.is_main:
        return
    figures = report(labelled, answers)
    figures["predictions"] = str(predictions)
    if submission:
        write_text(submission, json.dumps(to_submission(labelled.samples, answers)))
    for warning in figures["warnings"]:
        print_stderr(f"artstvg: warning: {warning}")
    print_unreadable(figures["unreadable"])
    if as_json:
        print(json.dumps(figures))
        if labelled.note:
            print_stderr(labelled.note)
    else:
        _show(figures)
    if figures["unreadable"]:
        raise typer.Exit(EXIT_PARTIAL)


def _show(figures: dict[str, Any]) -> None:
    from artstvg_cli.evaluation.metrics import HEADLINE

    def table(columns: dict[str, str], others: dict[str, dict[str, Any]]) -> None:
        def cells(row: dict[str, Any]) -> list[str]:
            return ["n/a" if row[name] is None else f"{row[name]:.1f}" for name in columns]

        bounds = (figures[f"{name}_interval"] or () for name in columns)
        rows = [
            ["This run", *cells(figures)],
            ["  95% interval", *(" to ".join(f"{x:.1f}" for x in pair) for pair in bounds)],
            *([f"  {kind}", *cells(row)] for kind, row in figures["kinds"].items()),
            *([f"{name} (paper)", *cells(row)] for name, row in others.items()),
        ]
        filled = [row for row in rows if set(row[1:]) - {"", "n/a"}]
        if filled:
            print_table(("", *columns.values()), filled)

    table({name: name for name in HEADLINE}, figures["published"])
    table(
        {name: x for name, x in _TRUST.items() if name != "idf1" or figures[name] is not None}, {}
    )
    if wrong := figures["wrong"]:
        rows = [[one["id"], one["query"], one["fault"]] for one in wrong[:_SHOWN_WRONG]]
        more = [["", f"and {len(wrong) - len(rows)} more, which --json lists", ""]] * (
            len(wrong) > len(rows)
        )
        print_table(("Wrong", "Query", "Why"), rows + more)
    name = " ".join(filter(None, (figures["dataset"], figures["split"])))
    lines = [
        f"{name}: {figures['queries']} queries scored, {len(figures['unreadable'])} unreadable; "
        f"labels sha256 {figures['sha256'][:12]}",
        *(line.format(figures[key]) for key, line in _MEASURES.items() if figures[key] is not None),
        figures["note"],
        f"Predictions: {figures['predictions']}",
    ]
    for line in filter(None, lines):
        print(printable(line))
