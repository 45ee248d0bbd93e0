"""The review that the page writes to. Each change is on disk before it is acknowledged."""

import json
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from filelock import FileLock

from artstvg_cli.core.files import atomic_path, require_writable
from artstvg_cli.core.results import Result
from artstvg_cli.core.validation import MALFORMED, explain
from artstvg_cli.errors import UsageError
from artstvg_cli.outputs.review.files import (
    VERSION,
    Decision,
    Decisions,
    check_decisions,
    read_review,
)
from artstvg_cli.outputs.review.matching import with_places


class ReviewFile:
    """The file is read again for each change, as another server may have written to it."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # so that a link is not replaced by a file
        require_writable(self.path.parent)
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        self._change(lambda decisions: decisions, creates=True)

    @property
    def revision(self) -> str:
        """A text that changes whenever the file does."""
        try:
            facts = self.path.stat()
        except FileNotFoundError:
            return ""
        return f"{facts.st_ino}-{facts.st_size}-{facts.st_mtime_ns}"

    def read(self) -> Decisions:
        return read_review(self.path) if self.path.exists() else {}

    def patch(self, patches: Sequence[Decision], results: Collection[Result]) -> tuple[str, str]:
        """Set only the fields that are given, so that two tabs cannot overwrite each other's.

        A decision on one of the hits in `results` needs no more than that hit's id. Returns the
        revisions before and after.
        """

        def patched(decisions: Decisions) -> Decisions:
            try:
                changed: Decisions = {}
                for patch in patches:
                    known = changed.get(patch["id"]) or decisions.get(patch["id"], {})
                    changed[patch["id"]] = {
                        k: v for k, v in (known | patch).items() if v is not None
                    }
                check_decisions([*changed.values()])
                json.dumps(changed, allow_nan=False)  # a browser could not read such a file
            except MALFORMED as error:
                raise UsageError(f"not a decision: {explain(error)}") from error
            for key, decision in (changed := with_places(changed, results)).items():
                if not (decision.get("place") or key in decisions):
                    raise UsageError(f"no open search has the hit {key[:40]!r}")
            return decisions | changed

        return self._change(patched)

    def carry_over(self, earlier: Collection[str], checksum: str) -> None:
        """Let the decisions on a recording hold for it now that it has grown."""

        def carried(decision: Decision) -> Decision:
            footage = decision["place"]["footage"] if decision.get("place") else []
            if checksum in footage or {*earlier}.isdisjoint(footage):
                return decision
            return decision | {"place": decision["place"] | {"footage": [*footage, checksum]}}

        self._change(lambda decisions: {key: carried(x) for key, x in decisions.items()})

    def _change(
        self, change: Callable[[Decisions], Decisions], creates: bool = False
    ) -> tuple[str, str]:
        with self._lock:
            before, decisions = self.revision, self.read()
            if (changed := change(decisions)) != decisions or (creates and not before):
                lines = ",\n".join(map(json.dumps, changed.values()))  # a line for each decision
                with atomic_path(self.path) as scratch, scratch.open("w", encoding="utf-8") as file:
                    file.write(f'{{"review": {VERSION}, "decisions": [\n{lines}\n]}}\n')
                    file.flush()
                    os.fsync(file.fileno())
            return before, self.revision
