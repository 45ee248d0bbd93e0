"""Writes a report: its page, and the folder of videos beside it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from artstvg_cli.core.failures import Failures
from artstvg_cli.core.files import write_text
from artstvg_cli.errors import UnreadableError
from artstvg_cli.outputs.excerpt import OnProgress, source_of
from artstvg_cli.outputs.report.folder import MediaFolder
from artstvg_cli.outputs.report.media import cut_media, pick_cards
from artstvg_cli.outputs.report.page import to_html
from artstvg_cli.outputs.saved import SavedResults


def write_report(
    saved: SavedResults,
    output: Path | None,
    failures: Failures,
    progress_of: Callable[[int], AbstractContextManager[OnProgress]],
) -> Path:
    """`progress_of` is called with the number of each result whose video is about to be cut."""
    results = list(saved.chosen.values())
    cards, without_source, sources = pick_cards(saved.chosen, saved.originals), set[str](), {}
    for number, result in enumerate(results, 1):
        if its_cards := [card for card in cards if card.result is result]:
            try:
                sources[number] = its_cards, source_of(result, saved.moved)
            except UnreadableError as error:
                failures.add(error)
                without_source |= {card.id for card in its_cards}
    with saved.output_path(output, saved.stem, ".html") as path:
        folder = MediaFolder(path, without_source)
        for number, (its_cards, info) in sources.items():
            with failures.catching(), progress_of(number) as on_progress:
                cut_media(its_cards, info, folder.path_for(number), on_progress)
        folder.keep_only({card.media for card in cards})
        write_text(path, to_html(results, cards, saved.selection.decisions))
    failures.succeeded += 1
    return path
