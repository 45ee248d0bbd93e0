"""Hits by whom they show, for the table and the report."""

from collections.abc import Sequence

from artstvg_cli.outputs.clock import counted
from artstvg_cli.results import Tube


def by_subject(tubes: Sequence[Tube]) -> list[Tube]:
    """Tubes come best first. Each subject's others move up behind its best."""
    groups: dict[object, list[Tube]] = {}
    for tube in tubes:
        groups.setdefault(tube.subject or object(), []).append(tube)
    return [tube for group in groups.values() for tube in group]


def tally(tubes: Sequence[Tube]) -> str:
    """Such as "2 subjects, 5 appearances"; empty for one tube, or if subjects are unknown."""
    subjects = {tube.subject for tube in tubes}
    if len(tubes) < 2 or None in subjects:
        return ""
    return f"{counted(len(subjects), 'subject')}, {counted(len(tubes), 'appearance')}"


def naming(tube: Tube, among: Sequence[Tube]) -> str:
    """To follow a remark. A number says nothing unless there is another tube to compare."""
    return f", subject {tube.subject}" if tube.subject and len(among) > 1 else ""
