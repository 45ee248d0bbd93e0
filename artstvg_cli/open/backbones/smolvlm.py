"""SmolVLM2, as far as its next token: SigLIP's tower, and then a Llama."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.open.backbones import transformer
from artstvg_cli.open.backbones.pictures import PatchEmbedding, Picture, resize
from artstvg_cli.open.backbones.text import tokenizer_of
from artstvg_cli.open.backbones.weights import Layer, Weights, opened
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone

# Its chat template, around one picture that is not tiled and one question.
_BEFORE_PICTURE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_PICTURE = "<fake_token_around_image>"
_AFTER_QUESTION = "<end_of_utterance>\nAssistant:"
_Past = tuple[Tensor, Tensor]  # a block's keys and values, [1, heads, N, C / heads] each


class SmolVlm:
    def __init__(self, backbone: Backbone, runtime: Runtime) -> None:
        self.tokenizer, self.device = tokenizer_of(backbone), runtime.device
        self.marks = [mark.content for mark in self.tokenizer.get_added_tokens_decoder().values()]
        # With a thousand patches, int8 is little faster.
        with opened(backbone, replace(runtime, int8=False)) as weights:
            vision, text = (weights / f"model.{x}_model" for x in ("vision", "text"))
            self.side_px = weights.config["vision_config"]["image_size"]
            self.embed = PatchEmbedding(vision / "embeddings", [0.5] * 3, [0.5] * 3)
            self.positions = vision.tensor("embeddings.position_embedding.weight")
            self.tower = transformer.blocks_of(
                vision, "siglip", transformer.heads_of(weights, "vision")
            )
            self.tower_norm = vision.norm("post_layernorm", transformer.SIGLIP_EPS)
            self.fold = weights.config["scale_factor"]  # patches along a token's side
            self.connect = weights.linear("model.connector.modality_projection.proj")

            config = weights.config["text_config"]
            self.words = text.mapped("embed_tokens.weight")
            self.next_words = weights.mapped("lm_head.weight")
            self.blocks = [_Block(text / f"layers.{n}") for n in range(config["num_hidden_layers"])]
            self.norm = _rms_norm(text, "norm")
            width = config["head_dim"]
            self.turns = config["rope_theta"] ** -(torch.arange(0, width, 2) / width)

    def tokenize(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def logits(self, rgb: Picture, questions: Sequence[str], ids: list[int]) -> Iterator[Tensor]:
        """Of these tokens, as the first of each answer. The picture is read once for all."""
        parts = self._words(_BEFORE_PICTURE), self._see(rgb), self._words(_AFTER_PICTURE)
        _, past = self._read(torch.cat(parts, 1), None)
        for question in questions:
            x, _ = self._read(self._words(question + _AFTER_QUESTION), past)
            yield self.next_words[ids] @ self.norm(x[0, -1]).cpu()

    def _see(self, rgb: Picture) -> Tensor:
        """[1, tokens, C]"""
        square = torch.from_numpy(resize(rgb, self.side_px, self.side_px))[None]
        x = transformer.through(self.tower, self.embed(self.embed.cut(square)) + self.positions)
        side = self.side_px // self.embed.side_px // self.fold
        tiles = self.tower_norm(x).view(side, self.fold, side, -1).transpose(1, 2)
        return self.connect(tiles.reshape(1, side**2, -1)).float()

    def _words(self, text: str) -> Tensor:
        return self.words[self.tokenize(text)][None].to(self.device)

    def _read(self, x: Tensor, past: list[_Past] | None) -> tuple[Tensor, list[_Past]]:
        """Tokens [1, N, C] that follow those of `past`."""
        before = past[0][0].shape[2] if past else 0
        place = torch.arange(before + x.shape[1])
        angle = (place[before:, None] * self.turns).to(self.device)
        allowed, kept = (place[before:, None] >= place).to(self.device), []
        for number, block in enumerate(self.blocks):
            x, own = block(x, (angle.cos(), angle.sin()), allowed, past[number] if past else None)
            kept.append(own)
        return x, kept


class _Block:
    def __init__(self, weights: Weights) -> None:
        self.dtype, self.width = weights.runtime.dtype, weights.config["text_config"]["head_dim"]
        self.norm1 = _rms_norm(weights, "input_layernorm")
        self.norm2 = _rms_norm(weights, "post_attention_layernorm")
        *self.qkv, self.out = (weights.linear(f"self_attn.{name}_proj") for name in "qkvo")
        self.gate, self.up, self.down = (
            weights.linear(f"mlp.{name}_proj") for name in ("gate", "up", "down")
        )

    def __call__(
        self, x: Tensor, turn: tuple[Tensor, Tensor], allowed: Tensor, past: _Past | None
    ) -> tuple[Tensor, _Past]:
        y = self.norm1(x)
        q, k, v = (f(y).unflatten(-1, (-1, self.width)).transpose(1, 2) for f in self.qkv)
        q, k = (_rotated(z, *turn).to(self.dtype) for z in (q, k))
        if past:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        shared = (z.repeat_interleave(q.shape[1] // z.shape[1], 1) for z in (k, v))
        read = F.scaled_dot_product_attention(q, next(shared), next(shared), allowed)
        x = x + self.out(read.transpose(1, 2).flatten(2))
        y = self.norm2(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y)), (k, v)


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def _rms_norm(weights: Weights, name: str) -> Layer:
    weight, eps = weights.tensor(f"{name}.weight"), weights.config["text_config"]["rms_norm_eps"]
    return lambda x: F.rms_norm(x, weight.shape, weight, eps)
