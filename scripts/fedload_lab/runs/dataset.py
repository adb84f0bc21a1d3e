"""A data set: a folder with a folder for each client."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import BUNDLED_DATA
from fedload.files import draft_folder
from fedload.series.readings import READINGS_FILE, copy_readings, data_hash
from fedload_lab.importing.staging import complete_changes

_PACKAGE = Path(__file__).resolve().parents[1]
# The repository's root. It is None in an installed wheel, which has the homes inside it and no Dockerfiles.
CHECKOUT = None if (_PACKAGE / "fontana").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class DataSet:
    name: str  # the path, as `data.path` records it
    folders: dict[str, Path]  # each client's folder, sorted by id

    @classmethod
    def open(cls, path: str, clients: Literal["all"] | tuple[str, ...] = "all") -> "DataSet":
        if path == BUNDLED_DATA:
            root = (CHECKOUT / "data" if CHECKOUT else _PACKAGE) / "fontana"
        else:
            root = Path(path).resolve()
            path = str(root)
        if not root.is_dir():
            raise FedloadError(f"{root} is not a folder. `fedload import` makes a data set from files.")
        complete_changes(root)
        folders = {
            folder.name: folder
            for folder in sorted(root.iterdir())
            if folder.is_dir() and not folder.name.startswith(".")
        }
        lacking = [name for name, folder in folders.items() if not (folder / READINGS_FILE).is_file()]
        if lacking or not folders:
            raise FedloadError(
                f"{root} is not a data set: it needs a folder for each client, with {READINGS_FILE} in it"
                + (f", and {lacking[0]} has none" if lacking else "")
                + ". `fedload import` makes one."
            )
        if clients != "all":
            if not clients or not set(clients) <= set(folders):
                raise FedloadError(
                    f"data.clients must be some of the data set's: {name_some(list(folders))}."
                )
            folders = {name: folder for name, folder in folders.items() if name in clients}
        return cls(path, folders)

    def copied_to(self, root: Path) -> "DataSet":
        """A copy that later changes do not reach. It keeps this data set's name."""
        root.parent.mkdir(parents=True, exist_ok=True)
        with draft_folder(root.parent) as scratch:
            for client, folder in self.folders.items():
                copy_readings(folder, scratch / "copy" / client)
            (scratch / "copy").rename(root)
        return DataSet(self.name, {client: root / client for client in self.folders})

    def require_apart(self, output: Path) -> None:
        if self.folders and output.resolve().is_relative_to(next(iter(self.folders.values())).parent):
            raise FedloadError(f"{output} is inside the data set. Choose another output folder.")

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {client: data_hash(folder) for client, folder in self.folders.items()}
