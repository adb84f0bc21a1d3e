"""Who may call the server. The server stores only a hash of each token."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from fedload.basics import Role
from fedload.errors import FedloadError
from fedload.hashing import sha256
from fedload_server.database import Database

MAX_CLIENTS = 10_000


class Identity(NamedTuple):
    role: Role | Literal["operator", "viewer", "stranger"]
    name: str


OPERATOR = Identity("operator", "")
# The viewer watches the live page. Its name cannot clash with a client's, since no client id has a slash.
VIEWER = Identity("viewer", "/viewer")
STRANGER = Identity("stranger", "")


def new_token() -> str:
    return secrets.token_urlsafe(16)  # The token has only 128 bits, since every request carries it.


def token_in(file: Path) -> str:
    """Reads the token in a file. If there is none, writes a new one that only the file's owner can read."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(mode=0o600)
    if not file.stat().st_size:
        file.write_text(new_token())
    return file.read_text().strip()


def enroll_only(database: Database, tokens: Mapping[Identity, str]) -> None:
    rows = [(sha256(token.encode()), *identity) for identity, token in tokens.items()]
    with database.transaction(durable=True) as sql:
        sql.execute("DELETE FROM tokens")
        sql.executemany("INSERT INTO tokens VALUES (?, ?, ?)", rows)


def enroll(database: Database, identity: Identity, token: str) -> None:
    """Stores the operator's or the viewer's token, in place of any earlier one."""
    with database.transaction(durable=True) as sql:
        sql.execute("DELETE FROM tokens WHERE name = ?", (identity.name,))
        sql.execute("INSERT INTO tokens VALUES (?, ?, ?)", (sha256(token.encode()), *identity))


def enroll_clients(database: Database, role: Role, files: Mapping[str, Path]) -> None:
    """Enrolls all of the clients or none, and writes each one's token to its file."""
    with database.transaction(durable=True) as sql:
        if known := sorted(files.keys() & (enrolled := enrolled_roles(database)).keys()):
            raise FedloadError(f"{known[0]} is enrolled. For a new token, `fedload revoke {known[0]}` first.")
        if len(enrolled) + len(files) > MAX_CLIENTS:
            raise FedloadError(f"A server takes at most {MAX_CLIENTS:,} clients.")
        rows = [(sha256(token_in(file).encode()), role, client) for client, file in files.items()]
        sql.executemany("INSERT INTO tokens VALUES (?, ?, ?)", rows)


def revoke(database: Database, client: str) -> None:
    with database.transaction(durable=True) as sql:
        if not sql.execute(
            "DELETE FROM tokens WHERE name = ? AND role IN ('train', 'test')", (client,)
        ).rowcount:
            raise FedloadError(f"No client {client!r} is enrolled.")


def identify(database: Database, token: str) -> Identity:
    rows = database.query("SELECT role, name FROM tokens WHERE hash = ?", sha256(token.encode()))
    return Identity(*rows[0]) if rows else STRANGER


def enrolled_roles(database: Database) -> dict[str, Role]:
    return dict(database.query("SELECT name, role FROM tokens WHERE role IN ('train', 'test') ORDER BY name"))
