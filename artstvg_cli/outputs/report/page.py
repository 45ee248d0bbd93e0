"""A report's HTML: for each query, the videos with hits and then a line for all the others."""

import hashlib
import json
import re
from collections.abc import Sequence
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from artstvg_cli.core.results import QueryResult, Result
from artstvg_cli.core.text import clock, counted, with_track
from artstvg_cli.core.time_of_day import time_of_day
from artstvg_cli.outputs.captions import answer_text
from artstvg_cli.outputs.events import events
from artstvg_cli.outputs.names import short_names
from artstvg_cli.outputs.report.cameras import add_cameras
from artstvg_cli.outputs.report.cards import add_card
from artstvg_cli.outputs.report.media import MAX_CARDS, Card, shown
from artstvg_cli.outputs.report.tree import add, add_name
from artstvg_cli.outputs.review import VERSION, Decisions
from artstvg_cli.outputs.subjects import by_subject, tally


def to_html(results: Sequence[Result], cards: Sequence[Card], decisions: Decisions) -> str:
    """The page must lie beside the folder that holds the cards' media."""
    names = short_names(result.video.path for result in results)
    queries = list(dict.fromkeys(answer.query for r in results for answer in r.results))
    by_query = {query: events(results, query) for query in queries}
    by_tube = {id(card.tube): card for card in cards}
    for event in (event for of_query in by_query.values() for event in of_query):
        for a, b in pairwise(by_tube.get(id(part.tube)) for part in event):
            if a and b:
                a.goes_on_in, b.is_sequel = b, True

    review = json.dumps({"review": VERSION, "decisions": [*map(_portable, decisions.values())]})
    # The browser keeps a page's decisions under this key, so the same report made again has them.
    key = hashlib.sha256(f"{sorted(card.id for card in cards)} {review}".encode()).hexdigest()
    main = add(Element("body"), "main", data_review=review, data_key=key[:16])
    hits, joined = sum(len(r.hits) for r in results), sum(map(len, by_query.values()))
    heading = add(main, "h1", f"{counted(hits, 'hit')} in {counted(len(names), 'video')}")
    if joined < hits:
        add(heading, "small", f"{counted(joined, 'event')}, as some run on into the next file")
    jumps = add(main, "nav")
    add_cameras(main, results, by_query, {tube: card.id for tube, card in by_tube.items()})
    for number, query in enumerate(queries, 1):
        asked = [(r, answer) for r in results for answer in r.results if answer.query == query]
        if len(queries) > 1:
            found = sum(len(answer.tubes) for _, answer in asked)
            add(add(jumps, "a", query, href=f"#query-{number}", dir="auto"), "small", str(found))
        _query(add(main, "section", id=f"query-{number}"), asked, names, by_tube)

    def read(name: str) -> str:
        return (files(__package__) / name).read_text(encoding="utf-8")

    script = "\n".join(map(read, ("player.js", "review.js", "zones.js")))
    page = read("page.html").replace("/* style */", read("page.css")).replace("// script", script)
    return page.replace("<main></main>", tostring(main, "unicode", method="html"))


def _query(
    section: Element,
    asked: list[tuple[Result, QueryResult]],
    names: dict[str, str],
    by_tube: dict[int, Card],
) -> None:
    add(section, "h2", asked[0][1].query, dir="auto")
    if (hits := sum(len(answer.tubes) for _, answer in asked)) > (limit := MAX_CARDS["hit"]):
        add(section, "p", f"The best {limit} of {hits} hits can be reviewed here.")
    for warning in dict.fromkeys(w for _, answer in asked for w in answer.warnings):
        add(section, "p", f"Warning: {_without_folders(warning)}.", class_="warning")
    empty = []
    for result, answer in sorted(asked, key=lambda pair: _rank(pair[1]), reverse=True):
        name = with_track(names[result.video.path], result.video.track)
        listed = (*by_subject(answer.tubes), *answer.misses)
        cards = [by_tube[id(tube)] for tube in listed if id(tube) in by_tube]
        if cards or answer.tubes or result.status == "partial":
            _video(add(section, "article"), name, result, answer, cards)
        else:
            empty.append((name, result, answer))
    if empty:
        folded = add(section, "details")
        warned = sum(bool(result.warnings) for _, result, _ in empty)
        with_warned = f", {warned} with a warning" if warned else ""
        add(folded, "summary", f"Not found in {counted(len(empty), 'video')}{with_warned}")
        for name, result, answer in empty:
            closest = [f"closest: {t.score:.2f} at {clock(t.start)}" for t in answer.misses[:1]]
            line = add_name(folded, "p", name, title=f"SHA-256 {result.video.sha256}")
            add(line, "small", "; ".join((*closest, *result.warnings)))


def _video(
    parent: Element, name: str, result: Result, answer: QueryResult, cards: list[Card]
) -> None:
    video, hits = result.video, answer.tubes
    counts = [tally(hits) or counted(len(hits), "hit")] if hits else []
    if answer.possible:
        counts.append(f"{len(answer.possible)} possible")
    if answer.answer:
        counts.append(answer_text(answer))
    add(add_name(parent, "h3", name), "small", ", ".join(counts) or "not found")
    facts = [f"SHA-256 {video.sha256}"] if video.sha256 else []
    if video.recorded_at:
        facts.insert(0, f"From {time_of_day(video.recorded_at)} ({video.recorded_at_from})")
    for fact in facts:
        add(parent, "p", fact, class_="fact")
    if result.status == "partial":
        add(
            parent, "p", f"Partial: {_without_folders(result.shortfall, result)}.", class_="warning"
        )
    for warning in result.warnings:
        add(parent, "p", f"Warning: {warning}.", class_="warning")
    _timeline(parent, result, answer, {id(card.tube): card.id for card in cards})
    grid = add(parent, "div", class_="cards")
    for card in cards:
        add_card(grid, card, name, [other.tube for other in cards])


def _timeline(parent: Element, result: Result, answer: QueryResult, ids: dict[int, str]) -> None:
    """Add a chart with time in seconds across, and the score upward."""
    start_s, end_s = result.examined_s
    view = f"{start_s} -1 {end_s - start_s} 1"
    svg = add(parent, "svg", viewBox=view, preserveAspectRatio="none", class_="timeline")
    if line := answer.timeline:
        steps = "".join(f"V{-score}h{line.step}" for score in line.scores)
        add(svg, "path", d=f"M{line.start} 0{steps}V0z")
    for tube, kind in reversed(shown(answer)):  # the best lie on top
        size = {"width": tube.end - tube.start, "height": tube.score}
        card = ids.get(id(tube), "")
        bar = add(svg, "rect", class_=kind, x=tube.start, y=-tube.score, data_card=card, **size)
        add(bar, "title", f"#{tube.number}: {tube.score:.2f} at {clock(tube.start)}")
    axis = add(parent, "div", class_="axis")
    for share in (0, 0.25, 0.5, 0.75, 1):
        add(axis, "span", clock(start_s + share * (end_s - start_s)))


def _portable(decision: dict[str, Any]) -> dict[str, Any]:
    """Shorten an absolute path in a decision's `video`, which is only for people to read."""
    video = Path(str(decision.get("video", "")))
    return decision | {"video": video.name} if video.is_absolute() else decision


def _without_folders(message: str, result: Result | None = None) -> str:
    """Remove the folders that ffmpeg's and transformers' errors name, as the page is sent on."""
    if result and (video := Path(result.video.path)).is_absolute():
        message = message.replace(str(video), video.name)
    return re.sub(r"(?<![^\s:'\"(])/(?:[^/\s]+/)+", "", message)


def _rank(answer: QueryResult) -> tuple[bool, float]:
    return bool(answer.tubes), answer.top.score if answer.top else 0.0
