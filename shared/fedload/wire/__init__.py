"""What passes between the server and a client, and how it is counted."""

LONG_POLL_SECONDS = 60
TOKEN_FILE = "token"
