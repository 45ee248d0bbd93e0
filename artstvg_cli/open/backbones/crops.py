"""A closer look at one track: SigLIP on a crop for appearance, X-CLIP on a clip for motion."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.open.backbones import transformer
from artstvg_cli.open.backbones.config import EncoderConfig, Framing
from artstvg_cli.open.backbones.pictures import (
    PatchEmbedding,
    Picture,
    calibration_card,
    resize,
    stretched,
)
from artstvg_cli.open.backbones.transformer import SIGLIP_EPS, Attention, Mlp, attend
from artstvg_cli.open.backbones.weights import dense, opened
from artstvg_cli.runtime.device import Runtime


class CropModel(Protocol):
    width: int  # of an embedding

    def view(self, pictures: Sequence[Picture], box: Tensor, best: int) -> Tensor:
        """What it wants to see of a track that has a `box` [T, 4] in each picture."""

    def __call__(self, views: Tensor) -> Tensor:
        """N views to unit embeddings [N, width]."""


def crop(rgb: Picture, box: Tensor, framing: Framing, side_px: int) -> Picture:
    """The region around `box`, kept inside the picture, and made square."""
    picture = np.array(rgb.shape[1::-1])  # width, height
    low, high = box.numpy().reshape(2, 2) * picture
    extent = (high - low) * framing.margin
    extent = np.maximum(extent, extent.max() / framing.max_aspect)
    extent = extent.clip(framing.min_side_px, picture).round().astype(int)
    left, top = ((low + high - extent) / 2).clip(0, picture - extent).astype(int)
    return resize(rgb[top : top + extent[1], left : left + extent[0]], side_px, side_px)


class AppearanceModel:
    def __init__(self, config: EncoderConfig, runtime: Runtime) -> None:
        self.side_px, self.framing = config.appearance_px, config.appearance_framing
        with opened(config.appearance, runtime) as weights:
            vision, self.heads = weights / "vision_model", transformer.heads_of(weights, "vision")
            self.embed = PatchEmbedding(vision / "embeddings", [0.5] * 3, [0.5] * 3)
            positions = vision.tensor("embeddings.position_embedding.weight")
            self.positions = stretched(positions, self.side_px // self.embed.side_px)
            self.blocks = transformer.blocks_of(vision, "siglip", self.heads)
            self.norm = vision.norm("post_layernorm", SIGLIP_EPS)

            head = vision.without_int8() / "head"  # a learnt query reads the patches
            weight, bias = (head.mapped(f"attention.in_proj_{x}") for x in ("weight", "bias"))
            self.width = width = weight.shape[1]
            self.query = dense(weight[:width], bias[:width], runtime)(head.tensor("probe"))
            self.key_value = dense(weight[width:], bias[width:], runtime)
            self.out, self.mlp = head.linear("attention.out_proj"), Mlp(head / "mlp", "siglip")
            self.head_norm = head.norm("layernorm", SIGLIP_EPS)
        if runtime.int8:
            self(torch.from_numpy(calibration_card(self.side_px))[None])

    def view(self, pictures: Sequence[Picture], box: Tensor, best: int) -> Tensor:
        """The track in its clearest frame: uint8 [side, side, 3]."""
        return torch.from_numpy(crop(pictures[best], box[best], self.framing, self.side_px))

    def __call__(self, views: Tensor) -> Tensor:
        x = transformer.through(self.blocks, self.embed(self.embed.cut(views)) + self.positions)
        keys, values = self.key_value(self.norm(x)).chunk(2, -1)
        x = self.out(attend(self.query.expand(len(x), 1, -1), keys, values, self.heads)).float()
        return F.normalize((x + self.mlp(self.head_norm(x)))[:, 0]).cpu()


class MotionModel:
    def __init__(self, config: EncoderConfig, runtime: Runtime) -> None:
        self.side_px, self.framing = config.motion_px, config.motion_framing
        with opened(config.motion, runtime) as weights:
            vision, heads = weights / "vision_model", transformer.heads_of(weights, "vision")
            imagenet = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
            self.embed = PatchEmbedding(vision / "embeddings", *imagenet)
            positions = vision.tensor("embeddings.position_embedding.weight")
            self.first = vision.tensor("embeddings.class_embedding") + positions[0]
            self.positions = stretched(positions[1:], self.side_px // self.embed.side_px)
            self.norm_in, self.norm = vision.norm("pre_layernorm"), vision.norm("post_layernorm")
            self.blocks = transformer.blocks_of(vision, "clip", heads)
            self.messengers = [
                (w.linear("message_fc"), w.norm("message_ln"), Attention(w / "message_attn", heads))
                for w in transformer.layers_of(vision.without_int8())
            ]
            self.project = weights.linear("visual_projection")
            self.times = weights.tensor("mit.position_embedding")  # [1, frames, D]
            self.width = self.times.shape[-1]
            heads = weights.config["vision_config"]["mit_num_attention_heads"]
            self.over_time = transformer.blocks_of(weights.without_int8() / "mit", "clip", heads)
        if runtime.int8:
            card = torch.from_numpy(calibration_card(self.side_px))
            self(torch.stack([card.roll(16 * n, 1) for n in range(self.times.shape[1])])[None])

    def view(self, pictures: Sequence[Picture], box: Tensor, best: int) -> Tensor:
        """The track in evenly spaced frames: uint8 [frames, side, side, 3]."""
        picks = np.linspace(0, len(pictures) - 1, self.times.shape[1]).round().astype(int)
        return torch.from_numpy(
            np.stack([crop(pictures[i], box[i], self.framing, self.side_px) for i in picks])
        )

    def __call__(self, views: Tensor) -> Tensor:
        x = self.embed(self.embed.cut(views.flatten(0, 1))) + self.positions
        x = self.norm_in(torch.cat([self.first.expand(len(x), 1, -1), x], 1))  # [N * frames, P, C]
        for block, (compose, norm, attention) in zip(self.blocks, self.messengers, strict=True):
            # Each frame sends the others a message, which its own patches then read.
            message = compose(x[:, 0]).float().unflatten(0, views.shape[:2])
            message = message + attention.read(*attention.project(norm(message)))
            q, k, v = block.project(torch.cat([x, message.flatten(0, 1)[:, None]], 1))
            x = block.finish(x, q[:, :-1], k, v)
        by_frame = self.project(self.norm(x[:, 0])).float().unflatten(0, views.shape[:2])
        clip = transformer.through(self.over_time, by_frame + self.times) + by_frame
        return F.normalize(clip.mean(1)).cpu()
