"""`artstvg report`."""

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import Faults, printable, video_progress
from artstvg_cli.files import write_text


def report(
    result_paths: saved.Results = None,
    output: saved.Output = None,
    video: saved.Video = None,
    review: saved.Review = None,
    queries: saved.Query = None,
    threshold: saved.Threshold = None,
) -> None:
    """Make a page to review hits in a browser. Its videos go into a folder beside it."""
    from artstvg_cli.outputs.excerpt import source_of
    from artstvg_cli.outputs.report import cut_media, pick_cards, to_html

    originals, faults = saved.load_results(result_paths, video), Faults()
    selection = saved.selection_of(originals, review, queries, threshold)
    results = {path: selection.apply(result) for path, result in originals.items()}
    cards = pick_cards(results, originals)
    with saved.target(output, results, video, saved.stem_of(results), ".html") as path:
        folder = path.with_name(f"{path.stem}_files")
        for number, result in enumerate(results.values(), 1):
            if own := [card for card in cards if card.result is result]:
                with faults.noted(), video_progress(f"[{number}/{len(results)}] Cutting") as update:
                    cut_media(own, source_of(result, video), folder / f"hits-{number}.mp4", update)
        write_text(path, to_html(list(results.values()), cards, selection.decisions))
    print(printable(f"Report: {path}"))
    faults.done += 1
    faults.exit()
