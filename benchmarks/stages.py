"""`artstvg`, with its time split by stage into the JSON file named first.

usage: stages.py STAGES.json ground VIDEO QUERY ...
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name

START_UP = "Start-up"
STAGES = {
    START_UP: [
        "open.tracks.encoder:Encoder.__init__",
        "open.backbones.detector:Detector.__init__",
        "open.backbones.text:TextTower.__init__",
        "open.backbones.crops:AppearanceModel.__init__",
        "open.look.verifier:Verifier.__init__",
    ],
    "Text": ["open.grounder:OpenGrounder.prepare"],
    "Waiting for frames": ["video.decoding:Decoding._next"],
    "Detector": [
        "open.backbones.reuse:PatchReuse.__call__",
        "open.backbones.detector:Detector.__call__",
    ],
    "Close looks": ["open.tracks.looks:Looks.take"],
    "Tracker and cache": ["open.grounder:OpenGrounder._answer"],  # all of it that is left
    "Decoders": [
        "open.scoring.scene:Scene.__init__",
        "open.scoring.scorer:Scorer.__call__",
        "open.spans.builder:TubeBuilder.add",
    ],
    "Second look": ["open.look.second_look:SecondLook.examine"],
    "MP4": ["cli.job:Job.render"],
}
_WHOLE = START_UP, "Second look", "MP4"  # their parts are not split off


def main() -> None:
    seconds, stack = Counter(), []

    def timed(function, stage):
        def wrapper(*arguments):
            if stack and stack[-1] in _WHOLE:
                return function(*arguments)
            stack.append(stage)
            started_s = time.perf_counter()
            try:
                return function(*arguments)
            finally:
                spent_s = time.perf_counter() - started_s
                seconds[stack.pop()] += spent_s
                seconds[stack[-1] if stack else START_UP] -= spent_s

        return wrapper

    for stage, names in STAGES.items():
        for owner, _, method in (name.rpartition(".") for name in names):
            kind = resolve_name(f"artstvg_cli.{owner}")
            setattr(kind, method, timed(getattr(kind, method), stage))
    output = Path(sys.argv.pop(1))
    try:
        resolve_name("artstvg_cli.cli:main")()
    finally:
        del seconds[START_UP]  # the caller, who sees the whole process, gives it the rest
        output.write_text(json.dumps(seconds))


if __name__ == "__main__":
    main()
