"""Data sets by name: where each is looked for, and what to do when it is not there."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from operator import call
from pathlib import Path

from artstvg_cli.core.files import sha256
from artstvg_cli.core.progress import progress
from artstvg_cli.datasets.hcstvg import read_hcstvg
from artstvg_cli.datasets.layout import Files, find_folder, plain
from artstvg_cli.datasets.manifest import read_manifest, read_training_set
from artstvg_cli.datasets.samples import Dataset, Sample
from artstvg_cli.datasets.synthetic import synthetic
from artstvg_cli.datasets.vidstg import read_vidstg
from artstvg_cli.errors import ArtstvgError, UsageError

ROOT_VARIABLE = "ARTSTVG_DATA"
SPLITS = ("train", "val", "test")
NAMES = (
    "hcstvg-v1, hcstvg-v2, vidstg, lf-1min, lf-3min, lf-5min, synthetic-20s, synthetic-3min, "
    "synthetic-past-20s, synthetic-past-3min"
)
_LENGTHS_S = range(10, 3601)
_HCSTVG = "HC-STVG's clips and labels (github.com/tzhhhh123/HC-STVG)"
_LONG_FORM_NOTE = "Seeded windows around HC-STVG's clips, not the authors' own windows."


class NoSuchSplitError(ArtstvgError):
    """The data set, or this part of it, is not on this machine."""


@dataclass(frozen=True)
class _Benchmark:
    folders: tuple[str, ...]  # plain names, as `layout.plain` makes them
    labels: dict[str, tuple[str, ...]]  # split → its file's plain names; the reported split first
    read: Callable[[Path, Files], tuple[list[Sample], dict[str, str]]]
    advice: str
    note: str | None = None


_BENCHMARKS = {
    "hcstvg-v1": _Benchmark(
        ("hcstvgv1", "hcstvg1", "hcstvg10", "hcstvg"),
        {"test": ("test", "testv1"), "train": ("train", "trainv1")},
        read_hcstvg,
        f"get version 1 of {_HCSTVG} and unpack them",
    ),
    "hcstvg-v2": _Benchmark(
        ("hcstvgv2", "hcstvg2", "hcstvg20"),
        # The test labels are not public; CG-STVG's and TA-STVG's test.json is the validation set.
        {"val": ("valv2", "val", "test"), "train": ("trainv2", "train")},
        read_hcstvg,
        f"get version 2 of {_HCSTVG} and unpack them",
    ),
    "vidstg": _Benchmark(
        ("vidstg", "vidstgdataset"),
        {split: (f"{split}annotations",) for split in ("test", "val", "train")},
        read_vidstg,
        "get VidSTG's labels (github.com/Guaranteer/VidSTG-Dataset) and VidOR's videos and "
        "boxes, and unpack them",
    ),
}


def data_root(given: Path | None) -> Path:
    return (given or Path(os.environ.get(ROOT_VARIABLE) or "data")).expanduser()


def length_s(name: str, family: str) -> int | None:
    """Return the length that a name such as lf-3min or lf-40s gives, or None for other names."""
    match = re.fullmatch(rf"{family}-([0-9]{{1,9}})(s|min)", name)
    if not match:
        return None
    seconds = int(match[1]) * (60 if match[2] == "min" else 1)
    if seconds not in _LENGTHS_S:
        raise UsageError(f"{name}: the length must be from 10s to 60min")
    return seconds


def load_dataset(
    name: str,
    root: Path | None = None,
    split: str | None = None,
    lazily: bool = False,
    limit: int | None = None,
) -> Dataset:
    """Load a manifest or a named set. The default split is the one that papers report on.

    `lazily` leaves generated videos unwritten, so that training starts at once.
    """
    if limit is not None and limit < 1:
        raise UsageError(f"the limit must be 1 or more, not {limit}")
    dataset = _named(name, root, split)
    if limit and limit < len(dataset.samples):
        part = f"Only the first {limit} of {len(dataset.samples)} queries were taken."
        note = " ".join(filter(None, (part, dataset.note)))
        dataset = replace(dataset, samples=dataset.samples[:limit], unreadable={}, note=note)
    writers = {s.video: s.prepare for s in dataset.samples if s.prepare and not lazily}
    if due := [write for video, write in writers.items() if not video.exists()]:
        with ThreadPoolExecutor(4) as pool:
            list(progress(pool.map(call, due), "Generating", "videos", total=len(due)))
    return dataset


def _named(name: str, root: Path | None, split: str | None) -> Dataset:
    if split not in (None, *SPLITS):
        raise UsageError(f"unknown split {split!r}; use {', '.join(SPLITS)}")
    if Path(name).is_file() or Path(name).suffix:
        return Dataset(Path(name).stem, read_manifest(Path(name)), None, sha256(Path(name)))
    name = name.lower()
    for family, fades in (("synthetic", False), ("synthetic-past", True)):
        if seconds := length_s(name, family):
            return synthetic(name, seconds, split or "test", fades)
    if length_s(name, "lf"):
        advice = (
            f"get version 2 of {_HCSTVG} and their source films, put them in "
            f"{data_root(root) / 'hcstvg-v2'} and {data_root(root) / 'sources'}, and run `artstvg "
            f"dataset build {name}{f' --split {split}' if split else ''}` to make it"
        )
        labels = {part: (part,) for part in ("val", "test", "train")}
        benchmark = _Benchmark((plain(name),), dict(labels), read_hcstvg, advice, _LONG_FORM_NOTE)
    elif name in _BENCHMARKS:
        benchmark = _BENCHMARKS[name]
    else:
        raise UsageError(f"{name}: no such manifest or data set; the names are {NAMES}")
    return _load(name, benchmark, data_root(root), split)


def _load(name: str, benchmark: _Benchmark, root: Path, split: str | None) -> Dataset:
    if split and split not in benchmark.labels:
        raise NoSuchSplitError(
            f"{name} has public labels for {' and '.join(benchmark.labels)} only"
        )
    folder = find_folder(root, benchmark.folders)
    files = Files(folder or root / name)
    wanted = [split] if split else [part for part in benchmark.labels if part != "train"]
    found = next(((p, f) for p in wanted if (f := files.labels(benchmark.labels[p]))), None)
    if not found:
        raise NoSuchSplitError(
            f"{name} has no {wanted[0]} labels under {root} (--data-root or {ROOT_VARIABLE}): "
            f"{benchmark.advice} in {files.folder}. Or try a generated set, for a score within "
            "two minutes: `artstvg eval --dataset synthetic-20s --limit 4`"
        )
    split, (path, *others) = found
    if different := [other for other in others if sha256(other) != sha256(path)]:
        raise ArtstvgError(f"{path} and {different[0]} differ; keep one as {name}'s {split} labels")
    samples, unreadable = benchmark.read(path, files)
    if not samples:
        raise ArtstvgError(next(iter(unreadable.values()), f"{path}: the file has no records"))
    note = benchmark.note
    if not any(sample.has_boxes for sample in samples):
        note = f"VidOR's boxes are not in {files.folder}, so only times are labelled."
    return Dataset(name, samples, split, sha256(path), unreadable, note)


def training_sets(source: str | list[Path], root: Path | None) -> tuple[Dataset, Dataset | None]:
    """Return the training set and any validation set, of a named data set or of manifests."""
    if isinstance(source, list):
        samples = read_training_set(source)
        return Dataset("the manifests", samples, None, " ".join(map(sha256, source))), None
    training = load_dataset(source, root, "train", lazily=True)
    try:
        return training, load_dataset(source, root, "val")
    except NoSuchSplitError:
        return training, None
