"""What decisions teach: the table of docs/evaluation.md.

usage: teaching.py MANIFEST...

Each query's hits in the first half of a scene are kept or rejected, as the labels say. The hits in
the second half are counted before and after. A scene's cameras teach each other.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.request import Request
from artstvg_cli.core.results import Result
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.datasets.samples import Sample, by_input
from artstvg_cli.evaluation.overlap import right_for
from artstvg_cli.outputs.review.identity import hit_id
from artstvg_cli.outputs.review.teaching import lessons_in, taught
from artstvg_cli.training.calibration.cases import scene_of
from artstvg_cli.video import FileFootage, probe

COLUMNS = "Kept", "Rejected", "Wrong before", "Wrong after", "Right before", "Right after"


def searched(session: Session, manifest: Path):
    """Yield each video's samples, and its result for all of their queries."""
    for group in by_input(read_manifest(manifest)):
        footage = FileFootage(probe(group[0].video, group[0].span_s))
        yield group, session.search(footage, Request(tuple(x.query for x in group)))


def judged(samples: list[Sample], result: Result):
    """Yield each hit, whether it is right, and whether it is in the first half."""
    for hit in result.hits:
        is_early = hit.tube.middle < sum(result.examined_s) / 2
        yield hit, bool(right_for(hit.tube, samples[hit.query_number])), is_early


def counts_in(scene: list[tuple[list[Sample], Result]]) -> Counter:
    decided, counts = {}, Counter()
    for samples, result in scene:
        for hit, is_right, is_early in judged(samples, result):
            if is_early:
                key = hit_id(result, hit)
                decided[key] = {"id": key, "verdict": "keep" if is_right else "reject"}
                counts["Kept" if is_right else "Rejected"] += 1
    lessons = lessons_in(decided, [result for _, result in scene])
    for samples, result in scene:
        for when, one in ("before", result), ("after", taught(result, lessons, decided)):
            for _, is_right, is_early in judged(samples, one):
                counts[f"{'Right' if is_right else 'Wrong'} {when}"] += not is_early
    return counts


def main(*manifests: Path) -> None:
    session, by_set = Session(), {}
    for manifest in manifests:
        scenes = defaultdict(list)
        for samples, result in searched(session, manifest):
            scenes[scene_of(samples[0].video)].append((samples, result))
        by_set[manifest.stem] = sum(map(counts_in, scenes.values()), Counter())
    by_set["All"] = sum(by_set.values(), Counter())
    print_table(["Set", *COLUMNS], [[name, *(x[y] for y in COLUMNS)] for name, x in by_set.items()])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
