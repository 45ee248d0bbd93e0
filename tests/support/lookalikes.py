"""Hits whose traits a test has chosen."""

import zlib
from dataclasses import replace

import numpy as np
from helpers import tube

from artstvg_cli.core.traits import LOOKS, MOTION, packed


def near(name, start):
    """One name's vectors are as near to each other as one person's visits; others are far."""
    centre, noise = (
        np.random.default_rng(zlib.crc32(x.encode())).normal(size=256) / 16
        for x in (name, f"{name} {start}")
    )
    return packed(1.3 * centre + 0.4 * noise)


def hit(start, who, score=0.7, does=None, **more):
    """It lasts half a second."""
    traits = {LOOKS: near(who, start)} | ({MOTION: near(does, start)} if does else {})
    return replace(tube(start, start + 0.5, score=score), traits=traits, **more)
