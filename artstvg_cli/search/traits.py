"""Gives a candidate's tube the traits by which decisions on other tubes can move it."""

from dataclasses import replace

import numpy as np

from artstvg_cli.core.arrays import Array
from artstvg_cli.core.boxes import box_centre, box_size
from artstvg_cli.core.results import Tube
from artstvg_cli.core.traits import LOOKS, PATH, packed
from artstvg_cli.index.palettes import palette_vector
from artstvg_cli.index.subjects import Descriptor
from artstvg_cli.search.candidate import Candidate

# At each of these distances alone, two tubes are no longer alike.
_COLOURS_APART, _CROPS_APART = 0.7, 1.1
_TRAVEL_APART_SIZES, _SHAPE_APART = 1.5, 0.3  # the second is in the logarithm of a box's sides
_PATH_POINTS = 6


def with_traits(one: Candidate) -> Tube:
    """Verification and the video model have given it theirs already."""
    vectors = {LOOKS: _looks(one.visit.looks)} | ({PATH: _path(one.tube)} if one.tube.steps else {})
    traits = {name: packed(vector) for name, vector in vectors.items()}
    return replace(one.tube, traits=traits | one.tube.traits)


def _looks(looks: Descriptor) -> Array:
    colours, crops = palette_vector(looks.palette), looks.appearance
    return np.concatenate([colours / _COLOURS_APART, crops / _CROPS_APART], dtype=float)


def _path(tube: Tube) -> Array:
    """It is the same wherever in the picture it is, and whatever its size."""
    box = tube.boxes_at(np.linspace(tube.start, tube.end, _PATH_POINTS))
    size, centre = box_size(box) + 1, box_centre(box)
    travel = np.arcsinh((centre - centre.mean(0)) / np.sqrt(size.prod(1).mean()))
    shape = np.log(size) - np.log(size).mean()
    parts = travel / _TRAVEL_APART_SIZES, shape / _SHAPE_APART
    return np.asarray(np.concatenate(parts).ravel() / np.sqrt(_PATH_POINTS))
