"""What the server decides. It knows no transport and no database. `engine.py` is the place to start."""
