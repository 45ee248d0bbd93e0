"""Fine-tune the shipped model on your own labels, and search with it.

This one label keeps the example short. Real use wants six videos or more, so that some can be held
out, and the default --scenes and --epochs.
"""

import json
import subprocess
import sys
from pathlib import Path

from sample_clip import CLIP

from artstvg_cli import ground

QUERY = "a man on a bike"
boxes = [[4.7, 360, 10, 490, 250]]  # seconds, then x1, y1, x2, y2; as many as you have
event = {"start": 4.0, "end": 5.4, "boxes": boxes}
label = {"id": "1", "video": str(CLIP), "query": QUERY, "events": [event]}
Path("labels.jsonl").write_text(json.dumps(label) + "\n")

train = "train labels.jsonl --init open --scenes 0 --epochs 60 -o mine.safetensors"
subprocess.run([sys.executable, "-m", "artstvg_cli", *train.split()], check=True)

for model in ("open", "mine.safetensors"):
    answer = ground(CLIP, QUERY, model=model, verifier="none").results[0]  # the decoders alone
    best = answer.tubes[0] if answer.tubes else answer.best_rejected
    print(f"{model}: at 4.7 s the box is {best.boxes_at(4.7).round().tolist()}")
