"""From what the second look saw of a candidate to the chance that it is right."""

from dataclasses import dataclass
from typing import NamedTuple

from artstvg_cli.results import Tube


class Findings(NamedTuple):
    """A new one is weighed once `JudgeConfig` has a field of its name."""

    first_pass: float  # the logit of its score
    behind: float  # that, less the best candidate's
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
