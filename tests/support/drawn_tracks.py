"""Tracks that a test has written, as the index would hold them, and their visits."""

from typing import NamedTuple

import numpy as np
import torch

from artstvg_cli.core.nouns import EVERYDAY_NOUNS
from artstvg_cli.core.pace import Pace
from artstvg_cli.index.mending.mender import Mender
from artstvg_cli.index.palettes import palettes
from artstvg_cli.index.subjects import Subjects
from artstvg_cli.index.visit_log import VisitLog
from artstvg_cli.index.window import Window

FPS = 4.0
RED, BLUE, GREY = (200, 30, 30), (30, 60, 200), (120, 120, 120)


class Seen(NamedTuple):
    """One box in one frame."""

    track: int
    box: tuple
    rgb: tuple = RED
    score: float = -0.5
    noun: str = "person"
    change: float = 0.0


def person(x, width=0.1, top=0.3, foot=0.8):
    return x - width / 2, top, x + width / 2, foot


def window(times_s, shown, cut_s=None, relit_s=None):
    """`shown` gives the boxes at a time."""
    by_frame = [[*filter(None, shown(time_s))] for time_s in times_s]
    ids = sorted({one.track for frame in by_frame for one in frame})

    def zeros(*shape, dtype=torch.float32):
        return torch.zeros(len(times_s), len(ids), *shape, dtype=dtype)

    time_s = torch.tensor(times_s, dtype=torch.float64)
    w = Window(
        *(time_s, time_s == (cut_s or -1), time_s == (relit_s or -1)),
        *(torch.eye(2, 3).repeat(len(times_s), 1, 1), torch.tensor(ids).long()),
        *(zeros(dtype=torch.bool), zeros(4), zeros(), zeros(), zeros()),
        *(zeros(len(EVERYDAY_NOUNS)) - 9, zeros(2, 11), zeros(6, 100, dtype=torch.uint8)),
        *(zeros(2, dtype=torch.int8) + 1, zeros(0), zeros(dtype=torch.long), torch.ones(1, 1)),
    )
    for t, frame in enumerate(by_frame):
        for one in frame:
            at, picture = (t, ids.index(one.track)), np.full((8, 8, 3), one.rgb, np.uint8)
            w.seen[at], w.box[at] = True, torch.tensor(one.box).clamp(0, 1)
            w.objectness[at] = w.by_noun[at][EVERYDAY_NOUNS.index(one.noun)] = one.score
            w.change[at] = one.change
            w.palette[at] = torch.tensor(palettes(picture, np.array([[0.0, 0, 1, 1]]))[0])
    return w


def windows(shown, length_s, fps=FPS, frames=20, **options):
    times_s = np.arange(round(length_s * fps)) / fps
    return (
        window(times_s[n : n + frames], shown, **options) for n in range(0, len(times_s), frames)
    )


def visits_of(tracks, end_s, fps=FPS, is_live=False, store=None):
    """Return the visits, by their starts."""
    mender, log = (
        Mender(1.5, is_live, store),
        VisitLog(Pace(FPS, max(fps, FPS)), Subjects(), is_live, store),
    )
    mended = [*(one for w in tracks for one in mender.add(w)), *mender.finish()]
    ended = [*(visit for w in mended for visit in log.add(w)), *log.finish(end_s)]
    return sorted(ended, key=lambda visit: (visit.span_s[0], visit.sightings.box[0, 0]))


def visits(shown, length_s=20, fps=FPS, is_live=False, **options):
    return visits_of(windows(shown, length_s, fps, **options), length_s, fps, is_live)
