"""Zones: the parts of the picture in which a target must, or must not, stand."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from artstvg_cli.errors import UnreadableError, UsageError

Polygon = tuple[tuple[float, float], ...]  # in pixels of the displayed picture
ZoneSpec = str | Sequence[float | str] | Sequence[Sequence[float]]
MAX_POINTS = 200
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)%?")
_WAVERING = 0.1  # of a box's size: how far its foot point may stray while it stands still
_INSET_PX = 0.01  # so that a box that touches the picture's lower edge stands inside the picture


@dataclass(frozen=True)
class Zone:
    name: str
    numbers: tuple[tuple[float, bool], ...]  # x, y, x, y..., each with whether it is in percent

    @classmethod
    def parse(cls, given: ZoneSpec) -> "Zone":
        """Read two corners of a rectangle, or the points of a polygon."""
        name = _spelling(given)
        words = re.findall(r"[^\s,;()\[\]]+", re.sub(r"\s+%", "%", name))
        is_sound = len(words) % 2 == 0 and all(map(_NUMBER.fullmatch, words))
        if not (is_sound and 4 <= len(words) <= 2 * MAX_POINTS):
            raise UsageError(
                f"{name[:80]!r} is not a zone; give x1,y1,x2,y2 or up to {MAX_POINTS} points "
                "x,y,x,y,x,y..., in pixels or each with %"
            )
        numbers = tuple((float(word.rstrip("%")), word.endswith("%")) for word in words)
        if not all(math.isfinite(value) for value, _ in numbers):
            raise UsageError(f"the zone {name[:80]} has a number that is too large")
        if not any(is_share or value > 1 for value, is_share in numbers):
            raise UsageError(f"the zone {name} is at most a pixel; write shares with %, as in 50%")
        if words[-1].endswith("%") and not any(is_share for _, is_share in numbers[:-1]):
            raise UsageError(f"the zone {name} has % on its last number alone; put it on each")
        zone = cls(name, numbers)
        if _is_flat(
            zone.in_pixels((10007, 10009))
        ):  # primes, so that no percentage equals a pixel count
            raise UsageError(f"the zone {name} has no area")
        return zone

    def in_pixels(self, size_px: tuple[int, int]) -> Polygon:
        values = [
            round(value * size_px[n % 2] / 100 if is_share else value, 2)
            for n, (value, is_share) in enumerate(self.numbers)
        ]
        if len(values) == 4:
            x1, y1, x2, y2 = values
            return (x1, y1), (x2, y1), (x2, y2), (x1, y2)
        return tuple(zip(values[::2], values[1::2], strict=True))


@dataclass(frozen=True)
class Zones:
    wanted: tuple[Zone, ...] = ()  # empty means the whole picture
    ignored: tuple[Zone, ...] = ()

    @classmethod
    def parse(cls, wanted: Iterable[ZoneSpec], ignored: Iterable[ZoneSpec]) -> "Zones":
        return cls(tuple(map(Zone.parse, wanted)), tuple(map(Zone.parse, ignored)))

    def __bool__(self) -> bool:
        return bool(self.wanted or self.ignored)

    def in_pixels(self, size_px: tuple[int, int]) -> list[tuple[Polygon, ...]]:
        return [tuple(z.in_pixels(size_px) for z in zones) for zones in (self.wanted, self.ignored)]

    def require_in(self, video: str, size_px: tuple[int, int]) -> None:
        """Refuse a zone outside the picture, which would otherwise just give "not found"."""
        for zone in (*self.wanted, *self.ignored):
            sides = zip(zip(*zone.in_pixels(size_px), strict=True), size_px, strict=True)
            if any(max(along) <= 0 or min(along) >= side_px for along, side_px in sides):
                size = "x".join(map(str, size_px))
                raise UnreadableError(f"{video}: the zone {zone.name} is outside its {size} pixels")

    def allow(self, boxes: Iterable[Sequence[float]], size_px: tuple[int, int]) -> list[bool]:
        """Say for each box whether its foot point, the middle of its lower edge, is allowed."""
        wanted, ignored = self.in_pixels(size_px)

        def is_allowed(x1: float, _: float, x2: float, y2: float) -> bool:
            foot = (x1 + x2) / 2, min(y2, size_px[1] - _INSET_PX)
            is_wanted = not wanted or any(_contains(polygon, *foot) for polygon in wanted)
            return is_wanted and not any(_contains(polygon, *foot) for polygon in ignored)

        return [is_allowed(*box) for box in boxes]

    def follow(self, path: Sequence[Sequence[float]], size_px: tuple[int, int]) -> list[bool]:
        """As `allow`, for one thing's boxes in turn. Once in, it must be clearly out to leave.

        A box wavers, so someone who stands on a zone's edge would otherwise enter again and again.
        """
        is_in = self.allow(path, size_px)
        for stop in [n for n in range(1, len(path)) if is_in[n - 1] < is_in[n]] + [len(path)]:
            first = stop
            while first and not is_in[first - 1] and self._is_at_edge(path[first - 1], size_px):
                first -= 1
            if first and is_in[first - 1]:
                is_in[first:stop] = [True] * (stop - first)
        return is_in

    def _is_at_edge(self, box: Sequence[float], size_px: tuple[int, int]) -> bool:
        x1, y1, x2, y2 = box
        reach = _WAVERING * math.sqrt((x2 - x1) * (y2 - y1))
        moves = (reach, 0), (-reach, 0), (0, reach), (0, -reach)
        return any(self.allow(((x1 + x, y1, x2 + x, y2 + y) for x, y in moves), size_px))


EVERYWHERE = Zones()


def _spelling(given: object) -> str:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return ",".join(map(_spelling, given))
    return str(given)


def _is_flat(polygon: Polygon) -> bool:
    x0, y0 = polygon[0]
    return not any(
        (xa - x0) * (yb - y0) != (xb - x0) * (ya - y0) for xa, ya in polygon for xb, yb in polygon
    )


def _contains(polygon: Polygon, x: float, y: float) -> bool:
    """A ray from a point inside crosses an odd number of edges."""
    edges = zip(polygon, (*polygon[1:], polygon[0]), strict=True)
    crossings = sum(
        (y1 > y) != (y2 > y) and x < x1 + (y - y1) * (x2 - x1) / (y2 - y1)
        for (x1, y1), (x2, y2) in edges
    )
    return crossings % 2 == 1
