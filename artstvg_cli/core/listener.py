"""How a search reports its progress to whoever started it."""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from artstvg_cli.core.results import Tube

OnCandidate = Callable[[Hashable, Sequence[Tube]], None]


@dataclass(frozen=True)
class Listener:
    # Called with the time in the video that the search has reached.
    on_progress: Callable[[float], None] = lambda time_s: None
    # Called with each hit, as soon as it is final.
    on_hit: Callable[[str, Tube], None] = lambda query, tube: None
    # Called during verification with what is counted. Each new count starts from 0.
    on_verifying: Callable[[str, int, int], None] = lambda unit, done, total: None
    # Called with what of a query cannot be honoured. The same warning may come twice.
    on_warning: Callable[[str, str], None] = lambda query, warning: None
    on_note: Callable[[str], None] = logging.getLogger("artstvg").info
    # Called with a key for each candidate: first with its unverified tube, and once it has been
    # verified, with the hits that it gave, if any. Verification then goes one by one.
    on_candidate: OnCandidate | None = None


NO_LISTENER = Listener()
