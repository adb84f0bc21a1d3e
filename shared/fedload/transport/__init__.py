"""HTTP between the server and its clients and operator: connections, TLS and byte counts."""

MAX_WAIT_SECONDS = 3600  # for a task. Meanwhile TCP's keep-alive notices a peer that has gone
TOKEN_FILE = "token"
COMPOSE_SERVER = "http://server:8000"
