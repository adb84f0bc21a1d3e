"""Who may call the server. It keeps a hash of each token, and the holder keeps the token."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from fedload.basics import Role
from fedload.hashing import sha256
from fedload.wire import TOKEN_FILE
from fedload_server.database import Database


class Identity(NamedTuple):
    role: Role | Literal["operator"]
    name: str


OPERATOR = Identity("operator", "")


def enroll(database: Database, folders: Mapping[Identity, Path]) -> None:
    """Admit exactly these identities. Each keeps the token in its folder, or is given one."""
    rows = [(sha256(_token_in(folder).encode()), *identity) for identity, folder in folders.items()]
    with database.transaction() as sql:
        sql.execute("DELETE FROM tokens")
        sql.executemany("INSERT INTO tokens VALUES (?, ?, ?)", rows)


def identify(database: Database, token: str) -> Identity | None:
    rows = database.query("SELECT role, name FROM tokens WHERE hash = ?", sha256(token.encode()))
    return Identity(*rows[0]) if rows else None


def enrolled_roles(database: Database) -> dict[str, Role]:
    return dict(database.query("SELECT name, role FROM tokens WHERE role != 'operator' ORDER BY name"))


def _token_in(folder: Path) -> str:
    path = folder / TOKEN_FILE
    folder.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    if not path.stat().st_size:
        path.write_text(secrets.token_urlsafe(24))
    return path.read_text().strip()
