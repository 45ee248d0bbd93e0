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
    behind: float  # that, less the leader's: see `JudgeConfig.in_turn`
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

    def logit(self, findings: Findings) -> float:
        weighed = (getattr(self, name) * value for name, value in findings._asdict().items())
        return float(self.bias + sum(weighed))

    def chance(self, findings: Findings) -> float:
        return round(float(sigmoid(np.array(self.logit(findings)))), 4)

    def is_found(self, parts: Iterable[Examined]) -> bool:
        return any(self.chance(part.findings) >= self.threshold for part in parts)

    def in_turn(self, candidates: Iterable[list[Examined]]) -> list[list[Examined]]:
        """A query's candidates, in the first pass's order, each with how far it is `behind`.

        The first to be found is the leader, and those after it lose by their distance from it:
        the verifier is poor at telling look-alikes apart. One that is not found costs no other
        anything, so it cannot hide a right one.
        """
        leader, judged = None, []
        for parts in candidates:
            first = parts[0].findings.first_pass if parts else 0.0
            behind = 0.0 if leader is None else first - leader
            judged.append([p._replace(findings=p.findings._replace(behind=behind)) for p in parts])
            if leader is None and self.is_found(judged[-1]):
                leader = first
        return judged
