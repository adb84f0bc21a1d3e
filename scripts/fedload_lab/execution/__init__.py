"""Taking a run from its start to its result files, on any back end."""
