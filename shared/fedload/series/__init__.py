"""One client's readings: on disk, split in time, and cut into windows."""
