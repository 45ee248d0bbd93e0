"""What both presets run on: devices, batches, downloads, files of tensors, the cache, processes."""
