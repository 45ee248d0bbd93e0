"""Whether the file that a result names still holds its footage, and if not, where that is."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from artstvg_cli.core.files import sha256
from artstvg_cli.core.results import Result
from artstvg_cli.core.snapshot import Change
from artstvg_cli.outputs.ledger import state_of, states_in
from artstvg_cli.video import pictures_at


def source_changes(results: Mapping[Path, Result]) -> dict[Path, Change]:
    """A file is read only if it has been touched since its search. To grow counts as "replaced"."""
    known_states = cache(states_in)

    def change(saved: Path, result: Result) -> Change:
        if not result.video.sha256:  # a stream
            return "none"
        files = pictures_at(Path(result.video.path)) or [Path(result.video.path)]
        with suppress(OSError):
            is_untouched = (saved.name, state_of(files)) in known_states(saved.parent)
            return "none" if is_untouched or sha256(*files) == result.video.sha256 else "replaced"
        return "gone"

    return {saved: change(saved, result) for saved, result in results.items()}


def with_renames_followed(results: Mapping[Path, Result]) -> dict[Path, Result]:
    """Give a result its video's new name, if that was searched under its new name too.

    The two are then searches of one video. Copies that are both still there stay apart.
    """
    by_footage: dict[str, dict[Path, Result]] = defaultdict(dict)
    for saved, result in results.items():
        if result.video.sha256:
            by_footage[result.video.sha256][saved] = result
    followed = dict(results)
    for alike in by_footage.values():
        if len({result.video.path for result in alike.values()}) == 1:
            continue
        changes = source_changes(alike)
        by_age = sorted(alike, key=lambda saved: saved.stat().st_mtime_ns)
        latest = alike[max(reversed(by_age), key=lambda saved: changes[saved] == "none")].video
        for saved in (saved for saved in alike if changes[saved] != "none"):
            followed[saved] = replace(
                alike[saved], video=replace(alike[saved].video, path=latest.path)
            )
    return followed
