"""Search by example: a picture is described as a visit is, and the two are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from artstvg_cli.core.nouns import MOVERS
from artstvg_cli.core.request import ExampleImage
from artstvg_cli.index.crops import crop_track
from artstvg_cli.index.detections import Detections, select_objects
from artstvg_cli.index.palettes import palettes, unit_palettes
from artstvg_cli.index.store import Index
from artstvg_cli.index.subjects import Descriptor
from artstvg_cli.models.confidence import LIKELY_LOGIT, PLAUSIBLE_LOGIT
from artstvg_cli.models.images import as_tensor, resize
from artstvg_cli.query.embedding import TextEmbedder
from artstvg_cli.query.vocabulary import NOUNS
from artstvg_cli.runtime import box_ops
from artstvg_cli.search.who.scene import Scene
from artstvg_cli.search.who.scorer import Scores, SentenceScorer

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

_EVEN_DISTANCE = 0.7  # at which a box is as likely to show the example as not
_DISTANCE_PER_LOGIT = 0.1
# One subject is in one place at a time. So a box's distance grows by this many times its distance
# behind the frame's nearest box, which leaves true twins as they were.
_BEHIND_WEIGHT = 3.0
_DISTANCE_PER_FAINT_LOGIT = 0.2  # a faint box is often a patch of background in the right colours
_MIN_DETECTED_IOU = 0.5  # a detection says what a given box is only if they overlap this much


class ExampleSubject(NamedTuple):
    looks: Descriptor
    is_mover: bool  # whether the detector takes it for a person, an animal or a vehicle
    text: str  # what it is, and where in its picture


@dataclass(frozen=True)
class ExampleScorer:
    """A `sentence` narrows the search: boxes that score under `enough` for it are marked down."""

    examples: Sequence[ExampleSubject]
    sentence: SentenceScorer | None = None
    enough: float = 1.0

    def __call__(self, scene: Scene, floor: float) -> Scores:
        w = scene.window
        boxes = Descriptor(
            unit_palettes(w.palette.numpy()), scene.crop.table[scene.crop.row].numpy()
        )
        distance = np.array([boxes.distance(x.looks) for x in self.examples])  # [E, T, H]
        # For a man in black, a box must be of a mover too, or a black helmet would match him.
        logits = torch.stack([w.mover_score if x.is_mover else w.objectness for x in self.examples])
        distance += _DISTANCE_PER_FAINT_LOGIT * (LIKELY_LOGIT - logits).relu().numpy()
        nearest = distance.min(-1, keepdims=True, where=w.seen.numpy(), initial=np.inf)
        distance = (distance + _BEHIND_WEIGHT * (distance - nearest).clip(min=0)).min(0)
        probability = torch.from_numpy((_EVEN_DISTANCE - distance) / _DISTANCE_PER_LOGIT).sigmoid()
        if self.sentence:
            fit = self.sentence(scene, floor * self.enough).timing[..., 2].sigmoid()
            probability = probability * (fit / self.enough).clamp(max=1)
        timing, zeros = F.pad(probability.logit(1e-6)[..., None], (2, 0)), 0 * w.change
        return Scores(timing, w.box, zeros, w.objectness, zeros)


@torch.inference_mode()
def describe_example(
    image: ExampleImage, index: Index, embedder: TextEmbedder
) -> ExampleSubject | None:
    """Describe the subject in the image's box, or else its main subject.

    Returns None if the picture has no subject. Its colours alone would match anyone who wears them.
    """
    detector, appearance = index.models
    size_px = np.array(image.rgb.shape[1::-1])
    border_px = 0 if image.box else round(_BORDER * size_px.max())
    bordered = np.pad(image.rgb, ((border_px,) * 2, (border_px,) * 2, (0, 0)), constant_values=128)
    (proposals,) = detector.detect(as_tensor(bordered)[None])
    objects = select_objects(proposals, detector, index.nouns)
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
        unit_palettes(palettes(image.rgb, box[None].numpy())[0]),
        appearance.embed_images(crops[None])[0].numpy(),
    )
    may_be_mover = objects.mover_score[which] >= PLAUSIBLE_LOGIT
    if not (image.box or may_be_mover) and _is_backdrop(image, descriptor, embedder):
        return None
    noun = int(objects.by_noun[which].argmax())
    is_detected = bool(box_ops.iou(objects.box[which], box) >= _MIN_DETECTED_IOU)
    is_mover = is_detected and noun < len(MOVERS)  # those nouns come first
    text = "{} at {:.0%},{:.0%},{:.0%},{:.0%}".format(NOUNS[noun], *box)
    return ExampleSubject(descriptor, is_mover, text)


def _is_backdrop(image: ExampleImage, descriptor: Descriptor, embedder: TextEmbedder) -> bool:
    """The detector cannot say, as it takes the outline of any picture for a box or a television."""
    grey = cv2.cvtColor(resize(image.rgb, _DETAIL_PX, _DETAIL_PX), cv2.COLOR_RGB2GRAY)
    # The filter mirrors the picture at its border, which would make an edge of any smooth slope.
    if np.abs(cv2.Laplacian(grey, cv2.CV_32F)[1:-1, 1:-1]).max() < _MIN_DETAIL:
        return True
    backdrops, nouns = embedder.embed(embedder.models.appearance, [_BACKDROPS, NOUNS])
    fit = [(x.numpy() @ descriptor.appearance).max() for x in (backdrops, nouns)]
    return bool(fit[0] > fit[1])


def _main_subject(objects: Detections) -> int:
    confidence = objects.objectness.sigmoid() / _MOVERS_OVER_OBJECTS + objects.mover_score.sigmoid()
    off_centre = (2 * box_ops.centre(objects.box) - 1).abs().amax(-1)
    extent = box_ops.area(objects.box) ** _AREA_POWER
    return int((confidence * extent * (1 - _OFF_CENTRE_SHARE * off_centre)).argmax())
