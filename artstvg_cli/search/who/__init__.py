"""Who: how well each track fits a query, frame by frame."""
