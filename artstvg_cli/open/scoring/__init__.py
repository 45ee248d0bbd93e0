"""Tracks and a query to named features, a training-free prior, and the learnt correction."""
