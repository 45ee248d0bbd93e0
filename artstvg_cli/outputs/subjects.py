"""Grouping hits by their subject, for the table and the report."""

from collections.abc import Sequence

from artstvg_cli.core.results import Tube
from artstvg_cli.core.text import counted


def by_subject(tubes: Sequence[Tube]) -> list[Tube]:
    """Reorder tubes that come best first, so that each subject's best is followed by its others."""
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


def subject_label(tube: Tube, among: Sequence[Tube]) -> str:
    """Return ", subject 2" or the like, if there is another tube to compare it with."""
    return f", subject {tube.subject}" if tube.subject and len(among) > 1 else ""
