"""What a client of a masked run finds out and does not send. It stays with the client's forecasts."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError

from fedload.basics import Document
from fedload.client.identity import kept_files
from fedload.errors import DamagedFileError
from fedload.files import write_atomically
from fedload.protocol.results import Finished, Surveyed

OWN_RESULTS_FILE = "results.json"


class OwnResults(Document):
    survey: Surveyed
    finished: Finished

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / OWN_RESULTS_FILE).read_bytes())
        except (FileNotFoundError, ValidationError):
            raise DamagedFileError(folder / OWN_RESULTS_FILE) from None

    @classmethod
    def of_run(cls, storage: Path, run: str) -> Self:
        return cls.read(kept_files(storage, run))

    def write(self, storage: Path, run: str) -> None:
        write_atomically(kept_files(storage, run) / OWN_RESULTS_FILE, self.encode(), durable=True)
