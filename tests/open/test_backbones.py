"""Our backbones against those of transformers, and the fast paths against the plain one."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from helpers import read_all
from transformers.utils import constants

from artstvg_cli import boxes
from artstvg_cli.open.backbones.config import EncoderConfig
from artstvg_cli.open.backbones.crops import AppearanceModel, MotionModel
from artstvg_cli.open.backbones.detector import Detector, detector_logits
from artstvg_cli.open.backbones.pictures import resize
from artstvg_cli.open.backbones.reuse import PatchReuse, ReuseConfig
from artstvg_cli.open.checkpoint import load_model
from artstvg_cli.open.query.embedding import embed
from artstvg_cli.runtime.device import PLAIN, Runtime, choose_runtime

CONFIG = EncoderConfig(appearance_px=224, motion_px=224)  # the sizes that transformers takes
PHRASES = ["a cyclist in a helmet", "two men's café, 24/7"]
NORMALISED = {
    "OwlViTForObjectDetection": (constants.OPENAI_CLIP_MEAN, constants.OPENAI_CLIP_STD),
    "SiglipModel": (constants.IMAGENET_STANDARD_MEAN, constants.IMAGENET_STANDARD_STD),
    "XCLIPModel": (constants.IMAGENET_DEFAULT_MEAN, constants.IMAGENET_DEFAULT_STD),
}
BOX = torch.tensor([[0.5, 0.0, 0.9, 1.0]] * 8)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def pictures(bikes):
    return [frame.rgb for frame in read_all(bikes)[112:128:2]]


@pytest.fixture(scope="module")
def text(backbones):
    return embed(CONFIG, [PHRASES], PLAIN)[0]


@pytest.fixture(scope="module")
def plain(backbones):
    return [kind(CONFIG, PLAIN) for kind in (Detector, AppearanceModel, MotionModel)]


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
    expected, patches = model(pixel_values=pixels, **tokens), plain[0]([square])[0]
    logits = detector_logits(patches.embedding, patches.calibration, text.detector)
    torch.testing.assert_close(logits, expected.logits[0], atol=0.01, rtol=1e-3)
    corners = boxes.to_corners(expected.pred_boxes[0]).clamp(0, 1)
    torch.testing.assert_close(patches.box, corners, atol=1e-3, rtol=0)


def test_the_appearance_model_is_siglip(backbones, plain, text, pictures):
    view, folder = plain[1].view(pictures, BOX, 0)[None], backbones[CONFIG.appearance.repo]
    model, pixels, tokens = theirs(
        transformers.SiglipModel, folder, view, padding="max_length", max_length=64
    )
    expected = model(tokens.input_ids, pixels)
    torch.testing.assert_close(plain[1](view), expected.image_embeds, atol=1e-4, rtol=0)
    torch.testing.assert_close(text.appearance, expected.text_embeds, atol=1e-4, rtol=0)


def test_the_motion_model_is_x_clip(backbones, plain, text, pictures):
    view, folder = plain[2].view(pictures, BOX, 0)[None], backbones[CONFIG.motion.repo]
    model, pixels, tokens = theirs(transformers.XCLIPModel, folder, view, padding=True)
    expected = model(pixel_values=pixels, **tokens).video_embeds
    torch.testing.assert_close(plain[2](view), expected, atol=1e-4, rtol=0)
    words = model.text_projection(model.text_model(**tokens).pooler_output)
    torch.testing.assert_close(text.motion, F.normalize(words), atol=1e-4, rtol=0)


def assert_same_things(ours, expected):
    """Each of the surest things is proposed, though perhaps by another patch."""
    nouns = load_model("open").references.for_detector
    logits, true_logits = (nouns.logits(x).amax(1) for x in (ours, expected))
    best = true_logits.topk(4).indices
    overlap = boxes.iou(expected.box[best, None], ours.box)
    assert overlap.amax(1).mean() > 0.9
    surest = logits.where(overlap > 0.7, -torch.inf).amax(1)
    assert (surest - true_logits[best]).abs().mean() < 0.3


def test_int8_is_near_fp32(plain, text, pictures):
    if not choose_runtime("cpu", "fast").int8:
        pytest.skip("int8 is for x86 processors")
    runtime = Runtime(torch.device("cpu"), torch.float32, int8=True)
    fitted = [plain[0].fit(pictures[0])]
    assert_same_things(Detector(CONFIG, runtime)(fitted)[0], plain[0](fitted)[0])
    for model in plain[1:]:
        view = model.view(pictures, BOX, 0)[None]
        assert 0.985 < (type(model)(CONFIG, runtime)(view) * model(view)).sum() < 0.99999
    assert (embed(CONFIG, [PHRASES], runtime)[0].appearance * text.appearance).sum(1).min() > 0.985


def test_only_what_changed_is_run_again_and_it_finds_the_same(plain, pictures):
    detector, scene = plain[0], np.pad(pictures[0], ((0, 100), (0, 0), (0, 0)), "edge")
    reuse = PatchReuse(detector, load_model("open").references.for_detector, ReuseConfig())
    first, is_whole = reuse(scene)
    noisy = (scene + np.random.default_rng(0).normal(0, 4, scene.shape)).clip(0, 255)
    assert is_whole and reuse(noisy.astype(np.uint8))[0] is first

    speck = scene.copy()
    speck[330:340, 100:104] ^= 128  # a distant walker's size
    assert 0 < (reuse(speck)[0].embedding != first.embedding).any(1).sum() < 20

    moved = scene.copy()
    moved[:272, 350:520] = scene[:272, 330:500]
    patches, is_whole = reuse(moved)
    assert not is_whole
    assert_same_things(patches, detector([detector.fit(moved)])[0])
    assert reuse(255 - scene)[1]
