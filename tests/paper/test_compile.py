"""The paper preset's fixed-shape step, and what happens when a GPU lets it down."""

import tomllib

import numpy as np
import pytest
import torch
from helpers import TINY

from artstvg_cli.core.settings import override
from artstvg_cli.errors import ArtstvgError
from artstvg_cli.paper.network import PaperNetwork
from artstvg_cli.paper.stream import Compiled, PaperStream
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.runtime.device import CPU_FP32, Runtime

PICTURES = list(np.random.default_rng(0).integers(0, 255, (11, 32, 48, 3), np.uint8))
SENTENCES = [torch.tensor([[0, 7, 8, 2]]), torch.tensor([[0, 9, 10, 11, 12, 2]])]


@pytest.fixture
def network():
    torch.compiler.reset()
    torch.manual_seed(0)
    return PaperNetwork(override(Recipe(), tomllib.loads(TINY)).model).eval()


def rows(network, compiled=None, runtime=CPU_FP32):
    return torch.stack(PaperStream(network, runtime, SENTENCES, 4, compiled).add(PICTURES)).cpu()


def test_each_half_of_the_step_is_one_graph_of_fixed_shapes_with_no_host_sync(network):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        assert not any(isinstance(x, torch.SymInt) for x in inputs)
        return graph

    compiled = (
        Compiled(network.encode_frames, backend=backend),
        Compiled(network.step, backend=backend),
    )
    torch.testing.assert_close(rows(network, compiled), rows(network), atol=1e-4, rtol=0)
    assert len(graphs) == 2  # for three batches, the last a short one, and two sentences
    called = {getattr(n.target, "__name__", n.target) for g in graphs for n in g.graph.nodes}
    assert not called & {"item", "tolist", "nonzero", "cpu"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device here")
def test_cuda_graphs_give_what_the_cpu_does(network, caplog):
    expected, runtime = rows(network), Runtime(torch.device("cuda"), torch.float32)
    compiled = Compiled(network.cuda().encode_frames), Compiled(network.step)
    for _ in range(3):  # warming up, capturing, replaying
        torch.testing.assert_close(rows(network, compiled, runtime), expected, atol=0.02, rtol=0)
    assert "compiling failed" not in caplog.text


def test_a_failed_compilation_warns_once_and_runs_eagerly(network, caplog):
    def broken(graph, inputs):
        raise RuntimeError("no compiler")

    compiled = Compiled(network.encode_frames, backend=broken), network.step
    torch.testing.assert_close(rows(network, compiled), rows(network), atol=1e-4, rtol=0)
    assert caplog.text.count("compiling failed") == 1


def test_running_out_of_memory_lowers_the_batch_and_loses_nothing(network, monkeypatch, caplog):
    expected, step, calls = rows(network), network.step, []

    def cramped(maps, words, state):
        calls.append(len(maps))
        if len(calls) > 3 and len(maps) > room:  # first in mid-stream, between two sentences
            raise torch.OutOfMemoryError
        return step(maps, words, state)

    monkeypatch.setattr(network, "step", cramped)
    room = 1
    torch.testing.assert_close(rows(network), expected, atol=1e-4, rtol=0)
    assert "batches of 1" in caplog.text
    room = 0
    with pytest.raises(ArtstvgError, match="out of memory"):
        rows(network)
