"""Whether a candidate looks more like another kind of animal or vehicle than the one asked for."""

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.query.embedding import Rivals

_CLEAR_LEAD = 0.02  # in cosine; a rival that is this far ahead has won outright
MIN_SIDE_PX = 40  # a smaller target is a blur, which looks like any kind


def best_rival(rivals: Rivals, crops: Array) -> tuple[str, float]:
    """Return its name, and from 0 to 1 how clearly it wins. `crops` [N, D] are embeddings."""
    own, others = ((crops @ x.numpy().T).mean(0) for x in (rivals.own, rivals.others))
    lead = float(others.max() - own.max())
    return rivals.names[int(others.argmax())], float(np.clip(lead / _CLEAR_LEAD, 0, 1))
