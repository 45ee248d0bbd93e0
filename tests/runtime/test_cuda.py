"""Whole searches on CUDA, with random weights. `test_stand_in.py` runs them where there is none."""

import sys
import tomllib

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY
from random_backbones import write_random_backbones

from artstvg_cli import Session
from artstvg_cli.core.listener import Listener
from artstvg_cli.core.request import Request
from artstvg_cli.core.settings import override
from artstvg_cli.models.images import calibration_image
from artstvg_cli.models.vlm import VerifierConfig, VlmVerifier
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.paper.training.start import starting_model
from artstvg_cli.runtime.device import CPU_FP32, choose_runtime
from artstvg_cli.search.loading import load_video_model
from artstvg_cli.search.when.actions import ActionConfig
from artstvg_cli.video import WHOLE, IterableFootage

FPS = 3.2


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    if not torch.cuda.is_available():
        pytest.skip("no CUDA device here")
    write_random_backbones(root := tmp_path_factory.mktemp("backbones"), is_shallow=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARTSTVG_BACKBONES", str(root))
        yield choose_runtime()


@pytest.fixture(scope="module")
def session(cuda):
    return Session(cache=False)


def pan(frames):
    picture = calibration_image(256)[:160]
    return ((n / FPS, np.roll(picture, 3 * n, 1)) for n in range(frames))


def test_the_gpu_is_taken_and_its_attention_needs_no_plans(cuda):
    assert cuda.is_cuda and not torch.backends.cuda.cudnn_sdp_enabled()


def test_the_devices_tensors_do_not_pass_for_the_hosts(cuda):
    there = torch.ones(2, device=cuda.device)
    for mistake in there.numpy, lambda: there + torch.ones(2), lambda: torch.ones(9)[there.long()]:
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


def test_a_search_is_verified(session):
    queries = "a woman in a red jacket", "a man falls", "a man picks up a bag"
    described, *events = session.ground(pan(6), queries, threshold=0, top=1).results
    assert described.tubes and all(tube.verified for tube in described.tubes)
    assert all(one.top and not one.error for one in events)


def test_a_live_search_is_no_later_than_on_a_cpu(session):
    def frames_read_by_each_window(device):
        read, counts = [], []
        footage = IterableFootage((read.append(1) or x for x in pan(18)), WHOLE)
        listener = Listener(on_progress=lambda _: counts.append(len(read)))
        searcher = session.with_options(device=device, verifier="none")
        searcher.search(footage, Request(("a man",), is_live=True), listener)
        return counts

    assert frames_read_by_each_window("auto") == frames_read_by_each_window(CPU_FP32)


def test_the_host_seldom_waits_for_the_device(session):
    if not (stand_in := sys.modules.get("cuda_stand_in")):
        pytest.skip("only the stand-in counts the waits")
    first_pass = session.with_options(verifier="none")
    first_pass.ground(pan(2), "a man")  # loads the models
    stand_in.waits.clear()
    first_pass.ground(pan(16), "a man")
    # Once for each frame's tiles, and once for each batch of frames or of crops.
    assert 0 < stand_in.waits.total() < 2 * 16, +stand_in.waits


def test_the_verifier_answers_as_on_a_cpu(cuda):
    asked = [(calibration_image(512), "a man"), (calibration_image(512)[::-1], "a red jacket")]
    here, there = (VlmVerifier(VerifierConfig(), runtime) for runtime in (CPU_FP32, cuda))
    expected = [here.ask(rgb, [claim])[0] for rgb, claim in asked]
    there.start_loading()
    assert there.ask_batch(asked) == pytest.approx(expected, abs=0.05)
    assert there.ask(asked[0][0], ["a man"]) == pytest.approx(expected[:1], abs=0.05)


@torch.inference_mode()
def test_the_video_model_sees_what_it_does_on_a_cpu(cuda):
    clips = torch.randint(256, (2, 8, 128, 128, 3), generator=torch.manual_seed(0)).byte()
    models = (load_video_model(ActionConfig(), runtime, {}) for runtime in (CPU_FP32, cuda))
    assert F.cosine_similarity(*(model.embed_clips(clips) for model in models)).min() > 0.995


def test_the_papers_model_finds_the_boxes_that_it_does_on_a_cpu(cuda):
    def boxes(runtime):
        model = starting_model(override(Recipe(), tomllib.loads(TINY)), ["a square"], [], print)
        model.network.eval()
        tube = Session(model, runtime).ground(pan(9), "a square").results[0].top
        return tube.boxes_at(tube.middle)

    np.testing.assert_allclose(boxes(cuda), boxes(CPU_FP32), atol=5)
