"""Whether a subject keeps its number: the table of docs/evaluation.md.

usage: subjects.py DATA FOLDER

Four seconds are blacked out of each long stay of a person in `wild`; FOLDER keeps those videos.
Verification does not change which tubes are of one subject, so it is left out.
"""

import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from tables import print_table

from artstvg_cli import Session
from artstvg_cli.core.boxes import box_iou
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.run import model_answers
from artstvg_cli.runtime.distributed import SINGLE_PROCESS
from artstvg_cli.video.process import ffmpeg_path

BLACK_S, MARGIN_S = 4.0, 1.0
BLACK_FROM_S = {  # so that each person who stays for six seconds or more is seen on both sides
    "street": (1.5, 6.0, 9.5), "sunny": (10.0, 13.6), "ped3": (1.7,), "bolt": (5.0,),
    "human7": (2.2,), "jogging": (4.0,), "wake": (6.0,), "person12": (8.0,), "person9": (9.0,),
    "person11": (15.5,), "cycle2": (1.3,),
}  # fmt: skip
ON_IOU, OFF_IOU = 0.3, 0.05


def main(data: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cases = [
        (replace(s, id=f"{s.id} {at_s}", video=blacked_out(s.video, at_s, folder)), at_s)
        for s in read_manifest(data / "wild.jsonl")
        for at_s in BLACK_FROM_S.get(s.video.stem.removeprefix("wild-"), ())
        if any(e.start + MARGIN_S <= at_s <= e.end - MARGIN_S - BLACK_S for e in s.events)
    ]
    answers = model_answers(
        [sample for sample, _ in cases], Session(verifier="none"), SINGLE_PROCESS
    )
    sums = np.sum([count(answers[sample.id], sample, at_s) for sample, at_s in cases], 0)
    print_table(
        ["Stays", "Keep their number", "Pairs that share one", "Of pairs never seen together"],
        [[len(cases), *(f"{a} of {b}" for a, b in sums.reshape(3, 2))]],
    )


def blacked_out(video: Path, start_s: float, folder: Path) -> Path:
    if not (path := folder / f"{video.stem}-{start_s}.mp4").exists():
        black = f"drawbox=c=black:t=fill:enable='between(t,{start_s},{start_s + BLACK_S})'"
        flags = "-vf", black, "-an", "-crf", "18", "-preset", "veryfast"
        subprocess.run([ffmpeg_path(), "-v", "error", "-i", video, *flags, path], check=True)
    return path


def count(answer, sample, black_s: float) -> list[int]:
    """Three shares as counts: of this stay if listed on both sides, and of two kinds of pair."""
    listed = [(tube, mean_iou(tube, sample)) for tube in (*answer.tubes, *answer.possible)]
    theirs = [tube for tube, iou in listed if iou >= ON_IOU]
    before = [tube.subject for tube in theirs if tube.start < black_s][:1]
    after = [tube.subject for tube in theirs if tube.end > black_s + BLACK_S][:1]
    pairs = [*product(theirs, (tube for tube, iou in listed if iou < OFF_IOU))]
    apart = [(a, b) for a, b in pairs if a.end <= b.start or b.end <= a.start]
    shared = [sum(a.subject == b.subject for a, b in some) for some in (pairs, apart)]
    is_listed = bool(before and after)
    return [is_listed and before == after, is_listed, shared[0], len(pairs), shared[1], len(apart)]


def mean_iou(tube, sample) -> float:
    labels = [b for e in sample.events for b in e.boxes if tube.start <= b.time < tube.end]
    if not labels:
        return 0.0
    truth = np.array([timed.box for timed in labels])
    return float(box_iou(truth, tube.boxes_at([timed.time for timed in labels])).mean())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
