"""The Python API: python examples/ground_file.py VIDEO QUERY..."""

import sys

from artstvg_cli import ground, render

result = ground(sys.argv[1], sys.argv[2:])
for answer in result.results:
    for tube in answer.tubes:
        box = tube.boxes_at((tube.start + tube.end) / 2).round().tolist()
        print(f"{answer.query}: {tube.start:.1f} to {tube.end:.1f} s, halfway at {box}")
    if not answer.tubes:
        print(f"{answer.query}: not found, {len(answer.possible)} possible")
    for warning in answer.warnings:
        print(f"{answer.query}: warning: {warning}")
if path := render(result, "hits.mp4"):
    print(f"wrote {path}")
