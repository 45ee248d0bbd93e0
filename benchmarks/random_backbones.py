"""The four frozen models with random weights, for where nothing can be downloaded."""

import json
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

from artstvg_cli.index.config import EncoderConfig
from artstvg_cli.models.vlm import SMOL_VLM
from artstvg_cli.search.when.actions import V_JEPA

_BYTES = sorted(pre_tokenizers.ByteLevel.alphabet())
_CLIP_TOKENS = *_BYTES, *(f"{x}</w>" for x in _BYTES), "<|startoftext|>", "<|endoftext|>"
_WORDS = "<unk>", "yes", "no", "a", "man", "woman", "person", "red", "jacket", "falls"


def write_random_backbones(root: Path, is_shallow: bool) -> None:
    """`root` is for ARTSTVG_BACKBONES. A shallow model has one block in each of its towers."""
    torch.manual_seed(0)

    def tower(blocks: int, **sizes) -> dict:
        return {"num_hidden_layers": 1 if is_shallow else blocks, **sizes}

    text = tower(12, vocab_size=len(_CLIP_TOKENS))
    language = {"hidden_size": 960, "intermediate_size": 2560, "head_dim": 64, "pad_token_id": 0}
    language |= {"num_attention_heads": 15, "num_key_value_heads": 5, "vocab_size": len(_WORDS)}
    vision = {"hidden_size": 768, "num_attention_heads": 12, "image_size": 512, "patch_size": 16}
    detector, appearance = EncoderConfig().backbones
    networks = {
        detector: hf.OwlViTForObjectDetection(
            hf.OwlViTConfig(text_config=text, vision_config=tower(12))
        ),
        appearance: hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=tower(12))),
        SMOL_VLM: hf.SmolVLMForConditionalGeneration(
            hf.SmolVLMConfig(
                text_config=tower(32, **language), vision_config=tower(12, **vision), scale_factor=4
            )
        ),
        V_JEPA: hf.VJEPA2ForVideoClassification(
            hf.VJEPA2Config(**tower(24), pred_num_hidden_layers=0, num_pooler_layers=1)
        ),
    }
    # Everything is then a thing, so the tracker is kept busy.
    torch.nn.init.zeros_(networks[detector].class_head.logit_shift.weight)
    networks[SMOL_VLM].config.text_config.rope_theta = 100_000
    words = Tokenizer(models.WordLevel({x: n for n, x in enumerate(_WORDS)}, _WORDS[0]))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    for backbone, network in networks.items():
        network.save_pretrained(folder := root / backbone.repo.split("/")[1])
        words.save(str(folder / "tokenizer.json"))
        (folder / "vocab.json").write_text(json.dumps({x: n for n, x in enumerate(_CLIP_TOKENS)}))
        (folder / "merges.txt").touch()
