"""Training the default model's decoders, on features from the frozen models."""
