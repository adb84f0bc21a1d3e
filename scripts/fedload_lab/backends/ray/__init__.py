"""The `ray` back end: a simulation whose clients work on a Ray cluster."""
