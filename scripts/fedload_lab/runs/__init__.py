"""What a run starts from and what it leaves: the data set, the checked experiment and the run folder."""
