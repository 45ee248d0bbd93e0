"""The full-size model, from stand-ins for the published files to a search of real footage.

The stand-ins have the real modules' names and shapes, and random values.
"""

import json
import os
import re
from argparse import Namespace

import pytest
import torch
import torchvision
from helpers import assert_refused, ffmpeg, invoke
from safetensors.torch import load_file

from artstvg_cli import ArtstvgError
from artstvg_cli.paper.convert import convert


def as_published(name):
    """torchvision's VidSwin names, back to its authors'."""
    name = name.replace("mlp.0", "mlp.fc1").replace("mlp.3", "mlp.fc2")
    if stage := re.match(r"features\.(\d)", name):
        layer, is_between = divmod(int(stage[1]), 2)
        name = f"layers.{layer}.{'downsample' if is_between else 'blocks'}{name[stage.end() :]}"
    return f"cls_{name}" if name.startswith("head") else f"backbone.{name}"


@pytest.fixture(scope="module")
def vidswin():
    return torchvision.models.video.swin3d_t().state_dict()


@pytest.fixture(scope="module")
def converted(tmp_path_factory, roberta, vidswin):
    folder, nn = tmp_path_factory.mktemp("published"), torch.nn
    parts = {
        "backbone.0.body": torchvision.models.resnet101(zero_init_residual=True),
        "input_proj": nn.Conv2d(2048, 256, 1),
        "transformer.resizer.fc": nn.Linear(768, 256),
        "transformer.resizer.layer_norm": nn.LayerNorm(256),
        "bbox_embed.layers.0": nn.Linear(256, 256),
    } | {f"transformer.encoder.layers.{n}": nn.TransformerEncoderLayer(256, 8) for n in range(6)}
    mdetr = {f"{p}.{n}": x for p, part in parts.items() for n, x in part.state_dict().items()}
    for name, value in load_file(roberta / "model.safetensors").items():
        mdetr[name.replace("roberta.", "transformer.text_encoder.")] = value
    stale = {"input_proj.bias": torch.zeros(256)}
    torch.save(
        {"model": stale, "model_ema": mdetr, "args": Namespace(lr=1, job_dir=folder)},
        folder / "mdetr.pth",
    )
    torch.save(
        {"state_dict": {as_published(n): x for n, x in vidswin.items()}}, folder / "swin.pth"
    )
    done = invoke(
        "convert", "mdetr.pth", "swin.pth", "-o", "init.safetensors", "--json", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return folder / "init.safetensors", json.loads(done.stdout)["files"], mdetr | vidswin


def test_convert_fills_the_backbones_and_fusion(converted):
    path, (mdetr, swin), theirs = converted
    assert (mdetr["missed"], swin["missed"], len(swin["matched"])) == ({}, {}, 183)
    assert "bbox_embed.layers.0.weight" in mdetr["unused"]
    assert swin["unused"] == ["cls_head.weight", "cls_head.bias"]
    ours = load_file(path)
    for mine, other in [
        ("project_appearance.bias", "input_proj.bias"),
        ("fusion.5.linear2.weight", "transformer.encoder.layers.5.linear2.weight"),
        ("motion.features.4.5.mlp.3.weight", "features.4.5.mlp.3.weight"),
        ("motion.features.3.reduction.weight", "features.3.reduction.weight"),
    ]:
        assert torch.equal(ours[f"network.{mine}"], theirs[other])


def test_it_takes_a_training_step_and_streams_real_footage(converted, bikes, tmp_path):
    init, clip = converted[0], tmp_path / "clip.mp4"
    ffmpeg("-ss", 4, "-i", bikes, "-t", 0.9, clip)
    assert_refused(
        invoke("ground", clip, "a cyclist", "--model", init, cwd=tmp_path), 1, "untrained"
    )
    event = {"start": 0.3, "end": 0.9, "boxes": [[0.5, 200, 20, 400, 260]]}
    record = {"id": 1, "video": "clip.mp4", "query": "A cyclist in a helmet.", "events": [event]}
    (tmp_path / "one.jsonl").write_text(json.dumps(record))
    pairs = "training.steps=1", "training.batch_clips=1", "training.ema=0", "model.short_side_px=96"
    settings = [f"--set={pair}" for pair in pairs]
    done = invoke("train", "one.jsonl", "--init", init, *settings, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr

    model = tmp_path / "artstvg-out" / "paper.safetensors"
    before, after = load_file(init), load_file(model)
    moved = {
        part: max((after[n] - x).abs().max() for n, x in before.items() if f".{part}." in n)
        for part in ("appearance", "text", "motion", "fusion")
    }
    # Adam's first step is as long as its rate.
    rates = {"appearance": 1e-5, "text": 1e-5, "motion": 0, "fusion": 1e-4}
    assert moved == pytest.approx(rates, rel=0.05)

    done = invoke("ground", clip, "a cyclist", "--model", model, "--json", cwd=tmp_path)
    answer = json.loads(done.stdout)["results"][0]
    tube = answer["best_rejected"] or answer["tubes"][0]
    assert 0 <= tube["start"] < tube["end"] <= 1
    model.unlink()


def test_a_missed_tensor_is_reported(tmp_path, vidswin):
    torch.save(vidswin | {"norm.weight": torch.ones(3)}, tmp_path / "swin.pth")
    (done,) = convert([tmp_path / "swin.pth"], tmp_path / "out.safetensors")
    assert done.missed == {"motion.norm.weight": "norm.weight is [3], not [768]"}


def test_convert_runs_no_code_and_refuses_other_files(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"model": {}, "args": Trap()}, tmp_path / "trap.pth")
    torch.save({"fc.weight": torch.ones(1)}, tmp_path / "other.pth")
    (tmp_path / "page.pth").write_text("<html>Not found</html>")
    for name, cause in [("trap", "would run"), ("other", "neither"), ("page", "another format")]:
        with pytest.raises(ArtstvgError, match=rf"{name}\.pth: .*{cause}"):
            convert([tmp_path / f"{name}.pth"], tmp_path / "out.safetensors")
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".pth"] * 3
