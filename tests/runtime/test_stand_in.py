"""The CUDA tests, on a stand-in for the device."""

import re
import subprocess
import sys
from pathlib import Path


def test_the_cuda_path_runs_on_a_stand_in():
    files = (Path(__file__).with_name(name) for name in ("test_cuda.py", "test_devices.py"))
    options = "--noconftest", "-q", "--tb=short", "-p", "cuda_stand_in", "-k", "cuda"
    command = [sys.executable, "-m", "pytest", *options, *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.search(r"^\d+ passed, \d+ deselected", done.stdout, re.MULTILINE), done.stdout
