"""`artstvg serve`: a local page and JSON API over some footage. Start with `workbench.py`."""
