"""Describing an example picture in the same way as the index describes a track."""

import numpy as np
import torch

from artstvg_cli.core.request import ExampleImage
from artstvg_cli.index.crops import crop_track
from artstvg_cli.index.detections import Detections, noun_logits, select_objects
from artstvg_cli.index.palettes import palettes
from artstvg_cli.index.store import Index
from artstvg_cli.models.images import as_tensor
from artstvg_cli.query.vocabulary import NOUNS
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.subjects import Descriptor

_BORDER = 0.5  # of grey on each side, since the detector expects an object to have room around it

# A picture's main subject is confident, large and central.
_MOVERS_OVER_OBJECTS = 3.0
_AREA_POWER = 0.5
_OFF_CENTRE_SHARE = 0.5  # of its weight, which an object at the picture's edge loses


@torch.inference_mode()
def describe_example(image: ExampleImage, index: Index) -> tuple[Descriptor, str]:
    """Return the descriptor of the image's subject, and in words what and where that is."""
    detector, appearance, _ = index.models
    size_px = np.array(image.rgb.shape[1::-1])
    border_px = 0 if image.box else round(_BORDER * size_px.max())
    bordered = np.pad(image.rgb, ((border_px,) * 2, (border_px,) * 2, (0, 0)), constant_values=128)
    (proposals,) = detector.detect(as_tensor(bordered)[None])
    objects = select_objects(proposals, detector, index.nouns, index.config.hypotheses)
    box_px = objects.box.numpy() * np.tile(size_px + 2 * border_px, 2) - border_px
    objects = objects._replace(box=torch.tensor(box_px / np.tile(size_px, 2)).float().clamp(0, 1))
    if image.box:
        box = torch.tensor(image.box).float()
        which = int(box_ops.iou(objects.box, box).argmax())
    else:
        box = objects.box[which := _main_subject(objects)]
    crops = crop_track(
        appearance, index.config.appearance_framing, [as_tensor(image.rgb)], box[None], 0
    )
    descriptor = Descriptor(
        objects.embedding[which].numpy(),
        palettes(image.rgb, box[None].numpy())[0],
        appearance.embed_images(crops[None])[0].numpy(),
    )
    noun = NOUNS[int(noun_logits(objects, detector, index.nouns)[which].argmax())]
    return descriptor, "{} at {:.0%},{:.0%},{:.0%},{:.0%}".format(noun, *box)


def _main_subject(objects: Detections) -> int:
    confidence = objects.objectness.sigmoid() / _MOVERS_OVER_OBJECTS + objects.mover_score.sigmoid()
    off_centre = (2 * box_ops.centre(objects.box) - 1).abs().amax(-1)
    extent = box_ops.area(objects.box) ** _AREA_POWER
    return int((confidence * extent * (1 - _OFF_CENTRE_SHARE * off_centre)).argmax())
