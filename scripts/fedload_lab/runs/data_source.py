"""Where a worker process finds one client's readings. It keeps those that it has read."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cachetools import LRUCache

from fedload.client.identity import MAX_CACHED_CLIENTS, ClientData
from fedload_lab.runs.generation import generate

# The key is the files' hash, so a sweep's runs share an entry although each has its own copy of the files.
_HOMES: LRUCache[str, ClientData] = LRUCache(MAX_CACHED_CLIENTS)


@dataclass(frozen=True)
class DataSource:
    folder: Path
    hash: str
    generated: str = ""  # the client's name, if it is generated from the home in the folder

    def load(self) -> ClientData:
        if not (home := _HOMES.get(self.hash)):
            home = self.read_home()
            _HOMES[home.data_hash] = home
        return _generated(home, self.generated) if self.generated else home

    def read_home(self) -> ClientData:
        return ClientData.read(self.folder)


@lru_cache(maxsize=MAX_CACHED_CLIENTS)
def _generated(home: ClientData, name: str) -> ClientData:
    """It keeps the home's hash, so the check for a held-out home that trained sees through generation."""
    return home._replace(readings=generate(home.readings, name))
