"""A window's survey: the detector's other proposals in one frame, which no track holds.

Only boxes that fit an everyday noun are tracked. A query for any other thing looks here too.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.index.change import changed_pixels, share_in_boxes
from artstvg_cli.index.colours import colour_shares
from artstvg_cli.index.frame_change import FrameChange
from artstvg_cli.index.window import pack
from artstvg_cli.models.protocols import Proposals
from artstvg_cli.runtime import box_ops

MAX_PROPOSALS = 160  # those with the highest objectness
_TRACKED_IOU = 0.5
_MAX_CHANGED_SHARE = 0.4  # a box holds in the window's other frames while less of it differs


def survey(
    changes: Sequence[FrameChange], at: int, proposals: Proposals, tracked: Tensor
) -> dict[str, Tensor]:
    """Return a `Window`'s fields. The proposals and the tracked boxes [N, 4] are of frame `at`."""
    is_tracked = (box_ops.iou(proposals.box[:, None], tracked) > _TRACKED_IOU).any(1)
    if is_tracked.all():
        return {}
    box, embedding, extras = (x[~is_tracked] for x in proposals)
    changed = (changed_pixels(changes[at].now.thumbnail, x.now.thumbnail) for x in changes)
    seen = np.stack([share_in_boxes(x, box.numpy()) < _MAX_CHANGED_SHARE for x in changed])
    return {
        "survey_box": box,
        "survey_seen": torch.from_numpy(seen),
        "survey_embedding": torch.from_numpy(pack(embedding.numpy())),
        "survey_extras": extras,
        "survey_colours": torch.tensor(colour_shares(changes[at].frame.rgb, box.numpy())).half(),
    }
