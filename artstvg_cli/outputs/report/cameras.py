"""A folder's one timeline: a lane for each camera, across the time of day."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from xml.etree.ElementTree import Element

from artstvg_cli.core.results import Result
from artstvg_cli.core.time_of_day import time_of_day
from artstvg_cli.outputs.events import Part, began, camera
from artstvg_cli.outputs.names import short_names
from artstvg_cli.outputs.report.tree import add, add_name


def add_cameras(
    parent: Element,
    results: Sequence[Result],
    events: Mapping[str, list[list[Part]]],
    card_ids: Mapping[int, str],
) -> None:
    """`events` are by query, and `card_ids` by a tube's `id`."""
    starts = {id(result): start for result in results if (start := began(result))}
    if len(results) < 2 or not starts:
        return
    origin = min(starts.values())
    from_s = {key: (start - origin).total_seconds() for key, start in starts.items()}
    lanes: dict[str, list[Result]] = defaultdict(list)
    for result in filter(began, results):
        lanes[camera(result)].append(result)
    length_s = max(from_s[id(r)] + r.video.duration for lane in lanes.values() for r in lane) or 1
    section, names, drawn = add(parent, "section", id="cameras"), short_names(lanes), {}

    def bar(lane: Element, first: Result, start_s: float, last: Result, end_s: float) -> Element:
        # In percent, since SVG's user units are too coarse to place a second within a month.
        x, right = 100 * (from_s[id(first)] + start_s), 100 * (from_s[id(last)] + end_s)
        place = {"x": f"{x / length_s:.4f}%", "width": f"{max(0, right - x) / length_s:.4f}%"}
        return add(lane, "rect", height="100%", **place)

    for name in sorted(lanes):
        label = add_name(section, "div", names[name])
        add(label, "small", time_of_day(lanes[name][0].video.recorded_at)[20:])  # its time zone
        drawn[name] = add(section, "svg", class_="lane")
        for r in lanes[name]:
            bar(drawn[name], r, r.examined_s[0], r, r.examined_s[1]).set("class", "searched")
    for query, of_query in events.items():
        for first, last in ((event[0], event[-1]) for event in of_query if began(event[0].result)):
            span = first.result, first.tube.start, last.result, last.tube.end
            event = bar(drawn[camera(first.result)], *span)
            event.attrib |= {"class": "event", "data-card": card_ids.get(id(first.tube), "")}
            add(event, "title", f"{query}: {time_of_day(first.tube.recorded_at)}")
    axis = add(section, "div", class_="axis")
    for share in (0, 0.5, 1):
        add(axis, "span", f"{origin + timedelta(seconds=share * length_s):%F %T}")
    if untimed := len(results) - len(starts):
        add(section, "p", f"Not on it, as they have no time of day: {untimed} of the videos.")
