"""Verifiers that overflow, think aloud, or have a template that writes its own BOS token."""

import numpy as np
import pytest
import torch
from helpers import read_all
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from artstvg_cli import ArtstvgError
from artstvg_cli.models.chat_model import ChatModel
from artstvg_cli.models.images import resize
from artstvg_cli.models.vlm import VerifierConfig, VlmVerifier
from artstvg_cli.runtime.array_cache import ArrayCache, get_or_compute
from artstvg_cli.runtime.cache import Cache
from artstvg_cli.runtime.device import CPU_FP32, Runtime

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
    model = hf.Gemma3ForConditionalGeneration(config)
    # This begins as zeros, which would hide the picture from the model.
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    model.save_pretrained(folder := tmp_path_factory.mktemp("g"))
    resizer = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    hf.Gemma3Processor(resizer, tokenizer, TEMPLATE, image_seq_length=4).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def named(verifier):
    """The default model given as a folder, so that transformers runs it."""
    return VlmVerifier(VerifierConfig(), CPU_FP32, str(verifier))


def test_a_prompt_has_one_bos_token_and_asks_for_no_thinking(gemma):
    model = ChatModel(gemma, CPU_FP32)
    ids = model.prompt([(GREY, "yes")]).input_ids[0].tolist()
    assert ids.count(model.tokenize("<bos>")[0]) == 1 and ids[-1:] == model.tokenize("yes")


def test_a_model_that_does_not_begin_with_yes_or_no_is_refused(gemma):
    with pytest.raises(ArtstvgError, match=r"do not begin with yes or no.*--verifier none"):
        VlmVerifier(VerifierConfig(), CPU_FP32, gemma)


def test_a_model_that_always_agrees_is_refused(gemma, monkeypatch):
    def agree(self, rgb, questions):
        probability = torch.full([self.model.config.text_config.vocab_size], 0.001)
        probability[self.tokenize("yes")] = 0.9
        return (probability.log() for _ in questions)

    monkeypatch.setattr(ChatModel, "next_token", agree)
    with pytest.raises(ArtstvgError, match="whether a red circle is blue"):
        VlmVerifier(VerifierConfig(), CPU_FP32, gemma)


def test_an_overflow_is_tried_again_in_fp32_and_is_an_error_there(gemma, monkeypatch):
    monkeypatch.setattr(VlmVerifier, "_require_sound_answers", lambda _: None)  # it is untrained
    expected = VlmVerifier(VerifierConfig(), CPU_FP32, gemma).ask(GREY, ["yes"])
    next_token, overflows = ChatModel.next_token, {torch.half}

    def overflowing(chat, rgb, questions):
        factor = torch.nan if chat.model.dtype in overflows else 1
        return (factor * log_p for log_p in next_token(chat, rgb, questions))

    monkeypatch.setattr(ChatModel, "next_token", overflowing)
    half = VlmVerifier(VerifierConfig(), Runtime(CPU_FP32.device, torch.half), gemma)
    assert half.ask(GREY, ["yes"]) == expected
    overflows.add(torch.float32)
    with pytest.raises(ArtstvgError, match="not numbers"):
        half.ask(GREY, ["yes"])


def test_our_own_pass_and_a_shared_picture_answer_as_whole_prompts_in_transformers_do(
    named, bikes, monkeypatch
):
    ours = VlmVerifier(VerifierConfig(), CPU_FP32)
    picture = resize(read_all(bikes, 1)[5].rgb, 512, 512)
    # The model's own tokens, typed into a query, are only text.
    claims = "a man in a helmet", "a café <image> <end_of_utterance> {0}"
    shared = named.ask(picture, claims)
    assert ours.ask(picture, claims) == pytest.approx(shared, abs=0.01)
    assert ours.ask_batch([(picture, x) for x in claims]) == pytest.approx(shared, abs=0.01)
    monkeypatch.setattr("artstvg_cli.models.chat_model._SHARES_PICTURE", ())
    assert shared[1:] == pytest.approx(named.ask(picture, claims[1:]), abs=0.01)


def test_a_batch_of_questions_is_answered_as_each_is_alone(gemma, monkeypatch):
    monkeypatch.setattr(VlmVerifier, "_require_sound_answers", lambda _: None)  # it is untrained
    verifier = VlmVerifier(VerifierConfig(), CPU_FP32, gemma)
    asked = [(GREY, "1"), (0 * GREY, "2 3 4 5"), (0 * GREY, "1")]
    alone = [verifier.ask(rgb, [claim])[0] for rgb, claim in asked]
    assert verifier.ask_batch(asked) == pytest.approx(alone, abs=1e-5) and len(set(alone)) == 3


def test_a_real_model_from_a_folder_passes_the_trial_and_answers(named, session):
    dog, grey = named.ask(GREY, ["a dog", "a plain grey surface"])
    assert dog < grey and named.name is None
    batch = named.ask_batch([(GREY, "a dog"), (GREY, "a plain grey surface")])
    assert batch == pytest.approx([dog, grey], abs=0.01)
    # The default verifier is the same model at this machine's precision, which may be int8.
    rounded = session.grounder.models.load_verifier().ask(GREY, ["a dog", "a plain grey surface"])
    assert rounded == pytest.approx([dog, grey], abs=0.5)


def test_no_models_nan_is_used_or_kept():
    def place_of(key):
        return ArrayCache(Cache(), "nan"), key

    with pytest.raises(ArtstvgError, match="not numbers"):
        get_or_compute(["a"], lambda keys: [("a", np.float32([np.nan]))], place_of)
    assert get_or_compute(["a"], lambda keys: [], place_of) == {}
