"""Frames to described tracks, with no query. This is what the cache holds."""
