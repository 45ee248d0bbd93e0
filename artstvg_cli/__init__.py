"""Find when and where a sentence happens in a video.

    from artstvg_cli import Session, render

    with Session() as session:
        result = session.ground("street.mp4", ["the red car"])
    render(result, "red-car.mp4")

These names are the whole public API. They load on first use, so importing this costs nothing.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from artstvg_cli.errors import ArtstvgError

if TYPE_CHECKING:
    from artstvg_cli.api import ground, render
    from artstvg_cli.core.results import Result, Tube
    from artstvg_cli.index.tracker import Observations, Tracker
    from artstvg_cli.models.protocols import Detector, ImageText, Proposals, Verifier
    from artstvg_cli.search.folder import FileResult
    from artstvg_cli.session import Session

# By default, torch's threads on Linux spin for milliseconds between operations. Beside one other
# busy program, that makes a search several times slower. This is read when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

__all__ = [
    "ArtstvgError", "Detector", "FileResult", "ImageText", "Observations", "Proposals", "Result",
    "Session", "Tracker", "Tube", "Verifier", "ground", "render",
]  # fmt: skip
_NAMES_BY_MODULE = {
    "api": ("ground", "render"),
    "core.results": ("Result", "Tube"),
    "index.tracker": ("Observations", "Tracker"),
    "models.protocols": ("Detector", "ImageText", "Proposals", "Verifier"),
    "search.folder": ("FileResult",),
    "session": ("Session",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
