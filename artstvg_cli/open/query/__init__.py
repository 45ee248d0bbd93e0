"""A sentence to its parts, and their embeddings."""
