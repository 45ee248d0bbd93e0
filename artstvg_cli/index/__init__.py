"""The index: frames to tracks and their embeddings. It takes no query, and so can be cached."""
