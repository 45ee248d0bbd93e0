"""A verdict on a subject also stands for its other appearances, where it looks the same."""

from collections import defaultdict, deque
from dataclasses import dataclass

from artstvg_cli.query.embedding import Query
from artstvg_cli.runtime.array_cache import Vector
from artstvg_cli.search.crops.cache import Question
from artstvg_cli.search.subjects import MAX_SUBJECTS
from artstvg_cli.search.values import Candidate

_SAME_POSE_COSINE = 0.9  # two crops of one subject that are this similar share a verdict


@dataclass(eq=False)
class Verdict:
    """What the verifier is asked about one candidate, and once it has answered, its logits."""

    candidate: Candidate
    embedding: Vector  # [D] of the crop that the verifier is shown
    questions: list[Question]
    logits: dict[str, float] | None = None  # by claim


class SharedVerdicts:
    """Remembers each query's latest verdicts in one video."""

    def __init__(self, max_subject_distance: float) -> None:
        self.max_subject_distance = max_subject_distance
        self._by_query: dict[int, deque[Verdict]] = defaultdict(lambda: deque(maxlen=MAX_SUBJECTS))

    def find_or_add(self, query: Query, new: Verdict) -> Verdict:
        """Return an earlier verdict that can stand for the new one, or else the new one."""
        known = self._by_query[id(query)]
        if earlier := next((one for one in known if self._is_same(one, new)), None):
            return earlier
        known.append(new)
        return new

    def _is_same(self, a: Verdict, b: Verdict) -> bool:
        """The pose must match too: that a man stood says nothing of whether he fell."""
        one, other = a.candidate, b.candidate
        shared_s = min(one.tube.end, other.tube.end) - max(one.tube.start, other.tube.start)
        return bool(
            shared_s <= 0
            and a.embedding @ b.embedding >= _SAME_POSE_COSINE
            and one.descriptor.distance(other.descriptor) <= self.max_subject_distance
        )
