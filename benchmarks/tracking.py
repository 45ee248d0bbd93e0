"""Finding everyone, beside DETR and BoT-SORT on the same frames: the table of docs/evaluation.md.

usage: tracking.py MANIFEST

It needs `pip install trackers`. Each of the manifest's queries must be for all people or all cars,
and each event must have a `subject`.
"""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import supervision as sv
import torch
from tables import print_table
from trackers import BoTSORTTracker
from transformers import AutoImageProcessor, DetrForObjectDetection

from artstvg_cli import Session
from artstvg_cli.core.results import QueryResult
from artstvg_cli.core.tubes import boxed_tube
from artstvg_cli.datasets.manifest import read_manifest
from artstvg_cli.evaluation.metrics import score
from artstvg_cli.evaluation.overlap import right_for
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.tracker import MAX_LOST_S
from artstvg_cli.video import open_footage

DETR, FPS = "facebook/detr-resnet-50", EncoderConfig.fps
MIN_CONFIDENCE = 0.9  # the usual one for DETR, which is sure of many duplicates
LIBRARY_FPS = 30  # in which it counts how long a lost track is kept


class Baseline:
    def __init__(self) -> None:
        self.processor = AutoImageProcessor.from_pretrained(DETR)
        self.model = DetrForObjectDetection.from_pretrained(DETR).eval()

    @torch.inference_mode()
    def detect(self, rgb, noun: str) -> sv.Detections:
        outputs = self.model(**self.processor(rgb.copy(), return_tensors="pt"))
        (found,) = self.processor.post_process_object_detection(
            outputs, MIN_CONFIDENCE, [rgb.shape[:2]]
        )
        is_wanted = found["labels"] == self.model.config.label2id[noun]
        boxes, scores = (found[name][is_wanted].numpy() for name in ("boxes", "scores"))
        return sv.Detections(boxes, confidence=scores)

    def answer(self, sample) -> QueryResult:
        tracker, tracks = BoTSORTTracker(round(MAX_LOST_S * LIBRARY_FPS), FPS), defaultdict(list)
        for frame in open_footage(sample.video).frames(FPS, max):
            found = self.detect(frame.rgb, sample.query.split()[-1])
            found = tracker.update(found, frame.rgb[..., ::-1].copy())
            for track, box in zip(found.tracker_id.tolist(), found.xyxy, strict=True):
                tracks[track].append([frame.time_s, *box])
        tubes = []
        for track, rows in ((x, np.array(rows)) for x, rows in tracks.items() if x >= 0):
            span_s = max(0, rows[0, 0] - 0.5 / FPS), rows[-1, 0] + 0.5 / FPS
            tubes.append(replace(boxed_tube(span_s, 1, rows[:, 0], rows[:, 1:]), subject=track))
        return QueryResult(sample.query, tuple(tubes))


def main(manifest: Path) -> None:
    samples, rows = read_manifest(manifest), []
    session, baseline = Session(cache=False, verifier="none"), Baseline()
    session.open_grounder.warm_up()
    ways = {
        "DETR and BoT-SORT": baseline.answer,
        "Ours, first pass": lambda x: session.ground(x.video, x.query).results[0],
    }
    for name, answer in ways.items():
        began_s = time.perf_counter()
        answers = {sample.id: answer(sample) for sample in samples}
        spent_s = time.perf_counter() - began_s
        right = sum(
            len({event for tube in answers[x.id].tubes for event in right_for(tube, x)})
            for x in samples
        )
        figures, events = score(samples, answers), sum(len(x.events) for x in samples)
        measures = (f"{figures[key]:.0f}" for key in ("idf1", "hit_f1"))
        rows.append([name, *measures, f"{right} of {events}", f"{spent_s:.0f} s"])
    print_table(["Tracks", "IDF1", "Hit F1", "Events with a right hit", "Time"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
