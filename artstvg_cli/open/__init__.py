"""The default model. `search.py` tells the whole way from a frame to an answer."""
