"""What is made from results: the MP4, exports and the report. None of it needs a model."""
