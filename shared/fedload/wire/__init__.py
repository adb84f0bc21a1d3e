"""What passes between the server and a client, and how it is counted."""

LONGEST_WAIT_SECONDS = 3600  # for a task. Meanwhile TCP's keep-alive notices a peer that has gone
TOKEN_FILE = "token"
COMPOSE_SERVER = "http://server:8000"
