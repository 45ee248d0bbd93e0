"""From the first pass's tubes to each query's answer: found, possible, or not found."""

from collections.abc import Sequence
from dataclasses import replace

from artstvg_cli.grounder import Listener
from artstvg_cli.open.config import ModelConfig
from artstvg_cli.open.look.second_look import SecondLook
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.spans.builder import TubeBuilder
from artstvg_cli.open.spans.subjects import Subjects
from artstvg_cli.results import MAX_POSSIBLE, QueryResult, Tube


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
        self.first_threshold = self.threshold  # from which the first pass keeps every tube
        if look:
            lowest = look.config.live_min_score if listener.is_live else config.threshold
            self.first_threshold = min(self.threshold, lowest)
        self._told: list[list[Tube]] = [[] for _ in queries]  # when live: all that were judged
        self._looked_s: list[list[float]] = [[] for _ in queries]  # and when, lately
        self._subjects = [Subjects(config.spans.subjects) for _ in queries]
        self._numbers: list[dict[int | None, int]] = [{} for _ in queries]  # by the builder's key

    def add(
        self, number: int, settled: list[Tube], builder: TubeBuilder, size_px: tuple[int, int]
    ) -> None:
        """Told a query's tubes as soon as the first pass is done with them."""
        query, look = self.queries[number], self.look
        if look and not (self.listener.is_live and settled):
            return
        if look:
            now_s, config = settled[-1].end, look.config
            lately_s = [t for t in self._looked_s[number] if t > now_s - config.live_budget_s]
            ranked = sorted(settled, key=lambda tube: -tube.score)
            some = look.shortlist(ranked, config.candidates - len(lately_s))
            self._looked_s[number] = lately_s + [now_s] * len(some)
            (settled,) = look.rescore([(query, ranked, some)], size_px, lambda *_: None)
            told = sorted(self._told[number] + settled, key=lambda tube: (-tube.score, tube.start))
            self._told[number] = told[: sum(t.score >= self.threshold for t in told) + MAX_POSSIBLE]
        self._announce(number, settled, builder)

    def frames_wanted_s(self, builders: Sequence[TubeBuilder]) -> set[float]:
        """Those that the second look would need, were the footage to end here."""
        if not (look := self.look) or self.listener.is_live:
            return set()
        return {
            time_s
            for query, builder in zip(self.queries, builders, strict=True)
            for tube in look.shortlist(builder.tubes())
            for time_s in look.examiner.times_wanted(query, tube)
        }

    def finish(
        self, builders: Sequence[TubeBuilder], size_px: tuple[int, int]
    ) -> list[QueryResult]:
        ranked, look = [builder.tubes() for builder in builders], self.look
        if look and self.listener.is_live:
            ranked = [
                sorted(told + self._never_told(own, look), key=lambda t: (-t.score, t.start))
                for told, own in zip(self._told, ranked, strict=True)
            ]
        elif look:
            asked = [
                (query, tubes, look.afford(query.text, look.shortlist(tubes)))
                for query, tubes in zip(self.queries, ranked, strict=True)
            ]
            ranked = look.rescore(asked, size_px, self.listener.on_checking)
            for number, (tubes, builder) in enumerate(zip(ranked, builders, strict=True)):
                self._announce(number, tubes, builder)
        return list(map(self._answer, range(len(ranked)), ranked, builders))

    def _never_told(self, tubes: list[Tube], look: SecondLook) -> list[Tube]:
        """The first pass's misses. One that was not announced must not turn out to be a hit."""
        misses = (tube for tube in tubes if tube.score < self.first_threshold)
        return [replace(t, score=min(round(look.unverified(t.score), 4), t.score)) for t in misses]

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

    def _answer(self, number: int, ranked: list[Tube], builder: TubeBuilder) -> QueryResult:
        query, hits = self.queries[number], sum(tube.score >= self.threshold for tube in ranked)
        named = [self._named(number, tube, builder) for tube in ranked[: hits + MAX_POSSIBLE]]
        found, misses = tuple(named[:hits]), named[hits:]
        return QueryResult(
            query.text,
            found,
            misses[0] if misses and not found else None,
            builder.timeline(),
            tuple(tube for tube in misses if tube.score >= self.possible_from),
            (*query.claims.warnings, *self._unchecked(query, found)),
        )

    def _unchecked(self, query: Query, found: tuple[Tube, ...]) -> list[str]:
        """What only the second look can honour, wherever it did not."""
        claims, warnings = query.claims, []
        is_unchecked = not self.look or not all(tube.verified for tube in found)
        which = "hits that are not verified" if self.look else "without the second look, hits"
        if claims.denied and is_unchecked:
            warnings.append(f'{which} may also show "{claims.denied}"')
        if claims.travel and is_unchecked:
            warnings.append(f"{which} may move otherwise than was asked")
        elif self.look and query.text in self.look.unsure_of_travel:
            warnings.append("a subject's movement could not be told from the camera's")
        return warnings
