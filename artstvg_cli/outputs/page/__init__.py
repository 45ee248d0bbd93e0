"""The page on which hits are watched and decided. `artstvg serve` and a report both show it."""
