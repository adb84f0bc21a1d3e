"""A data set: a folder with a folder for each client."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from fedload.errors import FedloadError, name_some
from fedload.experiment.schema import BUNDLED_DATA
from fedload.files import draft_folder
from fedload.series.readings import READINGS_FILE, copy_readings, data_hash
from fedload_lab.importing.staging import complete_changes
from fedload_lab.runs.data_source import DataSource
from fedload_lab.runs.generation import generated_names

_PACKAGE = Path(__file__).resolve().parents[1]
# The repository's root. It is None in an installed wheel, which has the homes inside it and no Dockerfiles.
CHECKOUT = None if (_PACKAGE / "fontana").is_dir() else _PACKAGE.parents[1]


@dataclass(frozen=True)
class DataSet:
    name: str  # the path, as `data.path` records it
    folders: dict[str, Path]  # each real home's folder, sorted by id
    generated: int = 0  # If this is not 0, the clients are so many variations of those homes.

    @classmethod
    def open(
        cls, path: str, clients: Literal["all"] | tuple[str, ...] = "all", generated: int = 0
    ) -> "DataSet":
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
        return cls(path, folders, generated)

    def copied_to(self, root: Path) -> "DataSet":
        """A copy that later changes do not reach. It keeps this data set's name."""
        root.parent.mkdir(parents=True, exist_ok=True)
        with draft_folder(root.parent) as scratch:
            for client, folder in self.folders.items():
                copy_readings(folder, scratch / "copy" / client)
            (scratch / "copy").rename(root)
        return replace(self, folders={client: root / client for client in self.folders})

    def require_apart(self, output: Path) -> None:
        if self.folders and output.resolve().is_relative_to(next(iter(self.folders.values())).parent):
            raise FedloadError(f"{output} is inside the data set. Choose another output folder.")

    def source(self, client: str) -> DataSource:
        return DataSource(
            self.folders[self.homes[client]], self.hashes[client], client * bool(self.generated)
        )

    @cached_property
    def homes(self) -> dict[str, str]:
        """Each client's home, in client order. A client that is not generated is its own home."""
        return (
            generated_names(self.folders, self.generated)
            if self.generated
            else {id: id for id in self.folders}
        )

    @cached_property
    def hashes(self) -> dict[str, str]:
        """The hash of the files of each client's home."""
        by_home = {home: data_hash(folder) for home, folder in self.folders.items()}
        return {client: by_home[home] for client, home in self.homes.items()}
