"""A verdict on a subject also stands for its other appearances, where it looks the same."""

from collections import defaultdict, deque
from dataclasses import dataclass

from artstvg_cli.open.look.eyes import Question
from artstvg_cli.open.query.embedding import Query
from artstvg_cli.open.spans.subjects import Sighting, SubjectsConfig
from artstvg_cli.results import Tube
from artstvg_cli.runtime.notes import Values


@dataclass(eq=False)
class Inquiry:
    """What the verifier is asked about one candidate, and once it has answered, its logits."""

    tube: Tube
    sighting: Sighting
    embedding: Values  # [D] the crop model's, of the view that it is shown
    questions: list[Question]  # on the sentence, and then on what it denies
    logits: list[float] | None = None


class Inquiries:
    """The latest of each query's, in one video."""

    def __init__(self, subjects: SubjectsConfig, min_cosine: float) -> None:
        self.subjects, self.min_cosine = subjects, min_cosine
        self._made: dict[int, deque[Inquiry]] = defaultdict(lambda: deque(maxlen=subjects.subjects))

    def standing_for(self, query: Query, new: Inquiry) -> Inquiry:
        """An earlier one of the same subject, or else the new one itself."""
        made = self._made[id(query)]
        if earlier := next((one for one in made if self._is_same(one, new)), None):
            return earlier
        made.append(new)
        return new

    def _is_same(self, a: Inquiry, b: Inquiry) -> bool:
        """Being one subject is not enough: a man who stood is not thereby a man who fell."""
        shared_s = min(a.tube.end, b.tube.end) - max(a.tube.start, b.tube.start)
        return bool(
            shared_s <= 0
            and a.embedding @ b.embedding >= self.min_cosine
            and a.sighting.distance(b.sighting, self.subjects.weights) <= self.subjects.max_distance
        )
