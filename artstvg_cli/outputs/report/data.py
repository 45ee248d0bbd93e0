"""All that a report's page holds. The page is sent on, so it names no folder above the footage."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from artstvg_cli.core.files import normal_path
from artstvg_cli.core.results import Result, Tube
from artstvg_cli.core.text import one_line
from artstvg_cli.outputs.events import camera
from artstvg_cli.outputs.names import short_names
from artstvg_cli.outputs.page.sections import Json, hit_json, links, section_json, video_json
from artstvg_cli.outputs.report.media import Card
from artstvg_cli.outputs.review.files import FIELDS, Decision
from artstvg_cli.outputs.review.identity import folded, hit_ids
from artstvg_cli.outputs.review.matching import file_name, place_of
from artstvg_cli.outputs.saved import SavedResults
from artstvg_cli.outputs.timeline import camera_names


def report_data(
    saved: SavedResults, shown: Mapping[Path, Result], cards: Mapping[Path, Sequence[Card]]
) -> Json:
    results, decisions = shown.values(), list[Decision]()
    names = short_names(result.video.path for result in results)
    cameras = camera_names(results)
    footage = _common_folder([Path(result.video.path) for result in results])
    sections, keys, video_ids = list[Json](), dict[int, str](), dict[object, str]()
    for path, result in shown.items():
        original, source = saved.originals[path], result.video
        video_id = video_ids.setdefault((source.path, source.track), str(len(video_ids)))
        video = video_json(source, video_id, names[source.path], cameras[camera(result)])
        # The page is given each hit as it was found, and trims it by the review for itself.
        found = {hit.tube.number: hit.tube for hit in original.listed}
        exported, ids = {hit.tube.number for hit in original.hits}, hit_ids(original)
        like = "artstvg", "ground", footage, "--like", f"{_typed_path(path)}#NUMBER"
        for number, answer in enumerate(result.results):
            its_cards, key = (
                [x for x in cards[path] if x.query_number == number],
                str(len(sections)),
            )
            keys |= {id(card.tube): f"{key}/{card.id}" for card in its_cards}
            hits = [
                hit_json(original, answer.query, found[card.tube.number], card.kind)
                | _media(card)
                | {"is_exported": card.tube.number in exported}
                for card in its_cards
            ]
            for card in its_cards:
                decisions += _decision_on(card, found[card.tube.number], answer.query, saved)
            asked = {ids[hit.tube.number] for hit in original.listed if hit.query == answer.query}
            left_out, decided = asked - {card.id for card in its_cards}, saved.selection.decisions
            more = {
                # The decisions on hits that are not shown must not pass to those that are.
                "left_out": sorted(decided.get(x, {}).get("id", x) for x in left_out),
                # It writes to another folder, or its hits would join those under review.
                "like": one_line(shlex.join([*like, "-o", "artstvg-like"])),
            }
            sections.append(section_json(key, video, result, answer, hits) | more)
    return {"sections": sections, "links": [*links(results, keys)], "decisions": decisions}


def _media(card: Card) -> Json:
    if not card.media:
        return {}
    start_s, end_s = card.played_s
    piece = {"url": url_of(card.media), "start": start_s, "end": end_s, "shift": card.shift_s}
    return {"piece": piece, "thumbnail": card.thumbnail and url_of(card.thumbnail)}


def url_of(path: Path) -> str:
    """Return the address, from the page, of a file in the folder beside it."""
    return "/".join(quote(os.fsencode(part)) for part in path.parts[-2:])


def _decision_on(card: Card, found: Tube, query: str, saved: SavedResults) -> list[Decision]:
    """Return what was decided of this hit, if anything, with nothing else that the review holds."""
    if not (decision := saved.selection.decisions.get(card.id)):
        return []
    names = {"video": file_name(card.result), "query": folded(query), "number": found.number}
    decided = {name: decision[name] for name in (*FIELDS, "at", "changed") if decision.get(name)}
    return [{"id": card.id, **names, "place": place_of(card.result, found), **decided}]


def _common_folder(videos: list[Path]) -> str:
    with suppress(ValueError):  # they are on different drives, or are all streams
        return _typed_path(Path(os.path.commonpath([v.parent for v in videos if v.is_absolute()])))
    return "."


def _typed_path(path: Path) -> str:
    """Spell a path for a command on the page, without revealing folders above the current one."""
    if (path := normal_path(path)).is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return f"PATH/TO/{path.name}"
