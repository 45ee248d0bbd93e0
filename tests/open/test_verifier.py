"""Verifiers that overflow, think aloud, or have a template that writes its own BOS token."""

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from artstvg_cli import ArtstvgError
from artstvg_cli.open.backbones.smolvlm import SmolVlm
from artstvg_cli.open.look.verifier import Verifier, VerifierConfig, _AnyModel
from artstvg_cli.runtime.device import PLAIN, Runtime
from artstvg_cli.runtime.notes import Notes

GREY = np.full((512, 512, 3), 128, np.uint8)
TEMPLATE = (
    "{{ bos_token }}<start_of_image>{{ messages[0]['content'][1]['text'] }}"
    "{% if enable_thinking is not defined or enable_thinking %} <think>{% endif %}"
)


@pytest.fixture(scope="module")
def gemma(tmp_path_factory):
    """Gemma 3's own classes, tiny and untrained."""
    import transformers as hf

    pictures = {"boi": "<start_of_image>", "eoi": "<end_of_image>", "image": "<image_soft_token>"}
    words = ["<pad>", "<bos>", "<unk>", *pictures.values(), "<think>", "yes", "no", "Yes", "No"]
    words += map(str, range(40))
    plain = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    plain.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    plain.post_processor = processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 1)])
    marks = {f"{name}_token": mark for name, mark in pictures.items()}
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=plain, bos_token="<bos>", pad_token="<pad>", extra_special_tokens=marks
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 8}
    config = hf.Gemma3Config(
        text_config=sizes | heads | {"vocab_size": len(words)},
        vision_config=sizes | {"num_attention_heads": 1, "image_size": 32, "patch_size": 16},
        mm_tokens_per_image=4,
        image_token_index=5,
    )
    torch.manual_seed(0)
    hf.Gemma3ForConditionalGeneration(config).save_pretrained(
        folder := tmp_path_factory.mktemp("g")
    )
    resizer = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    hf.Gemma3Processor(resizer, tokenizer, TEMPLATE, image_seq_length=4).save_pretrained(folder)
    return str(folder)


def test_a_prompt_has_one_bos_token_and_asks_for_no_thinking(gemma):
    model = _AnyModel(gemma, PLAIN)
    ids = model.inputs(GREY, "yes").input_ids[0].tolist()
    assert ids.count(model.tokenize("<bos>")[0]) == 1 and ids[-1:] == model.tokenize("yes")


def test_a_model_that_does_not_begin_with_yes_or_no_is_refused(gemma):
    with pytest.raises(ArtstvgError, match=r"do not begin with yes or no.*--verifier none"):
        Verifier(VerifierConfig(), PLAIN, gemma)


def test_a_model_that_always_agrees_is_refused(gemma, monkeypatch):
    def agree(self, rgb, questions, ids):
        yes = self.tokenize("yes")
        return (torch.tensor([0.9 if n in yes else 0.01 for n in ids]).log() for _ in questions)

    monkeypatch.setattr(_AnyModel, "logits", agree)
    with pytest.raises(ArtstvgError, match="whether a red circle is blue"):
        Verifier(VerifierConfig(), PLAIN, gemma)


def test_an_overflow_is_tried_again_in_fp32_and_is_an_error_there(verifier, monkeypatch):
    expected = Verifier(VerifierConfig(), PLAIN).ask(GREY, ["a dog"])
    logits, overflows = SmolVlm.logits, {torch.half}

    def overflowing(model, rgb, questions, ids):
        if model.blocks[0].dtype in overflows:
            return [torch.full([len(ids)], torch.nan)]
        return logits(model, rgb, questions, ids)

    monkeypatch.setattr(SmolVlm, "logits", overflowing)
    half = Verifier(VerifierConfig(), Runtime(PLAIN.device, torch.half))
    assert half.ask(GREY, ["a dog"]) == expected
    overflows.add(torch.float32)
    with pytest.raises(ArtstvgError, match="not numbers"):
        half.ask(GREY, ["a dog"])


def test_no_models_nan_is_used_or_kept():
    with pytest.raises(ArtstvgError, match="not numbers"):
        Notes("nan").through(["a"], lambda keys: [("a", np.float32([np.nan]))])
    assert Notes("nan").through(["a"], lambda keys: []) == {}
