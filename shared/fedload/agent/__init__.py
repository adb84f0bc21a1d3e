"""The client program: it connects to the server, and does its tasks until it is stopped."""
