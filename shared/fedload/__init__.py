"""The fedload library: what a client does, what the server decides, and what passes between."""

__version__ = "0.2.0"
