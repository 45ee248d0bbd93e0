"""ART-STVG's memory, decoders, heads and step. It knows no video, backbone or query text."""
