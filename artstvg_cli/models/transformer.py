"""The pre-norm transformer block that OWL-ViT, SigLIP and V-JEPA 2 are made of."""

from collections.abc import Sequence
from functools import partial
from itertools import count, takewhile
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.models.weights import Layer, Weights, dense
from artstvg_cli.runtime.prepared import Affine

Family = Literal["clip", "siglip", "vjepa"]
SIGLIP_EPS = 1e-6
_EPS = {"clip": 1e-5, "siglip": SIGLIP_EPS, "vjepa": 1e-6}
_QUICK_GELU = 1.702  # x * sigmoid(1.702 x) is SiLU, once the factor is in the weights around it
_SIGLIP_HEADS = 12  # its configuration leaves out what has the default value


def _large_linear(weights: Weights, affine: Affine) -> Layer:
    """These layers take nearly all the time, so they alone run in int8."""
    return weights.int8.linear(affine) if weights.int8 else dense(*affine(), weights.runtime)


def attend(q: Tensor, k: Tensor, v: Tensor, heads: int, is_causal: bool = False) -> Tensor:
    """Multi-head attention of queries [B, Q, C] to keys and values [B, N, C]."""
    q, k, v = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=is_causal).transpose(1, 2).flatten(2)


class Attention:
    def __init__(self, weights: Weights, heads: int) -> None:
        qkv, biases = zip(*(weights.affine(f"{name}_proj") for name in "qkv"), strict=True)
        out = weights.affine("out_proj")
        self.qkv = _large_linear(weights, lambda: (torch.cat(qkv), torch.cat(biases)))
        self.out = _large_linear(weights, lambda: out)
        self.heads, self.dtype = heads, weights.runtime.dtype

    def project(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = self.qkv(x).to(self.dtype).chunk(3, -1)
        return q, k, v

    def read(self, q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> Tensor:
        return self.out(attend(q, k, v, self.heads, is_causal))


class Mlp:
    def __init__(self, weights: Weights, family: Family) -> None:
        (up, up_bias), (down, down_bias) = weights.affine("fc1"), weights.affine("fc2")
        if family == "clip":
            self.activation: Layer = partial(F.silu, inplace=True)
            self.up = _large_linear(weights, lambda: (up * _QUICK_GELU, up_bias * _QUICK_GELU))
            self.down = _large_linear(weights, lambda: (down / _QUICK_GELU, down_bias))
            return
        # The exact GELU is several times faster, and differs by less than int8 can show.
        is_exact = family == "vjepa" or weights.int8
        self.activation = partial(F.gelu, approximate="none" if is_exact else "tanh")
        self.up = _large_linear(weights, lambda: (up, up_bias))
        self.down = _large_linear(weights, lambda: (down, down_bias))

    def __call__(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.up(x)))


class Block:
    """Tokens [B, N, C] stay fp32 from block to block, whatever the layers compute in."""

    def __init__(self, weights: Weights, family: Family, heads: int) -> None:
        eps = _EPS[family]
        self.norm1, self.norm2 = weights.norm("layer_norm1", eps), weights.norm("layer_norm2", eps)
        self.attention = Attention(weights / "self_attn", heads)
        self.mlp = Mlp(weights / "mlp", family)

    def __call__(self, x: Tensor, is_causal: bool = False) -> Tensor:
        return self.finish(x, *self.project(x), is_causal)

    def project(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.attention.project(self.norm1(x))

    def finish(self, x: Tensor, q: Tensor, k: Tensor, v: Tensor, is_causal: bool = False) -> Tensor:
        """Run the block from its attention on. There may be more keys than tokens in `x`."""
        x = x + self.attention.read(q, k, v, is_causal)
        return x.add_(self.mlp(self.norm2(x)))


def heads_of(weights: Weights, tower: str) -> int:
    return int(weights.config[f"{tower}_config"].get("num_attention_heads", _SIGLIP_HEADS))


def blocks_of(weights: Weights, family: Family, heads: int) -> list[Block]:
    layers = (weights / f"encoder.layers.{number}" for number in count(1))
    further = takewhile(lambda layer: "mlp.fc1.weight" in layer, layers)
    return [Block(layer, family, heads) for layer in (weights / "encoder.layers.0", *further)]


def run_blocks(blocks: Sequence[Block], x: Tensor, is_causal: bool = False) -> Tensor:
    for block in blocks:
        x = block(x, is_causal)
    return x
