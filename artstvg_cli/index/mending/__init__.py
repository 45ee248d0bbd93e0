"""From tracks to visits. `mender.py` shows the steps; each depends on no query."""
