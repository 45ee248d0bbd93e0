"""Plain values and helpers that every other package uses. Nothing here imports torch."""
