"""The `open` encoder: frozen public models, run without the query, and then compared with it."""
