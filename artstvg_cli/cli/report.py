"""`artstvg report`."""

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import Faults, printable, video_progress
from artstvg_cli.errors import UnreadableError
from artstvg_cli.files import write_text


def report(
    result_paths: saved.Results = None,
    output: saved.Output = None,
    video: saved.Video = None,
    reviews: saved.Review = None,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
) -> None:
    """Make a page to review hits in a browser. Its videos go into a folder beside it."""
    from artstvg_cli.outputs.excerpt import source_of
    from artstvg_cli.outputs.report import MediaFolder, cut_media, pick_cards, to_html

    originals, selection = saved.load_selection(result_paths, video, reviews, queries, threshold)
    results = {path: selection.apply(result) for path, result in originals.items()}
    cards, faults = pick_cards(results, originals), Faults()
    lost, sources = set[str](), {}
    for number, result in enumerate(results.values(), 1):
        if own := [card for card in cards if card.result is result]:
            try:
                sources[number] = own, source_of(result, video)
            except UnreadableError as error:
                faults.add(error)
                lost |= {card.id for card in own}
    with saved.target(output, results, video, saved.stem_of(results), ".html") as path:
        folder = MediaFolder(path, lost)
        for number, (own, info) in sources.items():
            with faults.noted(), video_progress(f"[{number}/{len(results)}] Cutting") as update:
                cut_media(own, info, folder.path_for(number), update)
        folder.keep_only({card.media for card in cards})
        write_text(path, to_html(list(results.values()), cards, selection.decisions))
    print(printable(f"Report: {path}"))
    faults.done += 1
    faults.exit()
