"""The default model's search. `pipeline.py` shows the whole way from a video to its answers."""
