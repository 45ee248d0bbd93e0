"""A page for reviewing results, which opens from disk and needs no network."""
