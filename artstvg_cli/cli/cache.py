"""`artstvg cache`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import exit_if_any, printable
from artstvg_cli.core.failures import Failures
from artstvg_cli.core.text import counted
from artstvg_cli.runtime.cache import Cache, Usage

app = typer.Typer(help="See or empty the feature cache.", no_args_is_help=True)


@app.command()
def info(as_json: options.Json = False) -> None:
    """Show where the cache is, how full it is, and which videos `index` keeps in it."""
    cache = Cache()
    (videos, size_bytes), folder, cap_bytes = cache.usage(), str(cache.folder), cache.cap_bytes
    kept, kept_bytes = cache.kept_bytes()
    if as_json:
        facts = {"folder": folder, "videos": videos, "bytes": size_bytes, "cap_bytes": cap_bytes}
        listed = [{"path": str(path), "bytes": size} for path, size in kept.items()]
        print(json.dumps(facts | {"kept_bytes": kept_bytes, "kept": listed}))
        return
    size = f"{_megabytes(size_bytes - kept_bytes)} of {cap_bytes / 1e9:g} GB"
    size += f", and {_megabytes(kept_bytes)} that is kept whatever the limit:" if kept else ""
    print(printable(f"{folder}: {counted(videos, 'video')}, {size}"))
    for path, video_bytes in kept.items():
        print(printable(f"{_megabytes(video_bytes):>12}  {path}"))


@app.command()
def clear(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH...]", help="Only these videos, or those in these folders."),
    ] = None,
) -> None:
    """Remove cached features, kept ones too. Videos, results and models stay."""
    cache, failures = Cache(), Failures()
    for path in paths or ():
        if usage := cache.clear_videos(path):
            failures.succeeded += 1
            print(printable(f"{path}: removed {_described(usage)}."))
        else:
            failures.add(f"{path}: the cache holds nothing of it")
    if not paths:
        print(f"Removed {_described(cache.clear())}.")
    exit_if_any(failures)


def _described(usage: Usage) -> str:
    return f"the features of {counted(usage.videos, 'video')}, {_megabytes(usage.size_bytes)}"


def _megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.1f} MB"
