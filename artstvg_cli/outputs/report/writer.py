"""Writes a report: its page, and the folder of videos and thumbnails beside it."""

import hashlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from artstvg_cli.core.failures import Failures
from artstvg_cli.core.files import write_text
from artstvg_cli.errors import UnreadableError
from artstvg_cli.outputs.excerpt import OnProgress
from artstvg_cli.outputs.page.html import page_html
from artstvg_cli.outputs.report.data import report_data, url_of
from artstvg_cli.outputs.report.folder import MediaFolder
from artstvg_cli.outputs.report.media import cut_media, pick_cards, results_to_show
from artstvg_cli.outputs.saved import SavedResults


def write_report(
    saved: SavedResults,
    output: Path | None,
    failures: Failures,
    progress_of: Callable[[int], AbstractContextManager[OnProgress]],
    identity: str | None = None,
) -> Path:
    """`progress_of` is called with the number of each result whose video is about to be cut.

    A browser keeps decisions under the report's `identity`, by default where it is written.
    """
    results = results_to_show(saved)
    cards, without_source, sources = pick_cards(saved, results), set[str](), {}
    for number, its_cards in enumerate(cards.values(), 1):
        try:
            if its_cards:
                sources[number] = its_cards, saved.source(its_cards[0].result)
        except UnreadableError as error:
            failures.add(error)
            without_source |= {card.id for card in its_cards}
    with saved.output_path(output, saved.stem, ".html") as path:
        folder = MediaFolder(path, without_source)
        if folder.edition_path.exists():  # before any video changes
            folder.announce_edition()
        for number, (its_cards, info) in sources.items():
            with failures.catching(), progress_of(number) as on_progress:
                cut = folder.path_for(number)
                cut_media(its_cards, info, cut, folder.save_thumbnail, on_progress)
        used = (file for some in cards.values() for x in some for file in (x.media, x.thumbnail))
        folder.keep_only({*used})
        folder.announce_edition()
        # A report that was given no name takes a new one each time, but is still the same report.
        name = path if path == output else path.parent
        about = {
            "report": hashlib.sha256(os.fsencode(identity or name.resolve())).hexdigest()[:16],
            "edition": folder.edition,
            "edition_url": url_of(folder.edition_path),
        }
        write_text(path, page_html("report", report_data(saved, results, cards) | about))
    failures.succeeded += 1
    return path
