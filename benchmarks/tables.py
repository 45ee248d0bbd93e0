"""Markdown for the docs."""


def print_table(headings, rows) -> None:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (headings, *rows)]
    print(lines[0], "|---" * len(headings) + "|", *lines[1:], "", sep="\n", flush=True)


def both(figures) -> str:
    """m_tIoU / m_vIoU."""
    return " / ".join(f"{figures[m]:.1f}" for m in ("m_tIoU", "m_vIoU") if figures[m] is not None)


def with_interval(figures, name) -> str:
    if figures[name] is None:
        return ""
    bounds = figures.get(f"{name}_interval")
    return f"{figures[name]:.0f}" + (" ({:.0f} to {:.0f})".format(*bounds) if bounds else "")
