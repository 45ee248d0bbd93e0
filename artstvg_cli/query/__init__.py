"""Reading a query: its phrases, the claims that no crop can match, and their embeddings."""
