"""Whether a video could hold a query's subject at all, from its sightings alone.

A description can fit its true subject poorly, as when a man is only ever seen lying down. So a
video is ruled out only if it also holds nothing of the subject's category. "Object" is no category
that a detector knows, so a thing is never ruled out of a video that has any sighting.

This is one matrix product for each model, so an archive's other files need not be opened. The same
test applies to a video that is searched alone, or without the cache, so its answer is the same.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artstvg_cli.core.nouns import NOUNS_BY_CATEGORY
from artstvg_cli.core.plan import CATEGORIES
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.core.zones import Zones
from artstvg_cli.index.sightings import Sightings, SightingsBuilder
from artstvg_cli.index.store import Index
from artstvg_cli.index.window import Window, unpack
from artstvg_cli.models.confidence import PLAUSIBLE_LOGIT, match_logits
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import PHRASES, Query
from artstvg_cli.video import Coverage, Recording

# A sighting may be of a category unless another noun fits it better by this much.
_CATEGORY_LOGITS = 1.5
_SIGHTING_S = 0.3  # how long a tube of one box lasts


@dataclass(frozen=True)
class ScreeningConfig:
    """A sighting's evidence is the detector's logit for the query, plus its crop's scaled cosine.

    benchmarks/screening.py shows how far the weakest true subjects are above the bound.
    """

    cosine_gain: float = 100.0
    cosine_without_crop: float = 0.04
    min_evidence: float = 0.5


class Nearest(NamedTuple):
    """The sighting that is most like a query's subject."""

    evidence: float = -math.inf
    time_s: float = 0.0
    box: Sequence[float] = ()  # corners, as fractions of the picture

    def tube(self, size_px: tuple[int, int], end_s: float) -> Tube | None:
        """Return it as one box with a score of 0, in a video that ends at `end_s`."""
        if not self.box:
            return None
        box_px = np.round(np.multiply(self.box, size_px * 2), 1)
        timed = TimedBox(round(self.time_s, 3), tuple(box_px.tolist()))
        until_s = round(max(min(timed.time + _SIGHTING_S, end_s), timed.time + 1e-3), 3)
        return Tube(timed.time, until_s, 0.0, (timed,))


class Screening:
    """One video's screening, for each of its queries."""

    def __init__(
        self,
        queries: Sequence[Query],
        detector: Detector,
        nouns: Tensor,
        config: ScreeningConfig,
        zones: Zones,
        size_px: tuple[int, int],
    ) -> None:
        self._queries, self._detector, self._config = queries, detector, config
        self._nouns, self._zones, self._size_px = nouns, zones, size_px
        self.by_category = dict.fromkeys(CATEGORIES, -math.inf)  # the margin of its best sighting
        self.evidence = [-math.inf] * len(queries)  # the most that any sighting has
        self.nearest = [Nearest()] * len(queries)  # of those in the zones
        self.coverages: list[Coverage] = []  # of the files, if all of them are in the table
        self._builder = SightingsBuilder()

    def read_table(self, index: Index, recording: Recording) -> bool:
        """Take the sightings of a recording, and return whether all of it is indexed."""
        coverages, start_s = [], 0.0

        def add(part: Sightings) -> None:
            self.add(part._replace(time_s=part.time_s + start_s))

        for footage in recording.files:
            if not (coverage := index.sightings(footage, add)):
                return False
            coverages.append(coverage)
            start_s = round(start_s + coverage.end_s, 3)
        self.coverages = coverages
        return True

    def add_window(self, window: Window) -> None:
        """Sightings that the table lacks are gathered as the tracks go by. Then call `finish`."""
        for part in () if self.coverages else self._builder.add(window):
            self.add(part)

    def finish(self) -> None:
        for part in self._builder.finish():
            self.add(part)

    @property
    def is_ruled_out(self) -> list[bool]:
        return [margin < 0 for margin in self.margins]

    @property
    def margins(self) -> list[float]:
        """How far each query is from being ruled out, in logits."""
        return [
            max(
                evidence - self._config.min_evidence,
                self.by_category[query.phrases.category],
            )
            for query, evidence in zip(self._queries, self.evidence, strict=True)
        ]

    def add(self, sightings: Sightings) -> None:
        detected, crops = unpack(sightings.embedding), unpack(sightings.appearance)
        has_crop, config = torch.tensor(sightings.appearance.numpy().any(1)), self._config
        box_px = sightings.box.numpy() * (self._size_px * 2)
        is_allowed = torch.tensor(self._zones.allow(box_px, self._size_px) if self._zones else True)
        by_noun = match_logits(self._detector, detected, sightings.extras, self._nouns)
        needed = (by_noun.amax(1, keepdim=True) - _CATEGORY_LOGITS).clamp(min=PLAUSIBLE_LOGIT)
        counts = [len(nouns) for nouns in NOUNS_BY_CATEGORY.values()]
        parts = (by_noun - needed).split(counts, 1)
        for category, margins in zip(NOUNS_BY_CATEGORY, parts, strict=True):
            self.by_category[category] = max(self.by_category[category], float(margins.max()))
        self.by_category["object"] = math.inf
        for number, query in enumerate(self._queries):
            text, phrases = (query.alone or query).embeddings, slice(len(PHRASES))
            logit = match_logits(self._detector, detected, sightings.extras, text.detector[phrases])
            cosine = (crops @ text.appearance[phrases].T).amax(1)
            cosine = cosine.where(has_crop, config.cosine_without_crop)
            evidence = logit.amax(1) + config.cosine_gain * cosine  # [N]
            self.evidence[number] = max(self.evidence[number], float(evidence.max()))
            best, row = evidence.where(is_allowed, -math.inf).max(0)
            if best > self.nearest[number].evidence:
                place = float(sightings.time_s[row]), sightings.box[row].tolist()
                self.nearest[number] = Nearest(float(best), *place)
