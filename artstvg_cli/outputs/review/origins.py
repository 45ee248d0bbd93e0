"""Finding what a review's decisions were made on. It names footage only by its checksum."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from artstvg_cli.core.files import DEFAULT_FOLDER, sha256
from artstvg_cli.core.results import Result
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.review.files import Decision
from artstvg_cli.outputs.review.merging import Review
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.video import pictures_at

_CHECKSUM, _HEAD_BYTES = re.compile(rb'"sha256": ?"([0-9a-f]{64})"'), 2**15


def verdicts_in(reviews: Iterable[Review]) -> list[Decision]:
    every = chain.from_iterable(review.decisions.values() for review in reviews)
    return [one for one in every if one.get("verdict") and one.get("place")]


def results_near(reviews: Sequence[Review], output: Path | None = None) -> list[Result]:
    """Return the results of the decided footage, the latest first.

    They are looked for beside each review, in `output`, and in the default folder.
    """
    footage = {x.encode() for one in verdicts_in(reviews) for x in one["place"]["footage"]}
    folders = *(review.path.parent for review in reviews), output or DEFAULT_FOLDER, DEFAULT_FOLDER
    dated = []
    for folder in {folder.resolve() for folder in folders}:
        for path in sorted(folder.glob("[!.]*.json")):
            # A review may lie among any downloads, so only the likely files are read whole.
            with suppress(OSError, ArtstvgError), path.open("rb") as file:
                if footage.intersection(_CHECKSUM.findall(file.read(_HEAD_BYTES))):
                    dated.append((-path.stat().st_mtime_ns, Result.load(path)))
    return [result for _, result in sorted(dated, key=lambda pair: pair[0])]


def video_of(
    decision: Decision, results: Collection[Result], inputs: Sequence[Path], cache: Cache | None
) -> Path | None:
    """Return a file that holds a decision's footage now."""
    footage = decision["place"]["footage"]

    def likely() -> Iterator[Path]:
        yield from (Path(x.video.path) for x in results if x.video.sha256 in footage)
        yield from (path for path in inputs if path.name == decision.get("video"))
        if cache:
            yield from (x for x in cache.files.paths() if cache.files.last_checksum(x) in footage)

    for path in likely():
        with suppress(OSError):
            if sha256(*pictures_at(path) or [path]) in footage:
                return path
    return None
