"""The `sim` back end: the server and the clients in one command, with no HTTP."""
