"""An example's views, described as the index describes a track."""

from dataclasses import dataclass, field

import numpy as np
import torch

from artstvg_cli import boxes
from artstvg_cli.open.backbones.detector import Patches
from artstvg_cli.open.backbones.proposals import Things, find_things
from artstvg_cli.open.query.vocabulary import NOUNS
from artstvg_cli.open.spans.subjects import Sighting, Weights
from artstvg_cli.open.tracks.colours import colour_shares
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.queries import View


@dataclass(frozen=True)
class LikeConfig:
    # A picture's main subject is sure, large and central.
    movers_over_things: float = 3.0
    area_power: float = 0.5
    off_centre_share: float = 0.5  # that one at the picture's edge loses
    surround: float = 0.5  # grey on each side, since the detector expects a thing to have room
    weights: Weights = field(default_factory=Weights)
    even_distance: float = 0.6  # at which a frame is as likely to show the example as not
    distance_per_logit: float = 0.15
    calibration: tuple[float, float] = (1.166, 0.573)  # from benchmarks/like.py
    threshold: float = 0.5
    possible_from: float = 0.2


@torch.inference_mode()
def describe(view: View, index: Index, config: LikeConfig) -> tuple[Sighting, str]:
    """Also says, in words, what was taken from the view."""
    size_px = np.array(view.rgb.shape[1::-1])
    rim_px = 0 if view.box else round(config.surround * size_px.max())
    padded = np.pad(view.rgb, ((rim_px, rim_px), (rim_px, rim_px), (0, 0)), constant_values=128)
    (patches,) = index.detector([index.detector.fit(padded)])
    things = find_things(patches, index.nouns, index.config.hypotheses, index.tracking.proposals)
    unpadded = (things.box.numpy() * np.tile(size_px + 2 * rim_px, 2) - rim_px) / np.tile(
        size_px, 2
    )
    things = things._replace(box=torch.tensor(unpadded).float().clamp(0, 1))
    if view.box:
        box = torch.tensor(view.box).float()
        which = int(boxes.iou(things.box, box).argmax())
    else:
        box = things.box[which := _main_subject(things, config)]
    sighting = Sighting(
        things.embedding[which].numpy(),
        colour_shares(view.rgb, box[None], index.tracking.colours)[0].numpy(),
        index.appearance(index.appearance.view([view.rgb], box[None], 0)[None])[0].numpy(),
    )
    noun = NOUNS[int(index.nouns.logits(Patches(*(x[which] for x in things[:3]))).argmax())]
    return sighting, "{} at {:.0%},{:.0%},{:.0%},{:.0%}".format(noun, *box)


def _main_subject(things: Things, config: LikeConfig) -> int:
    sureness = things.objectness.sigmoid() / config.movers_over_things + things.moverness.sigmoid()
    off_centre = (2 * boxes.centre(things.box) - 1).abs().amax(-1)
    extent = boxes.area(things.box) ** config.area_power
    return int((sureness * extent * (1 - config.off_centre_share * off_centre)).argmax())
