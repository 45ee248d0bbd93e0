"""Fits the numbers that turn what verification measured into a score."""
