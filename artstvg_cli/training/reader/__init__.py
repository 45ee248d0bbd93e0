"""Training the reader of queries, on sentences that a grammar generates."""
