"""Column names and client ids, made comparable and safe."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from fedload.hashing import sha256


def column_key(header: str) -> str:
    """A key for a header that is the same however the header is cased, spaced or punctuated."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def folder_names(ids: Collection[str]) -> dict[str, str]:
    """An id that is unsafe as a folder, or that differs from another only in case, gains a hash."""
    spellings = Counter(id.casefold() for id in ids)
    return {id: id if _is_safe(id) and spellings[id.casefold()] == 1 else _made_safe(id) for id in ids}


def _is_safe(id: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9])?", id))


def _made_safe(id: str) -> str:
    letters = unicodedata.normalize("NFKD", id).encode("ascii", "ignore").decode()
    readable = re.sub(r"[^A-Za-z0-9]+", "-", letters).strip("-")[:48] or "client"
    return f"{readable}-{sha256(id.encode(errors='replace'))[:8]}"
