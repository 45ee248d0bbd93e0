"""A report's HTML. It is built as a tree, so that users' text can only ever be text."""

import base64
import json
import os
from collections.abc import Sequence
from importlib.resources import files
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

from artstvg_cli.outputs.clock import clock, counted
from artstvg_cli.outputs.names import one_line, short_names
from artstvg_cli.outputs.report.media import MAX_CARDS, Card, shown
from artstvg_cli.outputs.subjects import by_subject, naming, tally
from artstvg_cli.results import QueryResult, Result

_REMARKS = {"hit": "", "possible": " possible", "miss": " nearest miss"}


def to_html(results: Sequence[Result], cards: Sequence[Card]) -> str:
    """The page must lie beside the folder that holds the cards' media."""
    main, names = Element("main"), short_names(result.video.path for result in results)
    _add(
        main,
        "h1",
        f"{counted(sum(len(r.hits) for r in results), 'hit')} in {counted(len(names), 'video')}",
    )
    for query in dict.fromkeys(answer.query for r in results for answer in r.results):
        section = _add(main, "section")
        _add(section, "h2", query, dir="auto")
        asked = [(r, answer) for r in results for answer in r.results if answer.query == query]
        if (hits := sum(len(answer.tubes) for _, answer in asked)) > (limit := MAX_CARDS["hit"]):
            _add(section, "p", f"The best {limit} of {hits} hits have a picture.")
        for warning in dict.fromkeys(w for _, answer in asked for w in answer.warnings):
            _add(section, "p", f"Warning: {warning}.", class_="warning")
        for result, answer in sorted(asked, key=lambda pair: -_best_score(pair[1])):
            own = {n: c for n, c in enumerate(cards) if c.result is result and c.query == query}
            _video(_add(section, "article"), names[result.video.path], result, answer, own)
    template = (files(__package__) / "page.html").read_text(encoding="utf-8")
    return template.replace("<main></main>", tostring(main, "unicode", method="html"))


def _video(
    parent: Element, name: str, result: Result, answer: QueryResult, cards: dict[int, Card]
) -> None:
    track = f", track {result.video.track}" * bool(result.video.track)
    heading = _add(parent, "h3", name + track, title=result.video.path)
    counts = [tally(answer.tubes) or counted(len(answer.tubes), "hit")] * bool(answer.tubes)
    counts += [f"{len(answer.possible)} possible"] * bool(answer.possible)
    _add(heading, "small", ", ".join(counts) or "not found")
    if result.status == "partial":
        _add(parent, "p", f"Partial: {result.shortfall}.", class_="warning")
    for warning in result.warnings:
        _add(parent, "p", f"Warning: {warning}.", class_="warning")
    _timeline(parent, result, answer, cards)
    shelf = _add(parent, "div", class_="cards")
    listed = [*by_subject(answer.tubes), *answer.possible]
    place = {id(tube): rank for rank, tube in enumerate(listed)}
    for number, card in sorted(cards.items(), key=lambda pair: place.get(id(pair[1].tube), 0)):
        tube, kind = card.tube, card.kind
        button = _add(shelf, "button", id=f"card-{number}", class_=kind)
        if card.media:
            jpeg = base64.b64encode(card.jpeg).decode()
            _add(button, "img", src=f"data:image/jpeg;base64,{jpeg}", alt=card.query)
            button.set("data-play", json.dumps(_to_play(card, name)))
        else:
            button.set("disabled", "")
            _add(button, "i", "The video is not at hand")
        _add(button, "b", f"{tube.score:.2f}" + _REMARKS[kind] + ", verified" * tube.verified)
        _add(button, "span", f"{clock(tube.start)} to {clock(tube.end)}" + naming(tube, listed))


def _timeline(parent: Element, result: Result, answer: QueryResult, cards: dict[int, Card]) -> None:
    """Drawn in seconds across, and in score upward."""
    start_s, end_s = result.examined_s
    view = f"{start_s} -1 {end_s - start_s} 1"
    svg = _add(parent, "svg", viewBox=view, preserveAspectRatio="none", class_="timeline")
    if line := answer.timeline:
        steps = "".join(f"V{-score}h{line.step}" for score in line.scores)
        _add(svg, "path", d=f"M{line.start} 0{steps}V0z")
    numbers = {id(card.tube): number for number, card in cards.items()}
    for tube, kind in reversed(shown(answer)):  # the best lie on top
        place = {
            "x": tube.start,
            "y": -tube.score,
            "width": tube.end - tube.start,
            "height": tube.score,
        }
        bar = _add(svg, "rect", class_=kind, **place)
        bar.set("data-card", f"card-{numbers.get(id(tube))}")
        _add(bar, "title", f"{tube.score:.2f} at {clock(tube.start)}")
    axis = _add(parent, "div", class_="axis")
    for share in (0, 0.25, 0.5, 0.75, 1):
        _add(axis, "span", clock(start_s + share * (end_s - start_s)))


def _to_play(card: Card, name: str) -> dict[str, object]:
    assert card.media
    video, tube = card.result.video, card.tube
    return {
        "url": "/".join(quote(os.fsencode(part)) for part in card.media.parts[-2:]),
        "caption": f"{card.query}: {tube.score:.2f}, in {name}",
        "shift": card.shift_s,
        "span": [tube.start, tube.end],
        "stop": card.played_s[1],
        "size": [video.width, video.height],
        "boxes": [[timed.time, *timed.box] for timed in tube.boxes],
    }


def _add(parent: Element, tag: str, text: str = "", /, **attributes: object) -> Element:
    named = {key.rstrip("_"): one_line(str(value)) for key, value in attributes.items()}
    child = SubElement(parent, tag, named)
    child.text = one_line(text)
    return child


def _best_score(answer: QueryResult) -> float:
    return max((t.score for t in (*answer.tubes, answer.best_rejected) if t), default=0.0)
