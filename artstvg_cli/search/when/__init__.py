"""When: where along a stay each of a query's steps happens."""
