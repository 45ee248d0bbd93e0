"""Several processes on one job."""

from helpers import torchrun

SCRIPT = """
import weakref
import torch.distributed
from artstvg_cli.runtime.distributed import join_processes

with join_processes() as processes:
    import torchvision  # as loading a model does
    group = weakref.ref(torch.distributed.group.WORLD)
    assert processes.all_gather(processes.rank) == [0, 1]
assert group() is None, "its threads are still running"
"""


def test_the_group_ends_before_the_interpreter_does(tmp_path):
    (script := tmp_path / "job.py").write_text(SCRIPT)
    done = torchrun(program=[script])
    assert done.returncode == 0, done.stderr
