"""The `docker` back end: a Compose project with a container for each client."""
