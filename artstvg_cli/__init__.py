"""Find when and where a sentence happens in a video.

    from artstvg_cli import ground, render

    result = ground("street.mp4", ["the red car"])
    render(result, "red-car.mp4")

These names are the whole public API. They load on first use, so importing this costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from artstvg_cli.errors import ArtstvgError

if TYPE_CHECKING:
    from artstvg_cli.api import ground, render
    from artstvg_cli.results import Result, Tube

__all__ = ["ArtstvgError", "Result", "Tube", "ground", "render"]
_MODULE_OF = {"ground": "api", "render": "api", "Result": "results", "Tube": "results"}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
