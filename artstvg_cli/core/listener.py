"""How a search reports its progress to whoever started it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from artstvg_cli.core.results import Tube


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


NO_LISTENER = Listener()
