"""Per-frame probabilities to ranked tubes, in time linear in the video's length. NumPy only."""
