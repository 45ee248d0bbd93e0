"""Whether a video could hold a query's subject at all, from the table of visits alone.

A description can fit its true subject poorly, as when a man is only ever seen lying down. So a
video is ruled out only if it also holds nothing of the subject's category. "Object" is no category
that a detector knows, so a thing is never ruled out of a video that has any visit.

This is one matrix product for each model, so an archive's other files need not be opened. The same
test applies to a video that is searched alone, or without the cache, so its answer is the same.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from artstvg_cli.core.nouns import NOUNS_BY_CATEGORY
from artstvg_cli.core.plan import CATEGORIES
from artstvg_cli.core.results import TimedBox, Tube
from artstvg_cli.core.zones import Zones
from artstvg_cli.index.store import Index
from artstvg_cli.index.visit_table import VisitRows, VisitTableBuilder
from artstvg_cli.index.window import Window, unpack
from artstvg_cli.models.confidence import match_logits
from artstvg_cli.models.protocols import Detector
from artstvg_cli.query.embedding import NOUN, PHRASES, Query, References
from artstvg_cli.video import Coverage, Recording

_SIGHTING_S = 0.3  # how long a tube of one box lasts


@dataclass(frozen=True)
class ScreeningConfig:
    """A visit's evidence is the detector's logit for the query, plus its crops' scaled cosine.

    That cosine is taken less the mean for the reference phrases. benchmarks/screening.py shows how
    far the weakest true subjects are above the bound.
    """

    cosine_gain: float = 100.0
    cosine_without_crop: float = 0.02
    min_evidence: float = -2.0


class Nearest(NamedTuple):
    """The best sighting of the visit that is most like a query's subject."""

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
    """One recording's screening, for each of its queries."""

    def __init__(
        self,
        queries: Sequence[Query],
        detector: Detector,
        references: References,
        config: ScreeningConfig,
        zones: Zones,
        size_px: tuple[int, int],
    ) -> None:
        self._queries, self._detector, self._config = queries, detector, config
        self._zones, self._size_px = zones, size_px
        usual = references.sentences.appearance.mean(0).repeat(len(PHRASES), 1)
        usual[NOUN] = references.nouns.appearance.mean(0)
        texts = [(query.alone or query).embeddings for query in queries]
        # Every query's phrases, [queries * PHRASES, D].
        self._for_detector = torch.cat([x.detector[: len(PHRASES)] for x in texts])
        self._for_crops = torch.cat([x.appearance[: len(PHRASES)] - usual for x in texts])
        self.by_category = dict.fromkeys(CATEGORIES, -math.inf)  # the margin of its best visit
        self.evidence = [-math.inf] * len(queries)  # the most that any visit has
        self.nearest = [Nearest()] * len(queries)  # of those in the zones
        self.coverages: list[Coverage] = []  # of the files, if all of them are in the table
        self._builder = VisitTableBuilder()

    def read_table(self, index: Index, recording: Recording) -> bool:
        """Take the rows of a recording, and return whether all of it is indexed."""
        coverages, start_s = [], 0.0

        def add(part: VisitRows) -> None:
            self.add(part._replace(time_s=part.time_s + start_s))

        for footage in recording.files:
            if not (coverage := index.visit_rows(footage, add)):
                return False
            coverages.append(coverage)
            start_s = round(start_s + coverage.end_s, 3)
        self.coverages = coverages
        return True

    def add_window(self, window: Window) -> None:
        """Rows that the table lacks are gathered as the visits go by. Then call `finish`."""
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

    def add(self, rows: VisitRows) -> None:
        margins = zip(NOUNS_BY_CATEGORY, rows.by_category.amax(0).tolist(), strict=True)
        self.by_category |= {x: max(self.by_category[x], margin) for x, margin in margins}
        self.by_category["object"], config = math.inf, self._config
        has_crop = torch.from_numpy(rows.appearance.numpy().any(1))
        logit = match_logits(
            self._detector, unpack(rows.embedding), rows.extras, self._for_detector
        )
        cosine = torch.full_like(logit, config.cosine_without_crop)
        cosine[has_crop] = unpack(rows.appearance[has_crop]) @ self._for_crops.T
        logit, cosine = (x.unflatten(1, (-1, len(PHRASES))).amax(2) for x in (logit, cosine))
        evidence = logit + config.cosine_gain * cosine  # [N, queries]
        self.evidence = np.maximum(self.evidence, evidence.amax(0).numpy()).tolist()
        if self._zones:
            box_px = rows.box.numpy() * (self._size_px * 2)
            evidence[~torch.tensor(self._zones.allow(box_px, self._size_px))] = -math.inf
        for number, (best, row) in enumerate(
            zip(*(x.tolist() for x in evidence.max(0)), strict=True)
        ):
            if best > self.nearest[number].evidence:
                self.nearest[number] = Nearest(
                    best, float(rows.time_s[row]), rows.box[row].tolist()
                )
