"""One hit in the report, with all that the page's script needs to play and to review it."""

import base64
import json
import os
import shlex
from collections.abc import Sequence
from urllib.parse import quote
from xml.etree.ElementTree import Element

from artstvg_cli.core.results import Tube
from artstvg_cli.core.text import clock
from artstvg_cli.core.time_of_day import time_of_day
from artstvg_cli.outputs.captions import NOT_VERIFIED, score_text, steps_text
from artstvg_cli.outputs.report.media import Card, typed_path
from artstvg_cli.outputs.report.tree import add
from artstvg_cli.outputs.subjects import subject_label

_REMARKS = {"hit": "", "possible": " possible", "miss": " nearest miss"}


def add_card(parent: Element, card: Card, name: str, among: Sequence[Tube]) -> None:
    tube = card.tube
    button = add(parent, "button", id=card.id, class_=card.kind)
    button.set("data-hit", json.dumps(_facts(card, name)))
    if card.media:
        jpeg = base64.b64encode(card.jpeg).decode()
        add(button, "img", src=f"data:image/jpeg;base64,{jpeg}", alt=card.query, loading="lazy")
        url = "/".join(quote(os.fsencode(part)) for part in card.media.parts[-2:])
        button.set("data-play", url)
    else:
        add(button, "i", "The video is not at hand")
    remarks = _REMARKS[card.kind] + (", verified" if tube.verified else f", {NOT_VERIFIED}")
    add(button, "b", f"#{tube.number}  {tube.score:.2f}{remarks}")
    add(button, "span", f"{clock(tube.start)} to {clock(tube.end)}", class_="span")
    words = [time_of_day(tube.recorded_at), subject_label(tube, among).lstrip(", ")]
    words.append(steps_text(tube))
    if card.is_sequel:
        words.append("from the file before")
    if card.goes_on_in:
        words.append("on into the next file")
    for line in filter(None, words):
        add(button, "span", line)
    add(button, "em")


def _facts(card: Card, name: str) -> dict[str, object]:
    result, tube = card.result, card.tube
    # The command writes to another folder, or its hits would join those that are being reviewed.
    like = "--like", f"{typed_path(card.path)}#{tube.number}", "-o", "artstvg-like"
    return {
        "video": name,
        "query": card.query,
        "number": tube.number,
        "caption": f"#{tube.number} {card.query}: {score_text(tube)}, in {name}",
        "like": shlex.join(["artstvg", "ground", card.footage, *like]),
        "next": card.goes_on_in and card.goes_on_in.id,
        "shift": card.shift_s,
        "span": [tube.start, tube.end],
        "gaps": tube.gaps,
        "played": card.played_s,
        "duration": result.examined_s[1],
        "size": [result.video.width, result.video.height],
        "zones": result.zones,
        "ignored": result.ignored,
        "boxes": [[x.time, *x.box] for x in tube.boxes if x.time <= card.played_s[1] + 1],
    }
