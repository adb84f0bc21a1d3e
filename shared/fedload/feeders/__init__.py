"""A feeder's load: what each home adds to it, what the server keeps of it, and its forecast."""
