"""Reading review files. docs/output.md describes the format."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from artstvg_cli.core.files import read_json
from artstvg_cli.core.validation import MALFORMED, Number, explain, validated
from artstvg_cli.errors import ArtstvgError

VERSION = 2
FIELDS = "verdict", "span", "note"  # what a person decides
Decision = dict[str, Any]  # as it is stored, so that fields which only people read are kept
Decisions = dict[str, Decision]  # by id


def _check_span(span: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= span[0] < span[1]:
        raise ValueError(f"the span {list(span)} is not a start and a later end")
    return span


_Span = Annotated[tuple[Number, Number], AfterValidator(_check_span)]


class _Place(BaseModel):
    footage: list[str]
    track: Annotated[int | None, Field(strict=True)] = None
    start: Number
    end: Number
    boxes: list[tuple[Number, Number, Number, Number, Number]]  # a time, and then the corners


class _Decision(BaseModel):
    """The fields of a decision that are acted on."""

    id: str
    query: Any = None
    place: _Place | None = None
    verdict: Literal["keep", "reject"] | None = None
    span: Annotated[_Span | None, BeforeValidator(lambda span: span or None)] = None
    changed: dict[str, str] | None = None

    @model_validator(mode="after")
    def _check_query(self) -> "_Decision":
        if self.place and not isinstance(self.query, str):
            raise ValueError("a decision with a place needs its query")
        return self


def check_decisions(decisions: Any) -> None:
    """Raise one of the `MALFORMED` errors, unless this is a list of sound decisions."""
    validated(list[_Decision], decisions)


def is_empty(decision: Decision) -> bool:
    """Whether it decides nothing, as when all of it was taken back."""
    return not any(decision.get(name) for name in FIELDS)


def read_review(path: Path) -> Decisions:
    data = read_json(path)
    try:
        if (version := data["review"]) not in (1, VERSION):
            raise ValueError(f"it is version {version!r}; this release reads up to {VERSION}")
        decisions = data["decisions"] if version == VERSION else [*map(_from_1, data["decisions"])]
        check_decisions(decisions)
        return {decision["id"]: decision for decision in decisions}
    except MALFORMED as error:
        raise ArtstvgError(f"{path}: not an artstvg review: {explain(error)}") from error


def _from_1(decision: Decision) -> Decision:
    """Version 1 has no places. A decision gets one when it meets its hit."""
    return {"id": decision["hit"]} | {k: v for k, v in decision.items() if k != "hit"}
