"""What both models run on: devices, batches, files of tensors, the cache, many processes."""
