"""HTTP between the server and its clients and operator: connections, TLS and byte counts."""

# A client waits at most this long for a task. Meanwhile TCP's keep-alive notices a peer that has gone.
MAX_WAIT_SECONDS = 3600
TOKEN_FILE = "token"
COMPOSE_SERVER = "http://server:8000"
