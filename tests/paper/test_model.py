import json
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from helpers import TINY, assert_refused, run

from artstvg_cli import ArtstvgError, Session
from artstvg_cli.cascade.heads import BoxHead
from artstvg_cli.core.settings import configure, override
from artstvg_cli.paper import search as paper
from artstvg_cli.paper.backbones import ResNet, learn_tokenizer
from artstvg_cli.paper.checkpoint import PaperModel
from artstvg_cli.paper.config import AppearanceConfig, PaperConfig
from artstvg_cli.paper.fusion import FusionLayer, grid_cells, sine_positions
from artstvg_cli.paper.network import PaperNetwork, token_ids
from artstvg_cli.paper.span import most_likely_answer
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.runtime.device import CPU_FP32

EXAMPLES = Path(__file__).parents[2] / "examples" / "paper"
SMALL = override(Recipe(), tomllib.loads(TINY)).model
TOKENIZER = learn_tokenizer(["the red car turns left"], 300)


def network(config=SMALL):
    torch.manual_seed(0)
    return PaperNetwork(config).eval()


def test_info_counts_the_papers_parameters_without_a_download(tmp_path):
    done = run("info", "--model", "paper", "--json", HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path))
    facts = json.loads(done.stdout)
    assert [round(facts[name] / 1e6) for name in ("parameters", "trainable")] == [235, 207]
    assert facts["parameters"] - facts["trainable"] == facts["parts"]["motion (VidSwin)"]


def test_untrained_it_gives_no_result(numbered, tmp_path):
    done = run("ground", numbered, "a thing", "--model", "paper", cwd=tmp_path)
    assert_refused(done, 1, "no weights", "artstvg train")
    assert not list(tmp_path.iterdir())


def test_the_appearance_backbone_is_timms_resnet_101():
    reference, ours = (
        timm.create_model("resnet101", zero_init_last=False),
        ResNet(AppearanceConfig()),
    )
    assert not ours.load_state_dict(reference.state_dict(), strict=False).missing_keys
    pixels = torch.randn(1, 3, 64, 96)
    with torch.no_grad():
        expected = reference.eval().forward_features(pixels)
        assert (ours(pixels) - expected).norm() < 1e-4 * expected.norm()


@torch.no_grad()
def test_without_positions_a_fusion_layer_is_torchs():
    reference = torch.nn.TransformerEncoderLayer(256, 8, batch_first=True).eval()
    ours, x = FusionLayer(Recipe().model.decoder).eval(), torch.randn(2, 5, 256)
    ours.load_state_dict(reference.state_dict())
    torch.testing.assert_close(ours(x, 0, torch.zeros(2, 5).bool()), reference(x))


def test_positions_are_detrs():
    angles = 2 * np.pi * np.array([1 / 2, 1 / 2 / 100, 2 / 3, 2 / 3 / 100])  # row 0, column 1
    expected = np.stack([np.sin(angles), np.cos(angles)], 1).flatten()
    ours = sine_positions(grid_cells(2, 3, "cpu"), 8, 10000)[1]
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_roi_pooling_is_fast_r_cnns():
    features = torch.randn(1, 5, 4, 6)
    expected = torchvision.ops.roi_pool(features, [torch.tensor([[1.0, 2, 3, 3]])], 1).flatten()
    box, cells = torch.tensor([1.5 / 6, 2.5 / 4, 3.5 / 6, 3.5 / 4]), grid_cells(4, 6, "cpu")
    ours = BoxHead(5).pool(box, features[0].flatten(1).T, cells, torch.ones(24).bool())
    assert torch.equal(ours, expected)


@torch.no_grad()
def test_appearance_sees_one_frame_and_motion_two():
    rgb = torch.randint(256, (5, 32, 48, 3), dtype=torch.uint8)
    other = rgb.clone()
    other[2] = 0  # the stream's frame 1: rgb[0] comes before it all
    changed = (network().encode_frames(rgb) != network().encode_frames(other)).flatten(2).any(2)
    assert changed.T.tolist() == [[False, True, False, False], [False, True, True, False]]


@torch.no_grad()
def test_padding_and_other_sentences_change_nothing():
    net = network()
    maps = net.encode_frames(torch.randint(256, (4, 32, 48, 3), dtype=torch.uint8))
    alone, together = (
        net.step(maps, net.encode_text(token_ids(TOKENIZER, texts, 30)))[0]
        for texts in (["the car"], ["the car", "the red car turns left " * 20])
    )
    torch.testing.assert_close(alone.timing[0], together.timing[0], atol=1e-5, rtol=0)
    assert not torch.allclose(together.box[0], together.box[1])
    assert token_ids(TOKENIZER, ["the red car " * 20], 30).shape == (1, 30)


@pytest.mark.parametrize("cascade", [True, False])
def test_one_frame_at_a_time_gives_what_batches_do(numbered, monkeypatch, cascade):
    config = replace(SMALL, threshold=0, decoder=replace(SMALL.decoder, cascade=cascade))
    model = PaperModel(network(config), TOKENIZER, 1)
    session = Session(model, CPU_FP32)
    batched = session.ground(numbered, "the car").results[0].tubes[0]
    monkeypatch.setattr(paper, "_MAX_BATCH_FRAMES", 1)
    streamed = session.ground(numbered, "the car").results[0].tubes[0]
    assert (streamed.start, streamed.end) == (batched.start, batched.end)
    np.testing.assert_allclose(streamed.boxes_at(range(6)), batched.boxes_at(range(6)), atol=0.11)


@pytest.mark.parametrize("weight", [0, 1])
@pytest.mark.parametrize("seed", range(20))
def test_the_span_is_the_best_of_all_pairs(seed, weight):
    timing = np.random.default_rng(seed).normal(size=(12, 3))
    pairs = [
        (timing[s, 0] + timing[e, 1] + weight * timing[s : e + 1, 2].sum(), s, e)
        for e in range(12)
        for s in range(e + 1)
    ]
    rows, config = np.pad(timing, ((0, 0), (4, 0))), PaperConfig(threshold=0, inside_weight=weight)
    (tube,) = most_likely_answer("", rows, np.arange(12.0), 12, (9, 9), config, 1).tubes
    assert (tube.boxes[0].time, tube.boxes[-1].time) == max(pairs)[1:]


def test_the_defaults_are_the_papers():
    recipe = Recipe()
    model, loss, training = recipe.model, recipe.loss, recipe.training
    assert (model.fps, model.short_side_px, model.text.tokens) == (3.2, 420, 30)
    assert (model.fusion_layers, model.decoder.width, model.decoder.spatial_top_n) == (6, 256, 32)
    assert (loss.kl, loss.l1, loss.iou, loss.alignment, loss.velocity) == (10, 5, 3, 0, 0)
    assert (training.learning_rate, training.backbone_learning_rate) == (1e-4, 1e-5)
    assert (training.clip_frames, training.weight_decay, loss.generalised_iou) == (64, 0, False)


def test_every_example_is_a_different_ablation_that_also_suits_the_narrow_model():
    files = sorted(EXAMPLES.glob("*.toml"))
    assert len({configure(Recipe(), [path], []) for path in files}) == len(files) > 10
    for path in files:
        assert configure(Recipe(), [EXAMPLES / "narrow.toml", path], []).model.decoder.width < 256


def test_settings_as_a_shell_passes_them():
    pairs = ["model.decoder.temporal_memory=all", "model.decoder.cascade=false", "dataset=lf-40s"]
    recipe = configure(Recipe(), [], [*pairs, "training.learning_rate=3e-4"])
    expected = replace(Recipe().model.decoder, temporal_memory="all", cascade=False)
    assert (recipe.model.decoder, recipe.dataset) == (expected, "lf-40s")
    assert recipe.training.learning_rate == 3e-4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[model]\nwdth = 3", "model.wdth: no such setting"),
        ("model.decoder.spatial_memory = 'some'", "spatial_memory: .*'none', 'all' or 'selected'"),
        ("model.decoder.heads = 7", "multiple of heads"),
        ("model.motion.patch_px = 8", "share a stride"),
        ("training.batch_clips = 0", "positive"),
        ("model = 3", "model"),
        ("[model\n", "line 1"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, cause):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(ArtstvgError, match=rf"my\.toml: .*{cause}"):
        configure(Recipe(), [tmp_path / "my.toml"], [])
