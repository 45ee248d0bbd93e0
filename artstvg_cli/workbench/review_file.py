"""The review that the page writes to. Each change is on disk before it is acknowledged."""

import json
import os
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from artstvg_cli.core.files import atomic_path, require_writable
from artstvg_cli.core.results import Result
from artstvg_cli.core.validation import MALFORMED, explain
from artstvg_cli.errors import ArtstvgError, UsageError
from artstvg_cli.outputs.review.files import (
    VERSION,
    Decision,
    Decisions,
    check_decisions,
    read_review,
)
from artstvg_cli.outputs.review.matching import with_places
from artstvg_cli.outputs.review.merging import patched
from artstvg_cli.workbench.errors import NotReadyError, UnpluggedError


class ReviewFile:
    """The file is read again for each change, as another server may have written to it."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # so that a link is not replaced by a file
        require_writable(self.path.parent)
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        with self._lock:
            if self.path.exists():
                read_review(self.path)  # which refuses a file that is no review
            else:
                self._write({})

    @property
    def revision(self) -> str:
        """A text that changes whenever the file does."""
        try:
            facts = self.path.stat()
        except OSError:
            return ""
        return f"{facts.st_ino}-{facts.st_size}-{facts.st_mtime_ns}"

    def read(self) -> Decisions:
        self._require_there()
        try:
            return read_review(self.path)
        except ArtstvgError as error:  # the request is sound, so the page keeps trying
            raise NotReadyError(str(error)) from error

    def patch(self, patches: Sequence[Decision], results: Collection[Result]) -> tuple[str, str]:
        """Set only the fields that are given, so that two tabs cannot overwrite each other's.

        A decision on one of the hits in `results` needs no more than that hit's id. Returns the
        revisions before and after.
        """

        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

        def with_patches(decisions: Decisions) -> Decisions:
            try:
                changed: Decisions = {}
                for patch in patches:
                    known = changed.get(patch["id"]) or decisions.get(patch["id"], {})
                    changed[patch["id"]] = patched(known, patch, now)
                check_decisions([*changed.values()])
                json.dumps(changed, allow_nan=False)  # a browser could not read such a file
            except MALFORMED as error:
                raise UsageError(f"not a decision: {explain(error)}") from error
            for key, decision in (changed := with_places(changed, results)).items():
                if not (decision.get("place") or key in decisions):
                    raise UsageError(f"no open search has the hit {key[:40]!r}")
            return decisions | changed

        return self._change(with_patches)

    def carry_over(self, earlier: Collection[str], checksum: str) -> None:
        """Let the decisions on a recording hold for it now that it has grown."""

        def carried(decision: Decision) -> Decision:
            footage = decision["place"]["footage"] if decision.get("place") else []
            if checksum in footage or {*earlier}.isdisjoint(footage):
                return decision
            return decision | {"place": decision["place"] | {"footage": [*footage, checksum]}}

        self._change(lambda decisions: {key: carried(x) for key, x in decisions.items()})

    def _change(self, change: Callable[[Decisions], Decisions]) -> tuple[str, str]:
        self._require_there()  # before the lock, which would make its folder
        with self._lock:
            before, decisions = self.revision, self.read()
            if (changed := change(decisions)) != decisions:
                self._write(changed)
            return before, self.revision

    def _write(self, decisions: Decisions) -> None:
        lines = ",\n".join(map(json.dumps, decisions.values()))  # a line for each decision
        with atomic_path(self.path) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.write(f'{{"review": {VERSION}, "decisions": [\n{lines}\n]}}\n')
            file.flush()
            os.fsync(file.fileno())

    def _require_there(self) -> None:
        if not self.path.is_file():
            raise UnpluggedError(self.path)
