"""Box geometry on tensors. Boxes are corners [..., 4] unless named otherwise, and broadcast."""

import torch
from torch import Tensor

_TINY = 1e-9


def to_corners(centre_size: Tensor) -> Tensor:
    middle, extent = centre_size.split(2, -1)
    return torch.cat([middle - extent / 2, middle + extent / 2], -1)


def centre(box: Tensor) -> Tensor:
    return (box[..., :2] + box[..., 2:]) / 2


def size(box: Tensor) -> Tensor:
    return (box[..., 2:] - box[..., :2]).clamp(min=0)


def area(box: Tensor) -> Tensor:
    return size(box).prod(-1)


def intersection(a: Tensor, b: Tensor) -> Tensor:
    extent = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    return extent.clamp(min=0).prod(-1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared + _TINY)


def generalised_iou(a: Tensor, b: Tensor) -> Tensor:
    hull = (torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])).prod(-1)
    union = area(a) + area(b) - intersection(a, b)
    return iou(a, b) - (hull - union) / (hull + _TINY)
