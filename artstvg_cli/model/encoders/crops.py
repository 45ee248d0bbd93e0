"""A closer look at one track: SigLIP on a crop for appearance, X-CLIP on a clip for motion."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from artstvg_cli.model.config import EncoderConfig
from artstvg_cli.model.device import Runtime
from artstvg_cli.model.encoders.detector import resize
from artstvg_cli.model.encoders.hub import load_backbone, to_pixels


def crop(
    rgb: NDArray[np.uint8], box: Tensor, margin: float, max_aspect: float, side_px: int
) -> NDArray[np.uint8]:
    """The region around `box`, widened to `max_aspect`, kept inside the picture, made square."""
    picture = np.array(rgb.shape[1::-1])  # width, height
    low, high = box.numpy().reshape(2, 2) * picture
    extent = (high - low) * margin
    extent = np.maximum(extent, extent.max() / max_aspect).clip(8, picture).round().astype(int)
    left, top = ((low + high - extent) / 2).clip(0, picture - extent).astype(int)
    return resize(rgb[top : top + extent[1], left : left + extent[0]], side_px, side_px)


class AppearanceModel:
    def __init__(self, config: EncoderConfig, runtime: Runtime) -> None:
        self.side_px, self.runtime = config.appearance_px, runtime
        model = load_backbone("SiglipModel", config.appearance, ["text_model"])
        self.model = model.to(runtime.device, runtime.dtype)

    def view(self, pictures: Sequence[NDArray[np.uint8]], box: Tensor, best: int) -> Tensor:
        """The track in its clearest frame: uint8 [side, side, 3]."""
        return torch.from_numpy(crop(pictures[best], box[best], 1.15, 1.5, self.side_px))

    def __call__(self, views: Tensor) -> Tensor:
        pixels = to_pixels(views, [0.5] * 3, [0.5] * 3, self.runtime)
        pooled = self.model.vision_model(pixels, interpolate_pos_encoding=True).pooler_output
        return F.normalize(pooled.float()).cpu()


class MotionModel:
    def __init__(self, config: EncoderConfig, runtime: Runtime) -> None:
        self.side_px, self.runtime = config.motion_px, runtime
        model = load_backbone("XCLIPModel", config.motion, ["text_model", "prompts_generator"])
        self.model = model.to(runtime.device, runtime.dtype)

    def view(self, pictures: Sequence[NDArray[np.uint8]], box: Tensor, best: int) -> Tensor:
        """The track in evenly spaced frames: uint8 [frames, side, side, 3]."""
        count = self.model.config.vision_config.num_frames
        picks = np.linspace(0, len(pictures) - 1, count).round().astype(int)
        return torch.from_numpy(
            np.stack([crop(pictures[i], box[i], 1.25, 1.0, self.side_px) for i in picks])
        )

    def __call__(self, views: Tensor) -> Tensor:
        mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        pixels = to_pixels(views.flatten(0, 1), mean, std, self.runtime)
        pooled = self.model.vision_model(pixels, interpolate_pos_encoding=True).pooler_output
        by_frame = self.model.visual_projection(pooled).unflatten(0, views.shape[:2])
        return F.normalize(self.model.mit(by_frame).pooler_output.float()).cpu()
