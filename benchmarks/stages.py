"""`artstvg`, with its time split by stage into the JSON file named first.

usage: stages.py STAGES.json ground VIDEO QUERY ...
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name

START_UP, LOADING_VERIFIER = "Start-up", "Loading the verifier"
STAGES = {
    START_UP: [
        "models.owl_vit_tower:OwlVitTower.__init__",
        "models.siglip:_ImageTower.__init__",
        "models.text_tower:TextTower.__init__",
        "models.vlm:VlmVerifier.__init__",
    ],
    "Text": ["search.grounder:OpenGrounder.prepare"],
    "Waiting for frames": ["video.decoding:Decoding._next"],
    "Detector": ["models.patch_reuse:PatchReuse.__call__", "models.owl_vit:OwlVit.detect"],
    "Tiles": ["index.tiles:TileDetection.__call__"],
    "Crops": ["index.track_embeddings:TrackEmbeddings.add_to"],
    "Tracker, visits and cache": ["search.grounder:OpenGrounder.answer"],  # all of it that is left
    "Decoders": [
        "search.who.scene:Scene.__post_init__",
        "search.who.stage:Who.add",
    ],
    "Steps": ["search.when.finder:EventFinder.find"],
    LOADING_VERIFIER: ["models.vlm:VlmVerifier.load"],
    "Verification": ["search.whether.verification:Verification.verify"],
    "MP4": ["cli.reporter:Reporter.render"],
}
_WHOLE = START_UP, "Steps", "Verification", "MP4"  # their parts are not split off


def main() -> None:
    seconds, stack = Counter(), []

    def timed(function, stage):
        def wrapper(*arguments, **options):
            if stack and stack[-1] in _WHOLE and stage != LOADING_VERIFIER:
                return function(*arguments, **options)
            stack.append(stage)
            started_s = time.perf_counter()
            try:
                return function(*arguments, **options)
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
