"""What the Python API needs beyond the commands: DataFrames and objects in, and HTML out."""
