"""What every output says of a hit, besides its query."""

from artstvg_cli.core.results import Count, Longest, Tube
from artstvg_cli.core.text import clock

NOT_VERIFIED = "not verified"
_WEAK = 0.5  # beside a step that was not seen, only a part that scores less is named


def caveat(tube: Tube) -> str:
    """Return the words that follow the name of a hit that is not verified."""
    return "" if tube.verified else f" ({NOT_VERIFIED})"


def weakest_part(tube: Tube) -> str:
    """Return the words that say which parts of the query held a tube back."""
    seen = [part for part in tube.evidence if part.text not in tube.missing]
    weakest = min(seen, key=lambda part: part.score, default=None)
    is_to_blame = weakest and (weakest.score < _WEAK if tube.missing else len(seen) > 1)
    words = f'; weakest: "{weakest.text}"' if weakest and is_to_blame else ""
    return "".join(f'; not seen: "{step}"' for step in tube.missing) + words


def step_text(tube: Tube, time_s: float) -> str:
    """Such as "2/3 sits down"; empty between steps."""
    for number, step in enumerate(tube.steps, 1):
        if step.start - 1e-3 <= time_s < step.end:
            return f"{number}/{len(tube.steps)} {step.text}"
    return ""


def steps_text(tube: Tube) -> str:
    """Such as "sits down at 0:03.1, drinks at 0:07.5". One step with its own time needs none."""
    if whole := next((step for step in tube.steps if step.is_whole_stay), None):
        return f'this is the whole stay; "{whole.text}" may be only a part of it'
    timed = [f"{step.text} at {clock(step.start)}" for step in tube.steps]
    return ", ".join(timed) if len(timed) > 1 else ""


def answer_text(answer: Count | Longest) -> str:
    """Such as "answer: 25 (car: 24, truck: 1), and 2 more possible"."""
    if isinstance(answer, Longest):
        return f"answer: subject {answer.subject}, for {answer.seconds:.1f} s"
    kinds = ", ".join(f"{kind}: {count}" for kind, count in answer.kinds.items())
    more = f", and {answer.possible} more possible" if answer.possible else ""
    return f"answer: {answer.count}" + (f" ({kinds})" if kinds else "") + more


def score_text(tube: Tube) -> str:
    return f"{tube.score:.2f}" if tube.verified else f"{tube.score:.2f}, {NOT_VERIFIED}"
