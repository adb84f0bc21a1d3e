"""Back ends. Each carries the same messages between the same server logic and the same client function."""
