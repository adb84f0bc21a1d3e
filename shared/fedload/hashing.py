"""Content hashes, and the random streams that derive from them."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path

import numpy as np


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def code_version(*packages: str) -> str:
    """Hash the source of packages, so that a stale image or cache entry is noticed."""
    digest = hashlib.sha256()
    for package in packages:
        folder = Path(str(files(package)))
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.toml"), *folder.rglob("*.html")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def random_stream(seed: int, purpose: str, round: int = 0, client: str = "") -> np.random.Generator:
    """The only source of randomness: a draw depends on its arguments, never on what ran before."""
    key = json.dumps([seed, purpose, round, client])
    return np.random.default_rng(int(sha256(key.encode()), 16))
