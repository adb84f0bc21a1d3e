"""The tasks, results and plan that pass between the server and a client, as plain data."""
