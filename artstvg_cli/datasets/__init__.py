"""Labelled video."""
