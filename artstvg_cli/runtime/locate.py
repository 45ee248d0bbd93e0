"""Turning `--model NAME|FILE` into a file, without importing torch."""

from importlib.metadata import version
from pathlib import Path

from artstvg_cli.core.files import sha256
from artstvg_cli.errors import ArtstvgError

NAMES = ("open", "prior")  # the prior is the shipped model without its trained weights


def shipped_weights(name: str) -> Path:
    package = Path(__file__).parents[1]
    # A wheel carries the weights inside the package; a checkout has them beside it.
    root = package if (package / "weights").is_dir() else package.parent
    return root / "weights" / f"{name}.safetensors"


def locate_checkpoint(name: str | Path) -> Path:
    if name == "paper":
        raise ArtstvgError(
            "the paper model has no weights, as its authors released none, and untrained its "
            "output is noise; run `artstvg train --model paper`, then give --model that file"
        )
    if name in NAMES:
        return shipped_weights("open")
    if not Path(name).is_file():
        raise ArtstvgError(
            f"{name}: no such checkpoint file; the named models are {', '.join(NAMES)}"
        )
    return Path(name)


def model_identity(name: str | Path) -> str:
    """Return a text that differs whenever the model's answers might."""
    files = locate_checkpoint(name), shipped_weights("reader"), shipped_weights("actions")
    digests = [*map(sha256, files)]
    return f"{digests} {name == 'prior'} {version('artstvg')}"
