"""Training the `paper` preset end to end (paper §3.5 and §4)."""
