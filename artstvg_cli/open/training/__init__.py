"""Training the decoders on frozen features."""
