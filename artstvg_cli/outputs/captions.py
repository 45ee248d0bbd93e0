"""What every output says of a hit that no verifier has confirmed."""

from artstvg_cli.results import Tube

NOT_VERIFIED = "not verified"


def caveat(tube: Tube) -> str:
    """To follow a hit's name."""
    return "" if tube.verified else f" ({NOT_VERIFIED})"


def score_text(tube: Tube) -> str:
    return f"{tube.score:.2f}" if tube.verified else f"{tube.score:.2f}, {NOT_VERIFIED}"
