"""The "whether" stage, in its three forms: without a verifier, at the video's end, and live."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Protocol, TypeVar

from artstvg_cli.search.candidate import Candidate, best_first, without_weak
from artstvg_cli.search.faults import Faults
from artstvg_cli.search.whether.ranking import FIRST_ROUND, Ranking
from artstvg_cli.search.whether.verification import Verification

T = TypeVar("T")
# While a live search is behind its camera, it verifies `FIRST_ROUND` candidates in this much video.
_LIVE_BUDGET_S = 60.0


class Decider(Protocol):
    def add(self, candidates: Sequence[Candidate], is_last: bool) -> Iterator[list[Candidate]]:
        """Yield the candidates whose scores are now final. They may have come earlier.

        Any list before the last is only a preview, of the events in a stay that was just verified.
        """


@dataclass(frozen=True)
class NoVerification:
    """The first pass's scores are final."""

    threshold: float

    def add(self, candidates: Sequence[Candidate], is_last: bool) -> Iterator[list[Candidate]]:
        scored = map(Candidate.unverified, candidates)
        yield [
            replace(
                one,
                is_hit=one.tube.is_hit(self.threshold),
                is_subject=one.stay.score >= self.threshold,
            )
            for one in scored
        ]


@dataclass
class FinalVerification:
    """Waits for the video's end, when it is known which candidates are best, and verifies those."""

    verification: Verification
    rank: Callable[[list[Candidate]], Ranking]
    keep_from: float
    faults: Faults
    gives_previews: bool = False
    _waiting: dict[int, list[Candidate]] = field(default_factory=lambda: defaultdict(list))

    def add(self, candidates: Sequence[Candidate], is_last: bool) -> Iterator[list[Candidate]]:
        for one in candidates:
            self._waiting[one.alternative].append(one)
            with self.faults.of(one.query.text):
                self.verification.hold_frames(one)
        groups = self._waiting.values() if is_last else ()
        rankings = [self.rank(without_weak(group, self.keep_from)) for group in groups]
        yield from self._verify(rankings)
        yield [*chain.from_iterable(map(self._decide, rankings))]

    def _verify(self, rankings: Sequence[Ranking]) -> Iterator[list[Candidate]]:
        """It takes only two rounds, since each may decode the video again."""
        for round_limit in FIRST_ROUND, math.inf:
            chosen = [
                (ranking, rank)
                for ranking in rankings
                for rank in ranking.due()
                if rank not in ranking.verified and rank < min(round_limit, ranking.limit)
            ]
            for batch in _in_growing_batches(chosen) if self.gives_previews else [chosen]:
                asked = [ranking.candidates[rank] for ranking, rank in batch]
                verify, is_first = self.verification.verify, round_limit == FIRST_ROUND
                if batch:
                    is_worth_asking = partial(batch[0][0].is_worth_asking, is_among_best=is_first)
                    verify = partial(verify, is_worth_asking=is_worth_asking)
                measured = self.faults.run_batch(verify, asked, _text_of, None)
                for (ranking, rank), one in zip(batch, measured, strict=True):
                    ranking.verified[rank] = one
                    if self.gives_previews and one:
                        yield ranking.preview(one.candidate.key)

    def _decide(self, ranking: Ranking, trusts_first_pass: bool = False) -> list[Candidate]:
        text = _text_of(ranking.candidates[0])
        return self.faults.run(text, lambda: ranking.decide(trusts_first_pass), list[Candidate]())


@dataclass
class LiveVerification(FinalVerification):
    """Verifies each candidate as soon as it comes.

    While the search is behind its camera, only a few are verified, and the first pass is trusted
    for the others.
    """

    _verified_at_s: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, candidates: Sequence[Candidate], is_last: bool) -> Iterator[list[Candidate]]:
        decided, is_behind = [], self.verification.recording.files[0].is_behind
        for number in dict.fromkeys(one.alternative for one in candidates):
            ranking = self.rank(best_first(x for x in candidates if x.alternative == number))
            now_s = max(one.tube.end for one in ranking.candidates)
            recent_s = [t for t in self._verified_at_s[number] if t > now_s - _LIVE_BUDGET_S]
            limit = FIRST_ROUND - len(recent_s) if is_behind else ranking.limit
            # With no end at which the best is known, nothing weak gets a first round.
            kept = sum(one.tube.score >= self.keep_from for one in ranking.candidates)
            ranking.limit = min(limit, kept)
            _ = [*self._verify([ranking])]
            self._verified_at_s[number] = recent_s + [now_s] * len(ranking.verified)
            its = self._decide(ranking, trusts_first_pass=is_behind)
            decided += [*its[:kept], *(replace(one, is_unexamined=False) for one in its[kept:])]
        yield decided


def _in_growing_batches(items: list[T]) -> Iterator[list[T]]:
    """The best candidates go alone, to be shown at once. Later ones share the work of decoding."""
    done = 0
    while batch := items[done : done + max(1, done // 2)]:
        yield batch
        done += len(batch)


def _text_of(one: Candidate) -> str:
    return one.query.text
