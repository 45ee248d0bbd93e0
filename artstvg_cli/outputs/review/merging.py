"""Changing a decision, and joining several on one hit. Both go field by field.

`page/scripts/review.js` dates a field as `patched` does here.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from artstvg_cli.outputs.review.files import FIELDS, Decision, Decisions, read_review


class Review(NamedTuple):
    path: Path
    decisions: Decisions
    is_named: bool = True  # if not, it was found beside the results


def read_reviews(paths: Iterable[str | Path]) -> list[Review]:
    return [Review(Path(path), read_review(Path(path))) for path in paths]


# It is given the decision that came of it, the field, and the review whose value was taken.
OnConflict = Callable[[Decision, str, Path], None]


def changed_at(decision: Decision, name: str) -> str:
    """Return when a field last changed, in ISO 8601. It is empty if that is not known."""
    whole = decision.get("at") if decision.get(name) else None
    return str((decision.get("changed") or {}).get(name) or whole or "")


def patched(decision: Decision, patch: Decision, now: str) -> Decision:
    """Set the fields that the patch has. None removes one."""
    dates = {name: changed_at(decision, name) for name in FIELDS}
    dates |= {name: str(patch.get("at") or now) for name in FIELDS if name in patch}
    dated = {"at": max(dates.values()) or None, "changed": {k: v for k, v in dates.items() if v}}
    return {k: v for k, v in (decision | patch | dated).items() if v is not None}


def merged(reviews: Iterable[Review], on_conflict: OnConflict = lambda *_: None) -> Decisions:
    """Join the decisions under each key. Notes add up.

    Of two verdicts or spans, that of the review which was named later is taken. A review that was
    not named has no place in that order, so its values are taken where they are the newer.
    """
    joined: Decisions = {}
    source: dict[tuple[str, str], Path] = {}  # of each decision's each field
    for path, decisions, is_named in sorted(reviews, key=lambda review: not review.is_named):
        for key, decision in decisions.items():
            known = joined.setdefault(key, {"changed": {}})
            known |= {k: v for k, v in decision.items() if v and k not in (*FIELDS, "changed")}
            for name in filter(decision.get, FIELDS):
                old, new, at = known.get(name), decision[name], changed_at(decision, name)
                if name == "note":
                    known[name] = _both_notes(str(old or ""), str(new))
                elif not old or is_named or at > known["changed"][name]:
                    known[name], source[key, name] = new, path
                known["changed"][name] = max(at, known["changed"].get(name, ""))
                if old and old != new and name != "note":
                    on_conflict(known, name, source[key, name])
    return joined


def _both_notes(a: str, b: str) -> str:
    """One is often the other with more words, if a report was made from it."""
    shorter, longer = sorted((a, b), key=len)
    return longer if f" {shorter}" in f" {longer}" else f"{a}; {b}"
