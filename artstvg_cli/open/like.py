"""Search by example: the first pass, scored by likeness to pictures instead of to a sentence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from artstvg_cli.grounder import Listener
from artstvg_cli.open.checkpoint import Model
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.scoring.scene import Scene
from artstvg_cli.open.scoring.scorer import Scorer, Scores
from artstvg_cli.open.search import search
from artstvg_cli.open.spans.calibration import Calibration
from artstvg_cli.open.spans.subjects import Sighting
from artstvg_cli.open.tracks.index import Index
from artstvg_cli.open.tracks.window import Window
from artstvg_cli.queries import Search
from artstvg_cli.results import QueryResult
from artstvg_cli.sampled import logit, sigmoid
from artstvg_cli.video import Extent, Footage


def search_like(
    model: Model,
    index: Index,
    footage: Footage,
    examples: Sequence[Sighting],
    queries: Sequence[Query],
    asked: Search,
    listener: Listener,
) -> tuple[list[QueryResult], Extent]:
    """A query with words narrows the search: it lowers the frames that it would not find itself."""
    config, like = model.config, model.config.like
    enough = Calibration(*config.calibration).raw(config.possible_from)

    def score(words: Scorer, scene: Scene, floor: float) -> Scores:
        window, seen = scene.window, _all_of(scene.window)
        distance = np.min([seen.distance(one, like.weights) for one in examples], 0)  # [T, H]
        likeness = sigmoid((like.even_distance - distance) / like.distance_per_logit)
        if asked.queries:
            fit = words(scene, floor * enough).timing[..., 2].sigmoid().numpy()
            likeness = likeness * (fit / enough).clip(max=1)
        inside = torch.from_numpy(logit(likeness))
        return Scores(window.seen, window.box, F.pad(inside[..., None], (2, 0)))  # no start or end

    scorers = [partial(score, Scorer(model.network, query, config.scoring)) for query in queries]
    bounds = replace(config, threshold=like.threshold, possible_from=like.possible_from)
    own = replace(model, config=replace(bounds, calibration=like.calibration))
    # A likeness has no moments, whatever the words say.
    whole = [query._replace(phrases=replace(query.phrases, is_brief=False)) for query in queries]
    return search(own, index, footage, whole, asked.threshold, None, listener, asked.zones, scorers)


def _all_of(window: Window) -> Sighting:
    """With leading dimensions [T, H]."""
    appearance = F.pad(window.appearance, (0, 0, 0, 1))[window.appearance_row]  # row -1 is zeros
    return Sighting(*(x.float().numpy() for x in (window.embedding, window.colours, appearance)))
