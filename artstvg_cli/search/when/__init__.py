"""When: from per-frame scores to tubes, in time linear in the video's length. It needs no torch."""
