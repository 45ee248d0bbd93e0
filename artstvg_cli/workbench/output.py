"""The server's output folder, and which of the results in it belong to each search."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from artstvg_cli.core.files import SERVE_FOLDER, read_text, require_writable, write_text
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import Result
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.outputs.names import results_in
from artstvg_cli.workbench.errors import UnpluggedError

_HEADER = json.dumps({"results": 1})  # with the version of a search's list


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.state = path, path / SERVE_FOLDER
        self.pictures, self._lists = self.state / "pictures", self.state / "searches"
        self.examples = self.state / "examples"
        require_writable(self._lists)

    def require_there(self) -> None:
        """Call this before writing. An unplugged disk leaves a bare folder, which takes files."""
        if not self._lists.is_dir():
            raise UnpluggedError(self.path)

    def begin_list(self, search_id: str, results: Iterable[Path]) -> None:
        """A search's list has a line for each result, so it outlasts a change of model or file."""
        if not (path := self._lists / search_id).exists():
            write_text(path, "\n".join([_HEADER, *(json.dumps(saved.name) for saved in results)]))

    def add_result(self, search_id: str, saved: Path) -> None:
        with (self._lists / search_id).open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(saved.name))

    def results_of(self, search_id: str, request: Request) -> dict[Path, Result]:
        """Return the latest result for each video, by where it is saved."""
        latest: dict[str, tuple[Path, Result]] = {}
        for saved in dict.fromkeys(reversed([*self._listed(search_id)])):
            with suppress(ArtstvgError):  # it has been removed or put aside
                if _answers(result := Result.load(saved), request):
                    latest.setdefault(result.video.path, (saved, result))
        return dict(latest.values())

    def _listed(self, search_id: str) -> Iterator[Path]:
        """Yield the results that may be a search's, the latest last."""
        if not (path := self._lists / search_id).exists():  # release 0.2.0 kept no lists
            with suppress(ArtstvgError):
                yield from sorted(results_in(self.path), key=lambda x: x.stat().st_mtime_ns)
            return
        header, *lines = read_text(path).split("\n")
        if header != _HEADER:
            raise ArtstvgError(f"{path}: this list of results is of a later release, or damaged")
        for line in lines:
            with suppress(ValueError, TypeError):  # a full disk has cut it short
                yield self.path / Path(json.loads(line)).name


def _answers(result: Result, request: Request) -> bool:
    """A listed name may since have been given to another result."""
    zones = request.zones.in_pixels((result.video.width, result.video.height))
    is_asked = tuple(answer.query for answer in result.results) == request.names
    is_alike = [result.zones, result.ignored] == zones and result.examined_s[0] == 0
    return is_asked and is_alike and bool(result.video.sha256)
