"""When, within a stay, the crops show an activity.

The subject and the place are there all along, and make up most of a crop's match with the clause.
So the match with the subject alone is subtracted. What is left rises during the activity.
"""

import numpy as np

from artstvg_cli.core.arrays import Array

MIN_STAY_S = 5.5  # a shorter stay is taken whole
_USUAL_QUANTILE = 0.25
_LEVEL = 0.5  # of the way from the usual up to the peak
# In cosine: a smaller rise is noise. A query that names a brief action is sure to have one.
_MIN_RISE = 0.05
_MIN_BRIEF_RISE = 0.02


def activity_state(clause: Array, baseline: Array, is_brief: bool) -> Array:
    """From the cosines [N] of a stay's crops to a state [N], which is 1 in the activity.

    If the match never rises clearly, the subject does it all along, or else not at all.
    """
    lead, all_along = clause - baseline, np.ones(len(clause))
    smooth = np.convolve(np.pad(lead, 1, "edge"), np.array([1, 2, 1]) / 4, "valid")
    usual = np.quantile(smooth, _USUAL_QUANTILE)
    state = (smooth - usual) / max(smooth.max() - usual, 1e-6)
    is_in = state > _LEVEL
    if is_in.all() or not is_in.any():
        return all_along
    # Where the subject is merely hidden or blurred, both matches fall together.
    risen, clearer = (x[is_in].mean() - x[~is_in].mean() for x in (lead, baseline))
    is_clear = risen - max(0, clearer) >= (_MIN_BRIEF_RISE if is_brief else _MIN_RISE)
    return np.asarray(state) if is_clear else all_along
