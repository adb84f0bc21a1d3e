"""`fedload audit`: what left each home in a run, and what a curious server could do with it."""
