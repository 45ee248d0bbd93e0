"""V-JEPA 2 as a `VideoModel`: its encoder, and the pooler that was tuned on Something-Something."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.models.images import as_tensor, calibration_image, to_device
from artstvg_cli.models.transformer import Block, Mlp, attend, run_blocks
from artstvg_cli.models.weights import dense, open_weights
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone, count_parameters

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_ROTARY_BASE = 10_000
_ENCODER_NAMES = {
    "layer_norm1": "norm1", "layer_norm2": "norm2", "self_attn": "attention",
    "q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "proj",
}  # fmt: skip


class VJepa:
    """It is downloaded at once, and loaded at its first clip, which a warm cache may never need."""

    def __init__(self, backbone: Backbone, runtime: Runtime, side_px: int, frames: int) -> None:
        if runtime.int8:  # with bf16's rounding on top of that, its embeddings drift too far
            runtime = replace(runtime, dtype=torch.float32)
        self.backbone, self.runtime, self.side_px, self.frames = backbone, runtime, side_px, frames
        self.name = f"{backbone.name}, {frames} frames of {side_px} px"
        count_parameters(backbone)  # downloads it, and checks that it opens

    @cached_property
    def network(self) -> "_Network":
        return _Network(self.backbone, self.runtime, self.side_px, self.frames)

    def embed_clips(self, clips: Tensor) -> Tensor:
        return self.network(clips)


class _Network:
    def __init__(self, backbone: Backbone, runtime: Runtime, side_px: int, frames: int) -> None:
        with open_weights(backbone, runtime, f"clips {frames} {side_px}") as weights:
            config, self.device = weights.config, runtime.device
            self.heads, eps = config["num_attention_heads"], config["layer_norm_eps"]
            encoder, pooler = weights / "vjepa2.encoder", weights / "pooler"
            patches = encoder / "embeddings.patch_embeddings"
            kernel = patches.mapped("proj.weight")  # [C, 3, frames, side, side]
            self.tubelet, self.patch_px = kernel.shape[2:4]
            flat = kernel.movedim(1, -1).flatten(1)
            self.embed = dense(flat, patches.mapped("proj.bias"), runtime)
            self.mean, self.std = (255 * torch.tensor(x, device=self.device) for x in (_MEAN, _STD))
            grid = frames // self.tubelet, *(side_px // self.patch_px,) * 2
            angles = _rotary_angles(grid, len(kernel) // self.heads).tile(self.heads)
            self.cos, self.sin = (x.to(self.device) for x in (angles.cos(), angles.sin()))
            self.blocks = [
                Block((encoder / f"layer.{n}").renamed(_ENCODER_NAMES), "vjepa", self.heads)
                for n in range(config["num_hidden_layers"])
            ]
            self.norm = encoder.norm("layernorm", eps)
            self.pooler_blocks = [
                Block(pooler / f"self_attention_layers.{n}", "vjepa", self.heads)
                for n in range(config["num_pooler_layers"])
            ]

            last = pooler.without_int8() / "cross_attention_layer"  # by one learnt query
            self.probe, self.mlp = pooler.tensor("query_tokens"), Mlp(last / "mlp", "vjepa")
            self.norm1, self.norm2 = (last.norm(f"layer_norm{n}", eps) for n in (1, 2))
            self.query, self.key, self.value = (last.linear(f"cross_attn.{x}_proj") for x in "qkv")
        picture = calibration_image(side_px)
        panned = np.stack([np.roll(picture, 2 * n, 1) for n in range(frames)])
        weights.calibrate(lambda: self(as_tensor(panned)[None]))

    def __call__(self, clips: Tensor) -> Tensor:
        """uint8 [N, frames, side, side, 3] to embeddings [N, D]."""
        pixels, side = (to_device(clips, self.device) - self.mean) / self.std, self.patch_px
        cut = pixels.unflatten(3, (-1, side)).unflatten(2, (-1, side))
        cut = cut.unflatten(1, (-1, self.tubelet))  # [N, T, tubelet, rows, side, columns, side, 3]
        x = self.embed(cut.permute(0, 1, 3, 5, 2, 4, 6, 7).flatten(4).flatten(1, 3)).float()
        for block in self.blocks:
            q, k, v = block.project(x)
            x = block.finish(x, self._rotated(q), self._rotated(k), v)
        x = self.norm1(run_blocks(self.pooler_blocks, self.norm(x)))
        probe = self.probe.expand(len(x), 1, -1)
        x = probe + attend(self.query(probe), self.key(x), self.value(x), self.heads)
        return (x + self.mlp(self.norm2(x)))[:, 0].cpu()

    def _rotated(self, x: Tensor) -> Tensor:
        even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
        return (x * self.cos + torch.stack([-odd, even], -1).flatten(-2) * self.sin).to(x.dtype)


def _rotary_angles(grid: tuple[int, ...], head_width: int) -> Tensor:
    """[tokens, head_width]: time, row and column each turn a third of a head's channels.

    The frequencies are laid out twice in a row, though neighbouring channels are paired. That is
    not the usual order, but the model was trained with it.
    """
    pairs = head_width // 3 // 2
    frequencies = (_ROTARY_BASE ** -(torch.arange(pairs) / pairs)).tile(2)
    places = torch.cartesian_prod(*map(torch.arange, grid))  # [tokens, 3]
    angles = (places[..., None] * frequencies).flatten(1)
    return torch.nn.functional.pad(angles, (0, head_width - angles.shape[1]))
