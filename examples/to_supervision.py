"""A result as supervision takes it: python examples/to_supervision.py RESULT.json SECONDS"""

import sys

import numpy as np
import supervision as sv

from artstvg_cli import Result

result, time_s = Result.load(sys.argv[1]), float(sys.argv[2])
hits = [(n, tube) for n, answer in enumerate(result.results) for tube in answer.tubes]
hits = [(n, x) for n, x in hits if x.start <= time_s < x.end]
hits = [(n, x) for n, x in hits if not any(a < time_s < b for a, b in x.gaps)]  # out of sight
detections = sv.Detections(
    xyxy=np.array([tube.boxes_at(time_s) for _, tube in hits]).reshape(-1, 4),
    confidence=np.array([tube.score for _, tube in hits]),
    class_id=np.array([n for n, _ in hits], int),
    tracker_id=np.array([tube.number for _, tube in hits], int),
    data={"class_name": np.array([result.results[n].query for n, _ in hits])},
)
print(detections)
