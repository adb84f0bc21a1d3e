"""The edge (MEC) server: a REST API over the run's state machine and a SQLite store."""
