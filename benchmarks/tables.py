"""Markdown for the docs."""


def print_table(headings, rows) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    print(lines[0], "|---" * len(headings) + "|", *lines[1:], "", sep="\n", flush=True)


def both(figures) -> str:
    """m_tIoU / m_vIoU."""
    return " / ".join(f"{figures[m]:.1f}" for m in ("m_tIoU", "m_vIoU") if figures[m] is not None)
