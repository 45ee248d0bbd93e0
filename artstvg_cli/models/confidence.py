"""One scale for every detector's logits, and the levels on it that the index and the search use.

A detector with a scale of its own says where two of the levels lie on it, as its `logit_range`.
"""

from torch import Tensor

from artstvg_cli.models.protocols import Detector

FAINT_LOGIT = -4.6  # from here, a box counts as an object at all
WEAK_LOGIT = -3.5
PLAUSIBLE_LOGIT = -3.0
LIKELY_LOGIT = -2.5
SURE_LOGIT = -1.5
CONFIDENT_LOGIT = -1.0


def logit_range(detector: Detector) -> tuple[float, float]:
    """Return the detector's own logits for a faint match and for a confident one."""
    return getattr(detector, "logit_range", (FAINT_LOGIT, CONFIDENT_LOGIT))


def match_logits(detector: Detector, embedding: Tensor, extras: Tensor, text: Tensor) -> Tensor:
    """As `Detector.logits`, but on the common scale."""
    faint, confident = logit_range(detector)
    gain = (CONFIDENT_LOGIT - FAINT_LOGIT) / (confident - faint)
    return gain * detector.logits(embedding, extras, text) + (FAINT_LOGIT - gain * faint)
