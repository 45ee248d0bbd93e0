"""Search by example, and its calibration: the table of docs/evaluation.md.

usage: like.py DATA

For each person in `wild` who stays for two seconds or more, the example is a mirrored crop from
early in the stay. It is searched for in the stay's second half, and in three other people's videos.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from subjects import ON_IOU, mean_iou
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.platt import PlattScaling
from artstvg_cli.core.request import Example, ExampleImage, Request
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.overlap import right_for
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.video import FileFootage, FrameReader, probe

PEOPLE = (
    "street", "sunny", "campus", "ped3", "bolt", "crossing", "human7", "jogging", "ski", "wake",
    "person12", "person9", "person11", "bmx", "cycle2",
)  # fmt: skip
MIN_STAY_S, EARLY, MARGIN, ELSEWHERE = 2.0, 0.15, 0.1, 3


def cases(data: Path) -> list:
    """Pairs of a sample that is cut to its second half, and its example."""
    found = []
    for sample in read_manifest(data / "wild.jsonl"):
        is_person = sample.video.stem.removeprefix("wild-") in PEOPLE and sample.kind != "action"
        for stay in sample.events[:1] * is_person:
            if stay.end - stay.start >= MIN_STAY_S:
                later = tuple(timed for timed in stay.boxes if timed.time >= stay.middle)
                half = replace(stay, start=stay.middle, boxes=later)
                cut = replace(sample, events=(half,), span_s=(half.start, half.end))
                found.append((cut, example(sample, stay)))
    return found


def example(sample, stay) -> Example:
    timed = stay.boxes[int(EARLY * len(stay.boxes))]
    _, rgb = next(
        FrameReader(probe(sample.video), None, None, timed.time - 1).on_screen([timed.time])
    )
    low, high = np.reshape(timed.box, (2, 2))
    corners = low - MARGIN * (high - low), high + MARGIN * (high - low)
    x1, y1, x2, y2 = np.concatenate(corners).clip(0).round().astype(int)
    return Example(sample.id, "", (ExampleImage(rgb[y1:y2, x1:x2][:, ::-1].copy(), None),))


class Match(NamedTuple):
    raw: float
    is_top: bool
    is_them: bool
    is_right: bool  # in time too
    is_there: bool
    video: str  # of the example


def matches(session, known: list) -> Iterator[Match]:
    rng, places = np.random.default_rng(0), {sample.video: sample for sample, _ in known}
    for sample, like in known:
        others = np.array([place for video, place in places.items() if video != sample.video])
        for place in (sample, *rng.choice(others, ELSEWHERE, replace=False)):
            footage, is_there = FileFootage(probe(place.video, place.span_s)), place is sample
            for hit in session.search(footage, Request((), examples=(like,))).listed:
                is_them = is_there and mean_iou(hit.tube, sample) >= ON_IOU
                is_right = is_there and bool(right_for(hit.tube, sample))
                is_top = hit.tube.number == 1
                yield Match(hit.tube.score, is_top, is_them, is_right, is_there, sample.video.stem)


def main(data: Path) -> None:
    checkpoint, known = load_checkpoint("open"), cases(data)
    config = checkpoint.config
    uncalibrated = replace(config, like=replace(config.like, calibration=(1.0, 0.0)))
    session = Session(replace(checkpoint, config=uncalibrated))
    m = Match(*map(np.array, zip(*matches(session, known), strict=True)))

    def fitted(where) -> PlattScaling:
        return PlattScaling.fit(m.raw[where], m.is_right[where], np.ones(where.sum()))

    held_out = {video: fitted(m.is_top & (m.video != video)) for video in set(m.video)}
    scores = np.array([held_out[v].score(x) for v, x in zip(m.video, m.raw, strict=True)])
    is_found, is_first = scores >= config.like.threshold, m.is_top & m.is_them
    print(f"Fitted on all: {fitted(m.is_top)}; shipped: {config.like.calibration}\n")
    shares = {
        "Ranked first": (is_first.sum(), len(known)),
        "First and found": ((is_first & is_found).sum(), len(known)),
        "Hits in their video that are of others": (
            (is_found & m.is_there & ~m.is_them).sum(),
            (is_found & m.is_there).sum(),
        ),
        "Other videos with a hit": (
            (is_found & m.is_top & ~m.is_there).sum(),
            ELSEWHERE * len(known),
        ),
    }
    print_table([*shares], [[f"{a} of {b}" for a, b in shares.values()]])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
