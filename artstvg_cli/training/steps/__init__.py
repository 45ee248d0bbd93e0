"""Training the decoder for steps, on states alone: no video is decoded for it twice."""
