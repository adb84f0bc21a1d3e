"""An experiment: every setting of a run."""
