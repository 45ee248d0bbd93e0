"""SmolVLM2, run as far as the first token of its answer.

It does what `ChatModel` does, but loads several times as fast, since it needs no transformers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.core.arrays import Picture
from artstvg_cli.models import transformer
from artstvg_cli.models.images import PatchEmbedding, calibration_image, to_device, upload
from artstvg_cli.models.text_tower import load_tokenizer
from artstvg_cli.models.weights import Layer, Weights, open_weights
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone

# Its chat template, for one picture in one piece and one question.
_BEFORE_PICTURE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_PICTURE = "<fake_token_around_image>{}<end_of_utterance>\nAssistant:"
_Past = tuple[Tensor, Tensor]  # a block's keys and values for earlier tokens, [B, heads, N, D] each


class SmolVlm:
    def __init__(self, backbone: Backbone, runtime: Runtime) -> None:
        self._device, self._tokenizer = runtime.device, load_tokenizer(backbone)
        added = self._tokenizer.get_added_tokens_decoder().values()
        self.special_tokens: list[str] = [x.content for x in added if x.content.strip()]
        self._vision = _VisionTower(backbone, runtime)
        # In int8, the vision tower moves a verdict's logit by about 0.07, and all layers by 0.5.
        with open_weights(backbone, replace(runtime, int8=False), "language") as weights:
            self._language = _LanguageModel(weights)

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def next_token(self, rgb: Picture, questions: Sequence[str]) -> Iterator[Tensor]:
        """Yield the log-probabilities [vocabulary] of the first token of each question's answer.

        The picture is most of the work, and is run only once.
        """
        _, past = self._language(self._opening([rgb]))
        for question in questions:
            x, _ = self._language(self._embed([self._closing(question)]), past)
            yield self._language.log_probabilities(x[0, -1])

    def next_tokens(self, asked: Sequence[tuple[Picture, str]]) -> Tensor:
        """The same for N pairs of a picture and a question, in one batch: [N, vocabulary]."""
        opening = self._opening([rgb for rgb, _ in asked])
        closings = [self._closing(question) for _, question in asked]
        x, _ = self._language(torch.cat([opening, self._embed(closings)], 1))
        last = [row[opening.shape[1] + len(ids) - 1] for row, ids in zip(x, closings, strict=True)]
        return self._language.log_probabilities(torch.stack(last))

    def _opening(self, pictures: Sequence[Picture]) -> Tensor:
        """[B, N, C]: the prompts as far as the end of each picture."""
        words = self._embed([self.tokenize(_BEFORE_PICTURE)] * len(pictures))
        return torch.cat([words, self._vision(upload(pictures, self._device))], 1)

    def _closing(self, question: str) -> list[int]:
        return self.tokenize(_AFTER_PICTURE.format(question))

    def _embed(self, texts: Sequence[list[int]]) -> Tensor:
        """[B, N, C]. Padding comes last, where causal attention does not see it."""
        length = max(map(len, texts))
        ids = torch.tensor([ids + [0] * (length - len(ids)) for ids in texts])
        return self._language.words[to_device(ids, self._device)].float()


class _VisionTower:
    """SigLIP's tower. Each square of 4 x 4 patches becomes one token of the language model."""

    def __init__(self, backbone: Backbone, runtime: Runtime) -> None:
        with open_weights(backbone, runtime, "image") as weights:
            vision = weights / "model.vision_model"
            self.embed = PatchEmbedding(vision / "embeddings", [0.5] * 3, [0.5] * 3)
            self.positions = vision.tensor("embeddings.position_embedding.weight")
            heads = transformer.heads_of(weights, "vision")
            self.blocks = transformer.blocks_of(vision, "siglip", heads)
            self.norm = vision.norm("post_layernorm", transformer.SIGLIP_EPS)
            self.project = weights.linear("model.connector.modality_projection.proj")
        self.square = weights.config["scale_factor"]
        side_px = weights.config["vision_config"]["image_size"]
        self.squares = side_px // self.embed.side_px // self.square  # along a side
        weights.calibrate(lambda: self(upload([calibration_image(side_px)], runtime.device)))

    def __call__(self, pictures: Tensor) -> Tensor:
        """uint8 [B, side, side, 3] to tokens [B, N, C]."""
        x = self.embed(self.embed.cut(pictures)) + self.positions
        x = self.norm(transformer.run_blocks(self.blocks, x))
        x = x.unflatten(1, (self.squares, self.square, self.squares, self.square)).transpose(2, 3)
        return self.project(x.flatten(3).flatten(1, 2)).float()


class _LanguageModel:
    """A Llama. Tokens [B, N, C] stay fp32 from block to block, whatever the layers compute in."""

    def __init__(self, weights: Weights) -> None:
        text, runtime = weights / "model.text_model", weights.runtime
        config = weights.config["text_config"]
        self.words = text.mapped("embed_tokens.weight").to(runtime.device, runtime.dtype)
        self.blocks = [_Block(text / f"layers.{n}") for n in range(config["num_hidden_layers"])]
        self.norm, self.head = _rms_norm(text, "norm"), weights.linear("lm_head")
        pairs = config["head_dim"] // 2
        steps = torch.arange(pairs, device=runtime.device) / pairs
        self.frequencies = (config["rope_theta"] ** -steps).tile(2)

    def __call__(self, x: Tensor, past: Sequence[_Past] = ()) -> tuple[Tensor, list[_Past]]:
        """Run tokens that follow the `past` ones. Returns them, and each block's new past."""
        start, present = past[0][0].shape[2] if past else 0, []
        places = torch.arange(start + x.shape[1], device=x.device)
        angles, is_seen = places[start:, None] * self.frequencies, places <= places[start:, None]
        rotate = partial(_rotated, cos=angles.cos(), sin=angles.sin())
        for number, block in enumerate(self.blocks):
            x, its = block(x, rotate, is_seen, past[number] if past else None)
            present.append(its)
        return x, present

    def log_probabilities(self, x: Tensor) -> Tensor:
        return self.head(self.norm(x)).float().log_softmax(-1).cpu()


class _Block:
    def __init__(self, weights: Weights) -> None:
        self.head_width = weights.config["text_config"]["head_dim"]
        self.norm1, self.norm2 = (
            _rms_norm(weights, f"{name}_layernorm") for name in ("input", "post_attention")
        )
        *self.qkv, self.out = (weights.linear(f"self_attn.{name}_proj") for name in "qkvo")
        self.gate, self.up, self.down = (
            weights.linear(f"mlp.{name}_proj") for name in ("gate", "up", "down")
        )

    def __call__(
        self, x: Tensor, rotate: Layer, is_seen: Tensor, past: _Past | None
    ) -> tuple[Tensor, _Past]:
        """`is_seen` [N, past + N] says which tokens each one may attend to."""
        y = self.norm1(x)
        q, k, v = (f(y).unflatten(-1, (-1, self.head_width)).transpose(1, 2) for f in self.qkv)
        q, k = rotate(q), rotate(k)
        if past:
            k, v = torch.cat([past[0], k], 2), torch.cat([past[1], v], 2)
        read = F.scaled_dot_product_attention(q, k, v, is_seen, enable_gqa=True)
        x = x + self.out(read.transpose(1, 2).flatten(2))
        y = self.norm2(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y)), (k, v)


def _rms_norm(weights: Weights, name: str) -> Layer:
    weight, eps = weights.tensor(f"{name}.weight"), weights.config["text_config"]["rms_norm_eps"]
    return partial(F.rms_norm, normalized_shape=weight.shape, weight=weight, eps=eps)


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary positions, which pair each channel with the one half a head away."""
    first, second = x.chunk(2, -1)
    return (x * cos + torch.cat([-second, first], -1) * sin).to(x.dtype)
