"""`artstvg train`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import print_stderr, print_table, print_unreadable, printable
from artstvg_cli.core.files import DEFAULT_FOLDER, require_new, require_writable
from artstvg_cli.errors import ArtstvgError, UsageError

_OPEN, _PAPER = "The open preset", "The paper preset"


def train(
    manifests: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[MANIFEST.jsonl...]", help="Labelled queries."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            parser=options.file_only,
            help="The checkpoint to write.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="open|paper", help="Default: as the other options imply."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the labels.")] = None,
    seed: Annotated[int | None, typer.Option(help="For the weights and the sampling.")] = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
    scenes: Annotated[
        int | None,
        typer.Option(min=0, help="Scenes to compose; 24 by default.", rich_help_panel=_OPEN),
    ] = None,
    backdrop: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="VIDEO|FOLDER",
            help="Unlabelled footage, to compose them on.",
            rich_help_panel=_OPEN,
        ),
    ] = None,
    people: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Stills with masks, to compose crowds of.", rich_help_panel=_OPEN
        ),
    ] = None,
    reviews: Annotated[
        list[Path] | None,
        typer.Option(
            "--review", metavar="FILE", help="Its decisions are labels.", rich_help_panel=_OPEN
        ),
    ] = None,
    config: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.toml", help="Settings; later ones win.", rich_help_panel=_PAPER),
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="One setting.", rich_help_panel=_PAPER),
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: hcstvg-v2.", rich_help_panel=_PAPER),
    ] = None,
    init: Annotated[
        list[str] | None,
        typer.Option(metavar="open|FILE", help="Weights to start from; open fine-tunes ours."),
    ] = None,
    data_root: options.DataRoot = None,
) -> None:
    """Train the open preset's decoders, or the paper's whole model."""
    if dataset and Path(dataset).suffix:
        manifests, dataset = [*(manifests or ()), Path(dataset)], None
    reviews = [*(reviews or ()), *(x for x in manifests or () if x.suffix == ".review")]
    manifests = [path for path in manifests or () if path not in reviews]
    inits = init or (["open"] if reviews else [])  # a review is too little to start afresh from
    has_open_options = scenes is not None or bool(backdrop or people or reviews)
    has_paper_options = bool(config or pairs or dataset or inits[1:])
    model = model or ("paper" if has_paper_options or inits not in ([], ["open"]) else "open")
    if model == "open":
        _check(model, has_paper_options, has_one_source=bool(manifests or reviews))
        output = output or DEFAULT_FOLDER / "decoders.safetensors"
        report = _train_open(
            manifests,
            reviews,
            output,
            scenes,
            backdrop or [],
            people,
            epochs,
            seed or 0,
            device,
            *inits,
        )
        _show(report, output, as_json)
    elif model == "paper":
        _check(model, has_open_options, has_one_source=not (manifests and dataset))
        output = output or DEFAULT_FOLDER / "paper.safetensors"
        flags = {"training.epochs": epochs, "training.seed": seed, "dataset": dataset}
        pairs = [*(pairs or ()), *(f"{k}={v}" for k, v in flags.items() if v is not None)]
        if paper_report := _train_paper(
            manifests, output, config or [], pairs, [*map(Path, inits)], data_root, device
        ):
            _show(paper_report, output, as_json)
    else:
        raise UsageError(f"--model is open or paper, not {model!r}; a file goes with --init")


def _check(preset: str, has_foreign_options: bool, has_one_source: bool) -> None:
    if has_foreign_options:
        raise UsageError(f"an option does not belong to the {preset} preset; see `train --help`")
    if not has_one_source:
        raise UsageError("give either manifests or a review to train on, or --dataset NAME")


def _train_open(
    manifests: list[Path],
    reviews: list[Path],
    output: Path,
    scenes: int | None,
    backdrops: list[Path],
    people: Path | None,
    epochs: int | None,
    seed: int,
    device: str,
    init: str | None = None,
) -> dict[str, Any]:
    from artstvg_cli.datasets.manifest import read_training_set
    from artstvg_cli.datasets.samples import Sample
    from artstvg_cli.runtime.cache import Cache
    from artstvg_cli.session import Session
    from artstvg_cli.training.reviews import samples_in
    from artstvg_cli.video import probe
    from artstvg_cli.video.folders import list_inputs

    def names_no_change(timed: list[Sample]) -> bool:
        from artstvg_cli.training.steps.pieces import names_one_change

        return not any(names_one_change(sample.query) for sample in timed)

    require_new(output)
    samples = read_training_set(manifests, needs_boxes=names_no_change)
    samples += samples_in(reviews, Cache()) if reviews else []
    if backdrops:
        listing = list_inputs(backdrops, DEFAULT_FOLDER)
        if listing.errors:
            raise ArtstvgError(min(listing.errors.values()))
        backdrops = listing.videos
    for video in dict.fromkeys([*(sample.video for sample in samples), *backdrops]):
        probe(video)
    require_writable(output.parent)
    from artstvg_cli.training import run
    from artstvg_cli.training.crowds import stills_in

    stills = stills_in(people) if people else []
    session = Session(init or "open", device, verifier="none", keep_text_models=False)
    scenes = run.SCENES if scenes is None else scenes
    options = run.Options(epochs or run.EPOCHS, seed, bool(init), scenes, backdrops, stills)
    return run.train(session, samples, options, output)


def _train_paper(
    manifests: list[Path] | None,
    output: Path,
    configs: list[Path],
    pairs: list[str],
    inits: list[Path],
    data_root: Path | None,
    device: str,
) -> dict[str, Any] | None:
    """Return the report in the main process, and None in the others."""
    from artstvg_cli.core.settings import configure
    from artstvg_cli.datasets.catalog import training_sets
    from artstvg_cli.paper.training.recipe import Recipe
    from artstvg_cli.runtime.distributed import join_processes
    from artstvg_cli.session import Session

    require_new(output)
    recipe = configure(Recipe(), configs, pairs)
    if missing := [path for path in inits if not path.is_file()]:
        raise ArtstvgError(f"{missing[0]}: no such file")
    sets = training_sets(manifests or recipe.dataset, data_root)
    from artstvg_cli.paper.training.run import train as run

    with join_processes() as processes:
        say = print_stderr if processes.is_main else lambda _: None
        report = run(
            recipe,
            *sets,
            output,
            inits=inits,
            session=Session("paper", device),
            processes=processes,
            say=say,
        )
    return report if processes.is_main else None


def _show(report: dict[str, Any], output: Path, as_json: bool) -> None:
    print_unreadable(report.get("unreadable", {}))
    if as_json:
        print(json.dumps(report | {"checkpoint": str(output)}))
        return
    if unused := report.get("unused"):
        print(f"Left out, as they have no boxes and do not name one change: {unused} labels.")
    if report.get("trained"):
        rows = [
            (name, report["prior"].get(name), value) for name, value in report["trained"].items()
        ]
        print_table(("On held-out videos", "Before", "Trained"), rows)
    elif not report.get("validation"):
        print("No videos were held out, so the model is not validated.")
    if "curves" in report:
        print(printable(f"TensorBoard: {report['curves']}"))
    print(printable(f"Checkpoint: {output}"))
