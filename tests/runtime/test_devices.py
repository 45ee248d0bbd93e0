"""Device choice, and the backbones on each device. Weights are random, so nothing is downloaded."""

import os
import tomllib

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from helpers import TINY

from artstvg_cli.core.settings import override
from artstvg_cli.errors import ArtstvgError, UsageError, memory_explained
from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.crops import crop_track
from artstvg_cli.index.encoder import Encoder
from artstvg_cli.index.tracker import BoxTracker
from artstvg_cli.models.images import calibration_image, resize, resize_on_device, upload
from artstvg_cli.models.owl_vit import OwlVit
from artstvg_cli.paper.training.clips import Clip
from artstvg_cli.paper.training.recipe import Recipe
from artstvg_cli.paper.training.start import starting_model
from artstvg_cli.paper.training.trainer import Trainer
from artstvg_cli.runtime import prepared
from artstvg_cli.runtime.batches import AdaptiveBatcher
from artstvg_cli.runtime.device import CPU_FP32, Runtime, choose_runtime
from artstvg_cli.runtime.distributed import SINGLE_PROCESS
from artstvg_cli.runtime.hub import count_parameters
from artstvg_cli.runtime.prefetch import prefetched
from artstvg_cli.search.loading import load_encoders
from artstvg_cli.video import Frame


@pytest.mark.parametrize(
    ("gpus", "mps", "bf16", "capability", "expected"),
    [
        (1, True, False, (9, 0), ("cuda", torch.bfloat16)),
        (1, False, True, (7, 5), ("cuda", torch.half)),
        (0, True, False, None, ("mps", torch.half)),
        (0, False, True, None, ("cpu", torch.bfloat16)),
        (0, False, False, None, ("cpu", torch.float32)),
    ],
)
def test_auto_follows_the_hardware(monkeypatch, gpus, mps, bf16, capability, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bf16)
    monkeypatch.setattr("artstvg_cli.runtime.device._check_device", lambda _: None)
    runtime = choose_runtime()
    assert (runtime.device.type, runtime.dtype) == expected
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    monkeypatch.setattr("artstvg_cli.runtime.device.has_int8_kernels", lambda: True)
    in_int8 = [choose_runtime("auto", quality).int8 for quality in ("fast", "balanced", "best")]
    assert in_int8 == [expected[0] == "cpu", expected[0] == "cpu", False]


def test_a_card_that_cannot_run_torch_is_passed_over_with_the_reason(monkeypatch, caplog):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old.\nPlease update it")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", too_old)
    assert choose_runtime().device.type == "cpu" and "too old.); running on the CPU" in caplog.text
    with pytest.raises(ArtstvgError, match=r"cuda cannot be used .*too old"):
        choose_runtime("cuda")


def test_running_out_of_memory_is_known_by_its_words_too():
    def cramped(batch):
        if len(batch) > 2:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 5.10 GB)")
        return batch

    assert AdaptiveBatcher(8).run(cramped, range(5)) == [*range(5)]
    with pytest.raises(ArtstvgError, match="out of memory"), memory_explained():
        cramped(range(5))
    with pytest.raises(RuntimeError, match="shape"), memory_explained():
        AdaptiveBatcher(8).run(lambda _: torch.zeros(2).view(3), range(5))


def test_an_impossible_device_is_refused():
    with pytest.raises(UsageError, match="unknown device"):
        choose_runtime("gpu")
    with pytest.raises(ArtstvgError, match="not available"):
        choose_runtime("cuda:99")


@pytest.fixture(scope="module")
def random_backbones(tmp_path_factory):
    root = tmp_path_factory.mktemp("backbones")
    torch.manual_seed(0)
    small = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
    small["num_attention_heads"] = 4
    names = "OwlViTForObjectDetection", "SiglipModel"
    for name, backbone in zip(names, EncoderConfig().backbones, strict=True):
        kind, folder = getattr(transformers, name), root / backbone.repo.split("/")[1]
        model = kind(kind.config_class(text_config=small, vision_config=small))
        for weight in model.parameters():
            if weight.dim() > 1:
                torch.nn.init.normal_(weight, std=0.05)
        model.save_pretrained(folder)
        model.save_pretrained(root / "sharded" / folder.name, max_shard_size="200KB")
        for file in "tokenizer.json", "vocab.json", "merges.txt":
            (folder / file).touch()
            (root / "sharded" / folder.name / file).touch()
    return root


@torch.no_grad()
def encode(runtime):
    """What both models make of some noise, which is cropped and resized on the device."""
    noise = np.random.default_rng(0).integers(0, 255, (3, 240, 400, 3), np.uint8)
    pictures = upload([*noise], runtime.device)
    box, config = torch.tensor([[0.2, 0.1, 0.6, 0.9]] * 3), EncoderConfig()
    detector, appearance = load_encoders(config, runtime, {})
    crops = crop_track(appearance, config.appearance_framing, pictures, box, 1)
    return *detector.detect(pictures)[-1][:2], appearance.embed_images(crops[None])


def test_int8_layers_are_prepared_once_and_again_only_if_they_or_the_model_changed(
    random_backbones, tmp_path, monkeypatch
):
    runtime = choose_runtime("cpu", "fast")
    if not runtime.int8:
        pytest.skip("int8 is for x86 processors")
    monkeypatch.setenv("ARTSTVG_BACKBONES", str(random_backbones))
    monkeypatch.setattr("artstvg_cli.runtime.prepared.derived_folder", lambda _: tmp_path)
    monkeypatch.setattr("artstvg_cli.core.files._COARSEST_CLOCK_NS", 0)
    quantise, calls = prepared.quantise, []
    monkeypatch.setattr(prepared, "quantise", lambda *x: calls.append(1) or quantise(*x))
    expected = encode(runtime)

    def layers_quantised():
        calls.clear()
        torch.testing.assert_close(encode(runtime), expected, atol=0, rtol=0)
        return len(calls)

    assert (len(calls), layers_quantised()) == (16, 0)
    (stored,) = tmp_path.glob("*siglip*")
    stored.write_bytes(stored.read_bytes()[:-9] + b"damaged!!")
    assert (layers_quantised(), layers_quantised()) == (8, 0)
    os.utime(next(random_backbones.glob("owl*/model.safetensors")), (0, 0))
    assert (layers_quantised(), layers_quantised()) == (8, 0)


def test_weights_in_shards_give_what_one_file_does(random_backbones, monkeypatch):
    outputs = []
    for root in random_backbones, random_backbones / "sharded":
        monkeypatch.setenv("ARTSTVG_BACKBONES", str(root))
        outputs.append((encode(CPU_FP32), [*map(count_parameters, EncoderConfig().backbones)]))
    torch.testing.assert_close(*outputs, atol=1e-6, rtol=0)
    shards = sorted(root.glob("siglip*/model-*.safetensors"))
    assert len(shards) > 2 and not list(root.glob("*/model.safetensors"))
    shards[1].rename(aside := root / "aside")
    with pytest.raises(ArtstvgError, match=r"siglip.* is not here"):
        encode(CPU_FP32)
    aside.rename(shards[1])


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_reduced_precision_on_a_device_matches_fp32(random_backbones, monkeypatch, device):
    monkeypatch.setenv("ARTSTVG_BACKBONES", str(random_backbones))
    try:
        fast = choose_runtime(device)
    except ArtstvgError:
        pytest.skip(f"no {device} device here")
    if fast.dtype == torch.float32:
        fast = Runtime(fast.device, torch.bfloat16)
    plain, reduced = encode(CPU_FP32), encode(fast)
    torch.testing.assert_close(reduced[0], plain[0], atol=0.02, rtol=0)
    for a, b in zip(plain[1:], reduced[1:], strict=True):
        assert F.cosine_similarity(a, b).min() > 0.995


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_batches_run_ahead_on_threads_give_the_windows_that_single_ones_do(
    random_backbones, monkeypatch, device
):
    monkeypatch.setenv("ARTSTVG_BACKBONES", str(random_backbones))
    try:
        runtime = Runtime(choose_runtime(device).device, torch.float32)
    except ArtstvgError:
        pytest.skip(f"no {device} device here")
    nouns = F.normalize(torch.ones(2, 64))
    config = EncoderConfig(reuse=False)
    encoder = Encoder(config, load_encoders(config, runtime, {}), BoxTracker(), nouns, runtime)
    frames = [Frame(n / 3.2, np.roll(calibration_image(256), 5 * n, 1)) for n in range(19)]
    detect = OwlVit.detect

    def cramped(detector, pictures):
        if len(pictures) > 4:
            raise torch.OutOfMemoryError
        return detect(detector, pictures)

    def boxes(batch_frames):
        encoder.batcher.size = batch_frames
        encoder.frames_ahead = 0 if device == "mps" else batch_frames - 1
        return torch.cat([window.box[window.seen] for window, _ in encoder.windows(frames, 3.2)])

    monkeypatch.setattr(OwlVit, "detect", cramped)
    torch.testing.assert_close(boxes(16), boxes(1), atol=1e-3, rtol=0)


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize("size_px", [(224, 128), (640, 384), (112, 300), (450, 112), (427, 80)])
def test_a_device_resizes_as_the_host_does(device, size_px):
    try:
        runtime = choose_runtime(device)
    except ArtstvgError:
        pytest.skip(f"no {device} device here")
    rgb = calibration_image(427)[:240]
    ours = resize_on_device(torch.tensor(rgb, device=runtime.device)[None], *size_px)[0]
    np.testing.assert_allclose(ours.cpu().int(), resize(rgb, *size_px), atol=1)


def test_a_torch_without_the_int8_kernels_runs_in_floats(monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", object())
    assert not choose_runtime("cpu", "fast").int8


def test_work_that_runs_ahead_keeps_its_order_its_bound_and_its_errors():
    drawn = []
    results = prefetched(lambda n: 6 // (3 - n), (drawn.append(n) or n for n in range(99)), 2, 3)
    assert [next(results) for _ in range(3)] == [2, 3, 6] and len(drawn) == 5
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_a_mixed_precision_step_of_the_paper_preset_matches_fp32(device):
    try:
        fast = choose_runtime(device)
    except ArtstvgError:
        pytest.skip(f"no {device} device here")
    recipe = override(
        override(Recipe(), tomllib.loads(TINY)), {"model": {"decoder": {"dropout": 0}}}
    )
    rgb = torch.randint(256, (13, 32, 48, 3), generator=torch.manual_seed(0), dtype=torch.uint8)
    box = torch.tensor([0.2, 0.2, 0.6, 0.7]).expand(1, 12, 4)
    clip = Clip(rgb, ["a square"], torch.arange(12)[None] > 6, box, {})

    def losses(runtime):
        trainer = Trainer(
            starting_model(recipe, ["a square"], [], print), recipe, 9, runtime, SINGLE_PROCESS
        )
        return [trainer.step([clip])["loss/total"] for _ in range(3)]

    plain = losses(Runtime(torch.device("cpu"), torch.float32))
    assert plain[2] < plain[0]
    reduced = (
        torch.bfloat16 if device == "cpu" else fast.dtype if device == "cuda" else torch.float32
    )
    assert losses(Runtime(fast.device, reduced)) == pytest.approx(plain, rel=0.05)
