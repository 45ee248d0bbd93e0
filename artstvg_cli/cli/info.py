"""`artstvg info`."""

import json

from artstvg_cli.cli import options
from artstvg_cli.cli.terminal import print_stderr, print_table


def info(model: options.Model = "open", as_json: options.Json = False) -> None:
    """Show a model's parts and sizes, and where it would run. Nothing is downloaded."""
    from artstvg_cli.core.files import cache_folder
    from artstvg_cli.session import Session
    from artstvg_cli.video.process import ffmpeg_path

    facts = Session(model).describe()
    facts.update(ffmpeg=ffmpeg_path(), cache=str(cache_folder()))
    for name in (name for name, count in facts["parts"].items() if count is None):
        print_stderr(f"artstvg: {name} is not downloaded yet, so its parameters are not counted")
    if as_json:
        print(json.dumps(facts))
        return
    parts = [*facts.pop("parts").items()]
    parts += [(name, facts.pop(name)) for name in ("parameters", "trainable")]
    print_table(
        ("Part", "Parameters"), [(name, f"{count:,}" if count else "?") for name, count in parts]
    )
    del facts["config"]
    print_table(("Setting", "Value"), [row for row in facts.items() if row[1] is not None])
