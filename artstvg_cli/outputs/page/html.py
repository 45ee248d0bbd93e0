"""Joins the front-end files into one page, so that it needs no build step and no other file."""

import json
from importlib.resources import files
from typing import Any, Literal

Use = Literal["report", "serve"]
_SHARED = (
    "dom", "matching", "review", "undo", "loading", "events", "order", "rows", "totals", "cards",
    "list", "axis", "cameras", "player", "zones", "controls",
)  # fmt: skip
_SERVED = "api", "footage", "filters", "search", "examples", "visits", "pins", "exports", "main"
_SCRIPTS = {
    "report": (*_SHARED, "report/storage", "report/main"),
    "serve": (*_SHARED, *(f"serve/{name}" for name in _SERVED)),
}


def script_of(use: Use) -> str:
    return '"use strict";\n' + "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS[use])


def page_html(use: Use, data: Any = None) -> str:
    """`data` is what a report shows. With its `<` escaped, no user's text can end its element."""
    page = _read("page.html").replace("{use}", use).replace("{style}", _read("page.css"))
    head, tail = page.replace("{script}", script_of(use)).split("{data}")
    return head + json.dumps(data, separators=(",", ":")).replace("<", "\\u003c") + tail


def _read(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")
