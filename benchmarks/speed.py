"""Time whole `artstvg ground` commands beside a baseline script, in one run.

usage: speed.py --baseline BASELINE.py VIDEO QUERY [VIDEO QUERY ...]

The baseline is run as `python BASELINE.py VIDEO QUERY`. Ours runs at its defaults with an empty
feature cache, MP4 included, and then again with the cache warm. Download the models first.
Needs Linux or macOS.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ARTSTVG = [sys.executable, "-m", "artstvg_cli"]


def measure(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """Wall seconds, and the peak resident gigabytes of the largest process."""
    with tempfile.TemporaryFile() as log:
        started_s = time.perf_counter()
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode()}")
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started_s, usage.ru_maxrss * unit_bytes / 1e9


def hardware() -> str:
    facts = json.loads(subprocess.check_output([*ARTSTVG, "info", "--json"]))
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    processor = name[1] if name else platform.processor()
    return f"{processor}, {os.cpu_count()} cores; runs on {facts['device']} in {facts['precision']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", required=True)
    parser.add_argument("cases", nargs="+", metavar="VIDEO QUERY")
    args = parser.parse_args()
    print(hardware(), end="\n\n")
    print("| Video | Baseline | `ground` | Speed-up | Peak memory (baseline) | Cache warm |")
    print("|---|---|---|---|---|---|")
    for video, query in zip(args.cases[::2], args.cases[1::2], strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            env = {**os.environ, "ARTSTVG_CACHE_DIR": scratch}
            ours = [*ARTSTVG, "ground", video, query, "-o", scratch]
            cold_s, ours_gb = measure(ours, env)
            warm_s, _ = measure(ours, env)
            baseline_s, baseline_gb = measure([sys.executable, args.baseline, video, query], env)
        print(
            f"| {Path(video).name} | {baseline_s:.0f} s | {cold_s:.0f} s "
            f"| {baseline_s / cold_s:.1f}x "
            f"| {ours_gb:.2f} GB ({baseline_gb:.2f}) | {warm_s:.0f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
