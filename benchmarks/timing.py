"""Timing whole commands. Needs Linux or macOS, and an idle machine."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from stages import START_UP

from artstvg_cli import Result

ARTSTVG = [sys.executable, "-m", "artstvg_cli"]


class Run(NamedTuple):
    wall_s: float
    peak_gb: float  # resident, of the largest process
    stages_s: dict[str, float]
    cache_mb: float = 0.0
    hits: tuple = ()  # the first query's, as (start, end), in the first video

    def without(self, *stages: str) -> float:
        return self.wall_s - sum(self.stages_s.get(stage, 0) for stage in stages)


def measure(command, **env) -> Run:
    with tempfile.TemporaryFile() as log:
        started_s = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()}")
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return Run(time.perf_counter() - started_s, usage.ru_maxrss * unit_bytes / 1e9, {})


def ground(*arguments, cache=None) -> Run:
    """With an empty cache, unless one is given."""
    with tempfile.TemporaryDirectory() as scratch:
        stages, cache = Path(scratch, "stages"), str(cache or scratch)
        script = Path(__file__).with_name("stages.py")
        command = [sys.executable, script, stages, "ground", *arguments, "-o", scratch]
        run = measure(command, ARTSTVG_CACHE_DIR=cache)
        stages_s = json.loads(stages.read_text())
        stages_s[START_UP] = run.wall_s - sum(stages_s.values())
        cache_mb = sum(path.stat().st_size for path in Path(cache).rglob("*.chunk")) / 1e6
        hits = Result.load(min(Path(scratch).glob("*.json"))).results[0].tubes
    spans_s = tuple((tube.start, tube.end) for tube in hits)
    return run._replace(stages_s=stages_s, cache_mb=cache_mb, hits=spans_s)


def hardware() -> str:
    facts = json.loads(subprocess.check_output([*ARTSTVG, "info", "--json"]))
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    processor = name[1] if name else platform.processor()
    return f"{processor}, {os.cpu_count()} cores; runs on {facts['device']} in {facts['precision']}"
