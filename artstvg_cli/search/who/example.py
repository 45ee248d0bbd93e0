"""Describing an example picture in the same way as the index describes a track."""

import cv2
import numpy as np
import torch

from artstvg_cli.core.request import ExampleImage
from artstvg_cli.index.crops import crop_track
from artstvg_cli.index.detections import Detections, noun_logits, select_objects
from artstvg_cli.index.palettes import palettes
from artstvg_cli.index.store import Index
from artstvg_cli.index.window import MOVER_LOGIT
from artstvg_cli.models.images import as_tensor, resize
from artstvg_cli.query.embedding import TextEmbedder
from artstvg_cli.query.vocabulary import NOUNS
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.subjects import Descriptor

_BORDER = 0.5  # of grey on each side, since the detector expects an object to have room around it

# A picture's main subject is confident, large and central.
_MOVERS_OVER_OBJECTS = 3.0
_AREA_POWER = 0.5
_OFF_CENTRE_SHARE = 0.5  # of its weight, which an object at the picture's edge loses
# A picture is blank if, reduced to this size, it has no edge of this many grey levels.
_DETAIL_PX, _MIN_DETAIL = 32, 20.0
_BACKDROPS = (
    "a blank picture", "random noise", "a page of text", "a bare wall", "an empty floor",
    "an empty road", "the sky", "a field of grass",
)  # fmt: skip


@torch.inference_mode()
def describe_example(
    image: ExampleImage, index: Index, embedder: TextEmbedder
) -> tuple[Descriptor, str] | None:
    """Return the descriptor of the image's subject, and in words what and where that is.

    Returns None if the picture has no subject. Its colours alone would match anyone who wears them.
    """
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
    is_mover = objects.mover_score[which] >= MOVER_LOGIT
    if not (image.box or is_mover) and _is_backdrop(image, descriptor, embedder):
        return None
    noun = NOUNS[int(noun_logits(objects, detector, index.nouns)[which].argmax())]
    return descriptor, "{} at {:.0%},{:.0%},{:.0%},{:.0%}".format(noun, *box)


def _is_backdrop(image: ExampleImage, descriptor: Descriptor, embedder: TextEmbedder) -> bool:
    """The detector cannot say, as it takes the outline of any picture for a box or a television."""
    grey = cv2.cvtColor(resize(image.rgb, _DETAIL_PX, _DETAIL_PX), cv2.COLOR_RGB2GRAY)
    if np.abs(cv2.Laplacian(grey, cv2.CV_32F)).max() < _MIN_DETAIL:
        return True
    backdrops, nouns = embedder.embed(embedder.models.appearance, [_BACKDROPS, NOUNS])
    fit = [(x.numpy() @ descriptor.appearance).max() for x in (backdrops, nouns)]
    return bool(fit[0] > fit[1])


def _main_subject(objects: Detections) -> int:
    confidence = objects.objectness.sigmoid() / _MOVERS_OVER_OBJECTS + objects.mover_score.sigmoid()
    off_centre = (2 * box_ops.centre(objects.box) - 1).abs().amax(-1)
    extent = box_ops.area(objects.box) ** _AREA_POWER
    return int((confidence * extent * (1 - _OFF_CENTRE_SHARE * off_centre)).argmax())
