"""What a client does with a task. Nothing here knows how the task arrived."""
