"""How torch's threads wait for work."""

import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux does torch use GNU's OpenMP")
@pytest.mark.parametrize(
    ("chosen", "spins"),
    [({}, 1000), ({"OMP_WAIT_POLICY": "PASSIVE"}, 0), ({"GOMP_SPINCOUNT": "7"}, 7)],
)
def test_they_soon_stop_spinning_unless_the_user_has_chosen(chosen, spins):
    env = {name: x for name, x in os.environ.items() if "OMP_" not in name}
    env |= chosen | {"OMP_DISPLAY_ENV": "VERBOSE"}
    command = [sys.executable, "-c", "import artstvg_cli, torch"]
    shown = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown
