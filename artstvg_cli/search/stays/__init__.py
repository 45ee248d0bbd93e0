"""Stays: from per-frame scores to tubes, in time linear in the video. It needs no torch."""
