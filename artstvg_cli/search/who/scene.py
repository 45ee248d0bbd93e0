"""A window of visits, with all that its queries share worked out once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artstvg_cli.index.window import Window, unpack
from artstvg_cli.models.confidence import match_logits
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import References
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.who.relations import RelationConfig, Relations

_STILL_CAMERA = 0.002  # the most that it may move between two frames, as a share of the picture
_TRAVEL_SIZES_PER_S, _TRAVEL_CHANGE = 0.5, 0.25


@dataclass(frozen=True)
class SceneConfig:
    """Which boxes a hypothesis may point at, and gains that bring measures near unit scale."""

    regions: int = 3  # its own box, and those that overlap it most
    min_region_iou: float = 0.15
    offset_gain: float = 4.0
    max_offset: float = 2.0
    offset_size_floor: float = 0.02
    size_floor: float = 0.01
    log_size_unit: float = 2.0
    log_size_shift: float = 0.5
    edge_share: float = 0.01  # a side this near the picture's is at its edge
    logit_unit: float = 2.0
    logit_shift: float = 1.0
    min_logit: float = -8.0
    speed_s: float = 0.9375  # speed is the box's own sizes travelled in this time
    reshaping_s: float = 2.5
    max_movement: float = 1.5
    on_spot_gain: float = 2.0
    on_spot_fading: float = 3.0  # with speed


class ReferenceStats(NamedTuple):
    """How each box scores on the reference phrases, [..., PHRASES] each.

    A query's noun is compared with the reference nouns, and its other phrases with the sentences.
    """

    mean: Tensor
    deviation: Tensor
    best: Tensor

    @classmethod
    def of(cls, on_nouns: Tensor, on_sentences: Tensor) -> "ReferenceStats":
        nouns, sentences = (
            (x.mean(-1), x.std(-1, correction=0) + 1e-6, x.amax(-1))
            for x in (on_nouns, on_sentences)
        )
        return cls(*(torch.stack([n, s, s], -1) for n, s in zip(nouns, sentences, strict=True)))

    def measure(self, score: Tensor) -> Tensor:
        """Return [..., PHRASES, 2]: deviations above the average reference, and above the best."""
        return torch.stack([score - self.mean, score - self.best], -1) / self.deviation[..., None]


class CropEmbeddings:
    """One image-text model's embeddings of the visits that it has seen."""

    def __init__(self, table: Tensor, row: Tensor, nouns: Tensor, sentences: Tensor) -> None:
        # Row -1 lands on this blank, whose every feature comes out as zero.
        self.table = torch.cat([table.float(), torch.zeros(1, table.shape[1])])
        self.row, self.exists = row, row >= 0
        self.references = ReferenceStats.of(self.table @ nouns.T, self.table @ sentences.T)

    def match(self, text: Tensor, cosine_gain: float) -> Tensor:
        """[T, H, PHRASES, 3]: the two measures of `ReferenceStats`, and the plain cosine."""
        cosine = self.table @ text.T
        measures = self.references.measure(cosine), cosine_gain * cosine[..., None]
        return torch.cat(measures, -1)[self.row]


@dataclass
class Scene:
    """Tensors are [T, H, ...]. What the prior does not need is worked out only if it is read."""

    window: Window
    detector: Detector
    references: References
    fps: float
    config: SceneConfig
    relation_config: RelationConfig

    def __post_init__(self) -> None:
        w, (nouns, sentences) = self.window, self.references
        self.embedding = unpack(w.embedding)
        self.crop = CropEmbeddings(
            w.appearance, w.appearance_row, nouns.appearance, sentences.appearance
        )

    def of(self, window: Window) -> "Scene":
        return replace(self, window=window)

    def logits(self, text: Tensor) -> Tensor:
        """Return the detector's logits [T, H, N] for phrases [N, D]."""
        return match_logits(self.detector, self.embedding, self.window.extras, text)

    @cached_property
    def detector_references(self) -> ReferenceStats:
        nouns, sentences = self.references
        return ReferenceStats.of(self.logits(nouns.detector), self.logits(sentences.detector))

    @cached_property
    def is_travelling(self) -> Tensor:
        """[T, H]: whether a box moves under a still camera, and its pixels change with it."""
        w = self.window
        is_still = ((w.camera - torch.eye(2, 3)).abs() < _STILL_CAMERA).flatten(1).all(1)
        is_fast: Tensor = w.velocity.norm(dim=-1) > _TRAVEL_SIZES_PER_S * box_ops.area(w.box).sqrt()
        return is_still[:, None] & is_fast & (w.change > _TRAVEL_CHANGE)

    @cached_property
    def relations(self) -> Relations:
        return Relations(self.window.box, self.window.seen, self.relation_config)

    @cached_property
    def layout(self) -> "Layout":
        return Layout(self.window, self.embedding, self.fps, self.config)


class Layout:
    """Where each box lies and how it moves.

    A hypothesis may point at R regions: its own box, and those that overlap it most. Their
    tensors are [T, H, R, ...], and the others are [T, H, ...].
    """

    def __init__(self, window: Window, embedding: Tensor, fps: float, config: SceneConfig) -> None:
        self.config, w, c = config, window, config
        self.is_self = torch.eye(w.box.shape[1], dtype=torch.bool)
        overlap = (
            box_ops.iou(w.box[:, :, None], w.box[:, None]) * w.seen[:, None] * w.seen[..., None]
        )
        overlap, self.near = overlap.masked_fill(self.is_self, 2).sort(descending=True, stable=True)
        # With too few visits in view, the last one is repeated as a region that is not valid.
        ranks = torch.arange(c.regions)
        self.near = self.near[..., ranks.clamp(max=len(w.ids) - 1)]
        overlap = F.pad(overlap, (0, c.regions))[..., ranks]
        self.valid = overlap > c.min_region_iou
        self.regions = self.of_regions(w.box)
        self.from_box, self.from_previous_box = map(self._offset, (w.box, w.previous_box))
        self.similarity = (embedding @ embedding.mT).gather(2, self.near)
        self.is_own = (torch.arange(c.regions) == 0).expand_as(self.near)

        extent = box_ops.area(w.box).sqrt() + c.size_floor
        self.log_extent = self._log(extent)
        self.log_size = self._log(box_ops.size(w.box) + c.size_floor)
        self.at_edge = torch.cat(
            [w.box[..., :2] < c.edge_share, w.box[..., 2:] > 1 - c.edge_share], -1
        )
        self.objectness = w.objectness / c.logit_unit + c.logit_shift
        self.mover_score = w.mover_score.clamp(c.min_logit) / c.logit_unit + c.logit_shift

        self.speed = (c.speed_s * w.velocity.norm(dim=-1) / extent).clamp(max=c.max_movement)
        # Moving on the spot, as most actions do.
        self.on_spot = c.on_spot_gain * w.change.sqrt() * (-c.on_spot_fading * self.speed).exp()
        reshaped = (box_ops.size(w.box) - box_ops.size(w.previous_box)).norm(dim=-1) / extent
        self.reshaping = (c.reshaping_s * fps * reshaped).clamp(max=c.max_movement)

    def of_regions(self, by_slot: Tensor) -> Tensor:
        """[T, H, ...] to [T, H, R, ...]."""
        return by_slot[torch.arange(len(by_slot))[:, None, None], self.near]

    def _offset(self, box: Tensor) -> Tensor:
        """[T, H, R, 5]: how each region's four edges lie to a box [T, H, 4], and their IoU."""
        c, box = self.config, box[:, :, None]
        scale = box_ops.size(self.regions).tile(2) + c.offset_size_floor
        edges = (c.offset_gain * (box - self.regions) / scale).clamp(-c.max_offset, c.max_offset)
        return torch.cat([edges, box_ops.iou(box, self.regions)[..., None]], -1)

    def _log(self, size: Tensor) -> Tensor:
        return size.log() / self.config.log_size_unit + self.config.log_size_shift
