"""Finding the review that `artstvg serve` keeps for a folder of results."""

import json
from pathlib import Path

from artstvg_cli.core.files import SERVE_FOLDER, read_json, write_text
from artstvg_cli.core.validation import MALFORMED, validated
from artstvg_cli.errors import ArtstvgError

REVIEW_NAME = "decisions.review"
_RECORD, _VERSION = Path(SERVE_FOLDER, "reviews.json"), 1


def remember_review(folder: Path, review: Path) -> None:
    """Note that the server keeps this folder's decisions elsewhere."""
    known = _elsewhere(folder)
    if review != (folder / REVIEW_NAME).resolve() and review not in known:
        record = {"reviews": _VERSION, "paths": [*map(str, known), str(review)]}
        write_text(folder / _RECORD, json.dumps(record))


def reviews_of(folder: Path) -> list[Path]:
    """Going on without a review that has gone would hand on what it rejects, so that is refused."""
    elsewhere, own = _elsewhere(folder), folder / REVIEW_NAME
    for path in elsewhere:
        if not path.is_file():
            raise ArtstvgError(
                f"{path}: the decisions on {folder} were kept here, and it is gone; "
                "put it back, or give --only-named-reviews"
            )
    return [own, *elsewhere] if own.is_file() else elsewhere


def _elsewhere(folder: Path) -> list[Path]:
    if not (path := folder / _RECORD).exists():
        return []
    try:
        if (record := read_json(path))["reviews"] != _VERSION:
            raise ValueError("it is of a later release")
        return validated(list[Path], record["paths"])
    except MALFORMED as error:
        raise ArtstvgError(f"{path}: this record cannot be read; remove it") from error
