"""Our backbones against those of transformers, and the fast paths against the plain one."""

import made_up
import numpy as np
import pytest
import torch
import transformers
from helpers import read_all
from transformers.utils import constants

from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.index.crops import crop_track
from artstvg_cli.index.detections import noun_logits
from artstvg_cli.models.images import as_tensor, resize
from artstvg_cli.query.embedding import Embeddings
from artstvg_cli.runtime import box_ops
from artstvg_cli.runtime.device import CPU_FP32, Runtime, choose_runtime
from artstvg_cli.search.checkpoint import load_checkpoint
from artstvg_cli.search.loading import load_encoders

# The size is the one that transformers takes.
CONFIG = EncoderConfig(appearance_px=224)
PHRASES = ["a cyclist in a helmet", "two men's café, 24/7"]
NORMALISED = {
    "OwlViTForObjectDetection": (constants.OPENAI_CLIP_MEAN, constants.OPENAI_CLIP_STD),
    "SiglipModel": (constants.IMAGENET_STANDARD_MEAN, constants.IMAGENET_STANDARD_STD),
}
NOUNS = load_checkpoint("open").references.nouns.detector
BOX = torch.tensor([[0.5, 0.0, 0.9, 1.0]] * 8)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def pictures(bikes):
    return [frame.rgb for frame in read_all(bikes)[112:128:2]]


@pytest.fixture(scope="module")
def plain(backbones):
    return load_encoders(CONFIG, CPU_FP32, {})


@pytest.fixture(scope="module")
def text(plain):
    with torch.no_grad():
        return Embeddings(*(torch.stack([*x.embed_text(PHRASES)]) for x in plain))


def crops(model, pictures):
    return crop_track(model, CONFIG.appearance_framing, [*map(as_tensor, pictures)], BOX, 0)[None]


def theirs(kind, folder, pixels, **tokenizing):
    """The library's model, pixels normalised as its processor states, and its tokens."""
    if kind is transformers.SiglipModel:  # its own class needs files that we do not download
        file = str(folder / "tokenizer.json")
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=file, pad_token="</s>")
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    mean, std = map(torch.tensor, NORMALISED[kind.__name__])
    tokens = tokenizer(PHRASES, return_tensors="pt", **tokenizing)
    return kind.from_pretrained(folder), ((pixels / 255 - mean) / std).movedim(-1, -3), tokens


def test_the_detector_is_owl_vit(backbones, plain, text, pictures):
    square = resize(pictures[0], 768, 768)
    kind, folder = transformers.OwlViTForObjectDetection, backbones[CONFIG.detector.repo]
    model, pixels, tokens = theirs(kind, folder, torch.tensor(square)[None], padding=True)
    expected, proposals = (
        model(pixel_values=pixels, **tokens),
        plain.detector.image_tower(torch.tensor(square)[None])[0],
    )
    logits = plain.detector.logits(proposals.embedding, proposals.extras, text.detector)
    torch.testing.assert_close(logits, expected.logits[0], atol=0.01, rtol=1e-3)
    corners = box_ops.to_corners(expected.pred_boxes[0]).clamp(0, 1)
    torch.testing.assert_close(proposals.box, corners, atol=1e-3, rtol=0)


def test_the_appearance_model_is_siglip(backbones, plain, text, pictures):
    view, folder = crops(plain.appearance, pictures), backbones[CONFIG.appearance.repo]
    model, pixels, tokens = theirs(
        transformers.SiglipModel, folder, view[:, 0], padding="max_length", max_length=64
    )
    expected = model(tokens.input_ids, pixels)
    torch.testing.assert_close(
        plain.appearance.embed_images(view), expected.image_embeds, atol=1e-4, rtol=0
    )
    torch.testing.assert_close(text.appearance, expected.text_embeds, atol=1e-4, rtol=0)


def objectness(proposals):
    return noun_logits(proposals, made_up.DETECTOR, NOUNS).amax(1)


def assert_same_things(ours, expected):
    """Each of the most confident objects is proposed, though perhaps by another patch."""
    logits, true_logits = objectness(ours), objectness(expected)
    best = true_logits.topk(4).indices
    overlap = box_ops.iou(expected.box[best, None], ours.box)
    assert overlap.amax(1).mean() > 0.9
    surest = logits.where(overlap > 0.7, -torch.inf).amax(1)
    assert (surest - true_logits[best]).abs().mean() < 0.3


def test_int8_is_near_fp32(plain, text, pictures):
    if not choose_runtime("cpu", "fast").int8:
        pytest.skip("int8 is for x86 processors")
    runtime = Runtime(torch.device("cpu"), torch.float32, int8=True)
    int8 = load_encoders(CONFIG, runtime, {})
    assert_same_things(
        *(models.detector.detect(as_tensor(pictures[0])[None])[0] for models in (int8, plain))
    )
    view = crops(plain.appearance, pictures)
    rounded, exact = (models.appearance.embed_images(view) for models in (int8, plain))
    assert 0.995 < (rounded * exact).sum() < 0.99999  # the upper bound shows that int8 was used
    usual, odd = (torch.stack([*int8.appearance.embed_text(PHRASES)]) * text.appearance).sum(1)
    assert usual > 0.995
    # The text tower is calibrated on two plain sentences. Digits, slashes and accents are unlike
    # those, and this phrase keeps a cosine of 0.9945, where ordinary queries keep over 0.999.
    assert odd > 0.99


def test_only_what_changed_is_run_again_and_it_finds_the_same(plain, pictures):
    detector, scene = plain.detector, np.pad(pictures[0], ((0, 100), (0, 0), (0, 0)), "edge")
    reuse = detector.incremental(objectness)
    first, is_whole = reuse(scene)
    noisy = (scene + np.random.default_rng(0).normal(0, 4, scene.shape)).clip(0, 255)
    assert is_whole and reuse(noisy.astype(np.uint8))[0] is first

    speck = scene.copy()
    speck[330:340, 100:104] ^= 128  # a distant walker's size
    assert 0 < (reuse(speck)[0].embedding != first.embedding).any(1).sum() < 20

    moved = scene.copy()
    moved[:272, 350:520] = scene[:272, 330:500]
    proposals, is_whole = reuse(moved)
    assert not is_whole
    assert_same_things(proposals, detector.detect(as_tensor(moved)[None])[0])
    assert reuse(255 - scene)[1]
