"""`artstvg cache`."""

import json

import typer

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import printable
from artstvg_cli.core.text import counted
from artstvg_cli.runtime.cache import Cache

app = typer.Typer(help="See or empty the feature cache.", no_args_is_help=True)


@app.command()
def info(as_json: options.Json = False) -> None:
    """Show where the cache is, and how full."""
    cache = Cache()
    (videos, size_bytes), folder, cap_bytes = cache.usage(), str(cache.folder), cache.cap_bytes
    if as_json:
        facts = {"folder": folder, "videos": videos, "bytes": size_bytes, "cap_bytes": cap_bytes}
        print(json.dumps(facts))
    else:
        size = f"{size_bytes / 1e6:,.1f} MB of {cap_bytes / 1e9:g} GB"
        print(printable(f"{folder}: {counted(videos, 'video')}, {size}"))


@app.command()
def clear() -> None:
    """Remove all cached features. Results and models stay."""
    cache = Cache()
    videos, size_bytes = cache.usage()
    cache.clear()
    print(f"Removed the features of {counted(videos, 'video')}, {size_bytes / 1e6:,.1f} MB.")
