"""X-CLIP as an `ImageText` model for short clips.

It runs without its prompt generator, which would make a phrase's embedding depend on the clip.
"""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.models import transformer
from artstvg_cli.models.adapter import Adapter
from artstvg_cli.models.images import PatchEmbedding, calibration_image, interpolate_positions
from artstvg_cli.models.text_tower import TextTower, clip_words
from artstvg_cli.models.transformer import Attention
from artstvg_cli.models.weights import open_weights
from artstvg_cli.runtime.device import Runtime
from artstvg_cli.runtime.hub import Backbone

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class XClip(Adapter):
    def __init__(
        self, backbone: Backbone, runtime: Runtime, side_px: int, keeps_text_tower: bool = True
    ) -> None:
        super().__init__(backbone, runtime, keeps_text_tower)
        self.side_px = side_px

    @cached_property
    def image_tower(self) -> "_VideoTower":
        return _VideoTower(self.backbone, self.runtime, self.side_px)

    @property
    def frames(self) -> int:
        return self.image_tower.frame_positions.shape[1]

    @property
    def width(self) -> int:
        return self.image_tower.frame_positions.shape[2]

    def embed_images(self, crops: Tensor) -> Tensor:
        return self.image_tower(crops)

    def known_words(self) -> set[str]:
        return clip_words(self.backbone)

    def _load_text_tower(self) -> TextTower:
        return TextTower(self.backbone, "clip", self.runtime)


class _VideoTower:
    def __init__(self, backbone: Backbone, runtime: Runtime, side_px: int) -> None:
        with open_weights(backbone, runtime) as weights:
            vision, heads = weights / "vision_model", transformer.heads_of(weights, "vision")
            self.embed = PatchEmbedding(vision / "embeddings", _MEAN, _STD)
            positions = vision.tensor("embeddings.position_embedding.weight")
            self.class_token = vision.tensor("embeddings.class_embedding") + positions[0]
            self.positions = interpolate_positions(positions[1:], side_px // self.embed.side_px)
            self.norm_in, self.norm = vision.norm("pre_layernorm"), vision.norm("post_layernorm")
            self.blocks = transformer.blocks_of(vision, "clip", heads)
            self.message_layers = [
                (w.linear("message_fc"), w.norm("message_ln"), Attention(w / "message_attn", heads))
                for w in transformer.layers_of(vision.without_int8())
            ]
            self.project = weights.linear("visual_projection")
            self.frame_positions = weights.tensor("mit.position_embedding")  # [1, frames, D]
            heads = weights.config["vision_config"]["mit_num_attention_heads"]
            self.over_time = transformer.blocks_of(weights.without_int8() / "mit", "clip", heads)
        if runtime.int8:
            image, frames = (
                torch.from_numpy(calibration_image(side_px)),
                self.frame_positions.shape[1],
            )
            self(torch.stack([image.roll(16 * n, 1) for n in range(frames)])[None])

    def __call__(self, clips: Tensor) -> Tensor:
        """uint8 [N, frames, side, side, 3] to unit embeddings [N, D]."""
        x = self.embed(self.embed.cut(clips.flatten(0, 1))) + self.positions  # [N * frames, P, C]
        x = self.norm_in(torch.cat([self.class_token.expand(len(x), 1, -1), x], 1))
        for block, (linear, norm, attention) in zip(self.blocks, self.message_layers, strict=True):
            # A clip's frames exchange one message token each, which their patches then attend to.
            message = linear(x[:, 0]).float().unflatten(0, clips.shape[:2])
            message = message + attention.read(*attention.project(norm(message)))
            q, k, v = block.project(torch.cat([x, message.flatten(0, 1)[:, None]], 1))
            x = block.finish(x, q[:, :-1], k, v)
        by_frame = self.project(self.norm(x[:, 0])).float().unflatten(0, clips.shape[:2])
        clip = transformer.run_blocks(self.over_time, by_frame + self.frame_positions) + by_frame
        return F.normalize(clip.mean(1)).cpu()
