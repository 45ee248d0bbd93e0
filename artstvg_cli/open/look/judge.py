"""From what the second look saw of a candidate to the chance that it is right."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from artstvg_cli.results import Tube
from artstvg_cli.sampled import sigmoid


class Findings(NamedTuple):
    """A new one is weighed once `JudgeConfig` has a field of its name."""

    first_pass: float  # the logit of its score
    behind: float  # that, less a better hit's: see `JudgeConfig.in_turn`
    likeness: float  # the crop model's cosine to the sentence, in its best views
    verdict: float  # the verifier's logit
    denied: float  # the chance that it shows what the query denies
    wrong_travel: float  # 0 to 1


class Examined(NamedTuple):
    tube: Tube  # still with the first pass's score
    findings: Findings
    is_travel_unknown: bool = False


@dataclass(frozen=True)
class JudgeConfig:
    # Fitted by benchmarks/calibrate.py.
    first_pass: float = 0.09
    behind: float = 1.59
    likeness: float = 12.77
    verdict: float = 0.7
    bias: float = -1.98
    threshold: float = 0.52
    possible_from: float = 0.16
    # Set, not fitted: a hit that shows the opposite of what was asked is no hit.
    denied: float = -5.0
    wrong_travel: float = -5.0
    # How far `behind` a hit at another time counts, at most: a thing can happen more than once.
    max_behind_apart: float = 0.5

    def logit(self, findings: Findings) -> float:
        weighed = (getattr(self, name) * value for name, value in findings._asdict().items())
        return float(self.bias + sum(weighed))

    def chance(self, findings: Findings) -> float:
        return round(float(sigmoid(np.array(self.logit(findings)))), 4)

    def is_found(self, parts: Iterable[Examined]) -> bool:
        return any(self.chance(part.findings) >= self.threshold for part in parts)

    def in_turn(self, candidates: Iterable[list[Examined]]) -> list[list[Examined]]:
        """A query's candidates, in the first pass's order, each with how far it is `behind`.

        The verifier is poor at telling look-alikes apart, so a candidate loses by its distance from
        a better one that was found. One that is not found costs no other anything, and so cannot
        hide a right one.
        """
        found, judged = list[Examined](), []
        for parts in candidates:
            judged.append([self._with_behind(part, found) for part in parts])
            found += [part for part in judged[-1] if self.is_found([part])]
        return judged

    def _with_behind(self, part: Examined, found: list[Examined]) -> Examined:
        behind = 0.0
        for rival in found:
            distance = part.findings.first_pass - rival.findings.first_pass
            if not _are_together(part.tube, rival.tube):
                distance = max(distance, -self.max_behind_apart)
            behind = min(behind, distance)
        return part._replace(findings=part.findings._replace(behind=behind))


def _are_together(a: Tube, b: Tube) -> bool:
    """In sight at once, for over half of the shorter one."""
    shared_s = min(a.end, b.end) - max(a.start, b.start)
    return 2 * shared_s > min(a.end - a.start, b.end - b.start)
