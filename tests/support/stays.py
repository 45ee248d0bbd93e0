"""Made-up stays, and a finder of the events in them that needs no model."""

from types import SimpleNamespace

import made_up
import numpy as np
import torch

from artstvg_cli.core.zones import EVERYWHERE
from artstvg_cli.query.embedding import Query, StepQuery
from artstvg_cli.query.phrases import alternatives
from artstvg_cli.query.reader import read
from artstvg_cli.search.when.finder import EventFinder
from artstvg_cli.steps.motion import STATE_FPS
from artstvg_cli.steps.rule import rule_logits

SIZE_PX = 640, 480


def stay(*path, watched_s=(0, 60), pan_px=0.0, fps=STATE_FPS, is_over=True, foot_px=360):
    """A box of 60 by 160 pixels. The path has (time, x of its left edge), or a top edge too."""
    keys_s, xs, tops = np.array([(*key, 200)[:3] for key in path]).T
    times_s = np.arange(round(keys_s[0] * fps), round(keys_s[-1] * fps)) / fps
    x = np.interp(times_s, keys_s, xs) + pan_px * np.arange(len(times_s))
    box = np.c_[x, np.interp(times_s, keys_s, tops), x + 60, 0 * x + foot_px] / (SIZE_PX * 2)
    visit = made_up.visit(
        times_s, box, 1, watched_s, pan_px / SIZE_PX[0], keys_s[-1], is_over=is_over
    )
    return made_up.candidate(asking("a man"), visit)


def asking(text):
    (phrases,) = alternatives(plan := read(text))
    steps = (
        StepQuery(
            step, *torch.ones(2, 1), torch.ones(len(step.wording.before + step.wording.after), 1)
        )
        for step in phrases.steps
    )
    return Query(text, plan, phrases, None, tuple(steps))


def finder(zones=EVERYWHERE):
    """It gets no crops, so it sees only geometry."""
    footage = SimpleNamespace(size_px=SIZE_PX)
    crops = SimpleNamespace(embeddings=lambda _: {}, frames=SimpleNamespace(expect=lambda _: None))
    return EventFinder(footage, STATE_FPS, crops, rule_logits, zones)
