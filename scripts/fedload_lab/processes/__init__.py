"""Worker processes, which end when the command that started them does."""
