"""Who may call the server. It keeps a hash of each token, and the holder keeps the token."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from fedload.basics import Role
from fedload.errors import FedloadError
from fedload.hashing import sha256
from fedload_server.database import Database

MAX_CLIENTS = 2000


class Identity(NamedTuple):
    role: Role | Literal["operator", "viewer", "stranger"]
    name: str


OPERATOR = Identity("operator", "")
VIEWER = Identity("viewer", "/viewer")  # of the live page. No client's id has a slash
STRANGER = Identity("stranger", "")


def new_token() -> str:
    return secrets.token_urlsafe(16)  # 128 bits, and every request carries them


def token_in(file: Path) -> str:
    """The one that is there, or a new one that only the file's owner can read."""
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
    """In place of any token that the name had."""
    with database.transaction(durable=True) as sql:
        sql.execute("DELETE FROM tokens WHERE name = ?", (identity.name,))
        if identity not in (OPERATOR, VIEWER) and len(enrolled_roles(database)) >= MAX_CLIENTS:
            raise FedloadError(f"A server takes at most {MAX_CLIENTS:,} clients.")
        sql.execute("INSERT INTO tokens VALUES (?, ?, ?)", (sha256(token.encode()), *identity))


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
