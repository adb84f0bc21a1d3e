"""An experiment: every setting of a run."""

DEFAULT_PRESET = "household"
