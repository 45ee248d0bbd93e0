"""The `paper` preset: the encoder of paper §3.1, in front of the shared cascade."""
