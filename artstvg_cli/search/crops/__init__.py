"""Going back to a video's frames for crops of its tubes, which "when" and "whether" both do."""
