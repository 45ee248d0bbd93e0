"""`artstvg report`."""

from artstvg_cli.cli import saved
from artstvg_cli.cli.terminal import Faults, printable, video_progress
from artstvg_cli.files import write_text


def report(
    result_paths: saved.Results = None, output: saved.Output = None, video: saved.Video = None
) -> None:
    """Make a page to review hits in a browser. Its videos go into a folder beside it."""
    from artstvg_cli.outputs.excerpt import source_of
    from artstvg_cli.outputs.report import cut_media, pick_cards, to_html

    results, faults = saved.load_results(result_paths, video), Faults()
    cards = pick_cards(list(results.values()))
    with saved.target(output, results, video, saved.stem_of(results), ".html") as path:
        folder = path.with_name(f"{path.stem}_files")
        for number, result in enumerate(results.values(), 1):
            if own := [card for card in cards if card.result is result]:
                with faults.noted(), video_progress(f"[{number}/{len(results)}] Cutting") as update:
                    cut_media(own, source_of(result, video), folder / f"hits-{number}.mp4", update)
        write_text(path, to_html(list(results.values()), cards))
    print(printable(f"Report: {path}"))
    faults.done += 1
    faults.exit()
