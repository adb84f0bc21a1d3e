"""What the server decides. Nothing here does I/O."""
