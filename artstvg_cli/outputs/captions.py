"""What every output says of a hit that no verifier has confirmed."""

from artstvg_cli.core.results import Tube

NOT_VERIFIED = "not verified"


def caveat(tube: Tube) -> str:
    """Return the words that follow the name of a hit that is not verified."""
    return "" if tube.verified else f" ({NOT_VERIFIED})"


def weakest_part(tube: Tube) -> str:
    """Return the words that say which part of the query held a tube back."""
    if len(tube.evidence) < 2:
        return ""
    return f'; weakest: "{min(tube.evidence, key=lambda part: part.score).text}"'


def score_text(tube: Tube) -> str:
    return f"{tube.score:.2f}" if tube.verified else f"{tube.score:.2f}, {NOT_VERIFIED}"
