"""From the first pass's tubes to each query's answer: found, possible, or not found."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from artstvg_cli.grounder import Listener
from artstvg_cli.open.config import ModelConfig
from artstvg_cli.open.look.examiner import Candidate
from artstvg_cli.open.look.second_look import Ranking, SecondLook
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.spans.builder import TubeBuilder
from artstvg_cli.open.spans.subjects import Subjects
from artstvg_cli.results import MAX_POSSIBLE, QueryResult, Tube

_UNDER_THRESHOLD = 0.01  # how far, so that rounding to two places does not hide it


class Answers:
    """The first pass's word is final without a second look, and only a shortlist with one."""

    def __init__(
        self,
        config: ModelConfig,
        queries: Sequence[Query],
        threshold: float | None,
        look: SecondLook | None,
        listener: Listener,
    ) -> None:
        self.queries, self.look, self.listener = queries, look, listener
        bounds = look.config.judge if look else config
        self.threshold = bounds.threshold if threshold is None else threshold
        self.possible_from = bounds.possible_from
        # The first pass takes a tube for a hit from the one, and keeps every tube from the other.
        self.first_threshold = self.keep_from = self.threshold
        if look:
            lowest = look.config.live_min_score if listener.is_live else config.threshold
            self.first_threshold = min(self.threshold, lowest)
            self.keep_from = min(self.first_threshold, look.config.min_candidate)
        self._hits: list[list[Tube]] = [[] for _ in queries]
        self._misses: list[list[Tube]] = [[] for _ in queries]  # the best few
        self._left = [0] * len(queries)  # candidates that matter, and had no second look
        self._unsure_of_travel = [False] * len(queries)
        self._looked_s: list[list[float]] = [[] for _ in queries]  # live: recent examinations
        self._subjects = [Subjects(config.spans.subjects) for _ in queries]
        self._numbers: list[dict[int | None, int]] = [{} for _ in queries]  # by the builder's key

    def add(
        self,
        number: int,
        settled: list[Tube],
        builder: TubeBuilder,
        size_px: tuple[int, int],
        is_behind: bool = False,
    ) -> None:
        """Take the tubes that the first pass has finished. Only a live search is ever behind."""
        if not (look := self.look):
            self._announce(number, settled, builder)
        elif settled and self.listener.is_live:
            now_s, config = settled[-1].end, look.config
            lately_s = [t for t in self._looked_s[number] if t > now_s - config.live_budget_s]
            limit = config.candidates - len(lately_s) if is_behind else look.limit
            ranking = self._ranking(number, settled, builder, limit)
            look.examine([ranking], size_px, lambda *_: None)
            self._looked_s[number] = lately_s + [now_s] * len(ranking.examined)
            self._judge(number, ranking, builder, trusts_first_pass=is_behind)

    def finish(
        self, builders: Sequence[TubeBuilder], size_px: tuple[int, int]
    ) -> list[QueryResult]:
        if not (look := self.look):
            for number, builder in enumerate(builders):
                self._sort(number, builder.tubes(), lambda tube: tube.score >= self.threshold)
        elif self.listener.is_live:
            for number, builder in enumerate(builders):  # the misses that `add` was never given
                weak = [tube for tube in builder.tubes() if tube.score < self.keep_from]
                tubes = [replace(tube, score=look.unverified(tube.score)) for tube in weak]
                self._sort(number, tubes, lambda tube: False)
        else:
            rankings = [self._ranking(n, b.tubes(), b, look.limit) for n, b in enumerate(builders)]
            look.examine(rankings, size_px, self.listener.on_checking)
            for number, (ranking, builder) in enumerate(zip(rankings, builders, strict=True)):
                self._judge(number, ranking, builder)
        return list(map(self._answer, range(len(builders)), builders))

    def _ranking(
        self, number: int, tubes: list[Tube], builder: TubeBuilder, limit: float
    ) -> Ranking:
        query, ranked = self.queries[number], sorted(tubes, key=_best_first)
        return Ranking([Candidate(query, t, builder.looks[t.subject]) for t in ranked], limit)

    def _judge(
        self, number: int, ranking: Ranking, builder: TubeBuilder, trusts_first_pass: bool = False
    ) -> None:
        """Only what was verified is found, unless a live search has no time to verify."""
        assert self.look

        def is_hit(tube: Tube) -> bool:
            return tube.score >= self.threshold and (tube.verified or trusts_first_pass)

        tubes = self.look.scored(ranking)
        self._left[number] += self.look.count_left(ranking)
        self._unsure_of_travel[number] |= self.look.is_unsure_of_travel(ranking)
        self._sort(number, tubes, is_hit)
        self._announce(number, [*filter(is_hit, tubes)], builder)

    def _sort(self, number: int, tubes: list[Tube], is_hit: Callable[[Tube], bool]) -> None:
        """A miss scores under the threshold, so that no later filter by score makes it a hit."""
        ceiling = max(0.0, round(self.threshold - _UNDER_THRESHOLD, 4))
        misses = [
            tube if tube.score < self.threshold else replace(tube, score=ceiling)
            for tube in tubes
            if not is_hit(tube)
        ]
        self._hits[number] += filter(is_hit, tubes)
        self._misses[number] = sorted(self._misses[number] + misses, key=_best_first)[:MAX_POSSIBLE]

    def _announce(self, number: int, tubes: list[Tube], builder: TubeBuilder) -> None:
        for tube in sorted(tubes, key=lambda tube: tube.end):
            if tube.score >= self.threshold:
                self.listener.on_hit(self.queries[number].text, self._named(number, tube, builder))

    def _named(self, number: int, tube: Tube, builder: TubeBuilder) -> Tube:
        """With its subject's number. The parts of one stay have one key, and so one number."""
        numbers, key = self._numbers[number], tube.subject
        if key not in numbers:
            numbers[key] = self._subjects[number].number(tube, builder.looks[key])
        return replace(tube, subject=numbers[key])

    def _answer(self, number: int, builder: TubeBuilder) -> QueryResult:
        query, left = self.queries[number], self._left[number]
        hits = sorted(self._hits[number], key=_best_first)
        found = tuple(self._named(number, tube, builder) for tube in hits)
        misses = [self._named(number, tube, builder) for tube in self._misses[number]]
        return QueryResult(
            query.text,
            found,
            misses[0] if misses and not found else None,
            builder.timeline(),
            tuple(tube for tube in misses if tube.score >= self.possible_from),
            (*query.claims.warnings, *self._unchecked(number, found), *self._of_those_left(left)),
            left,
        )

    def _of_those_left(self, left: int) -> list[str]:
        if not (left and self.look):
            return []
        if self.listener.is_live:
            return [f"{left} of its candidates had no second look, as there was no time"]
        return [
            f"{left} of its candidates had no second look, and so are not found; at most "
            f"{self.look.config.max_candidates} get one in a video, unless --quality is best"
        ]

    def _unchecked(self, number: int, found: tuple[Tube, ...]) -> list[str]:
        """What only the second look can honour, wherever it did not."""
        claims, warnings = self.queries[number].claims, []
        is_unchecked = not self.look or not all(tube.verified for tube in found)
        which = "hits that are not verified" if self.look else "without the second look, hits"
        if claims.denied and is_unchecked:
            warnings.append(f'{which} may also show "{claims.denied}"')
        if claims.travel and is_unchecked:
            warnings.append(f"{which} may move otherwise than was asked")
        elif self._unsure_of_travel[number]:
            warnings.append("a subject's movement could not be told from the camera's")
        return warnings


def _best_first(tube: Tube) -> tuple[float, float]:
    return -tube.score, tube.start
