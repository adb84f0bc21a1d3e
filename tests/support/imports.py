"""Importing made-up files, and reading the result without fedload's own reader."""

import json
from itertools import count

import pandas as pd

from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.writing import import_files

_NUMBERS = count()


class Imported:
    def __init__(self, folder, findings):
        self.folder, self.findings = folder, findings
        self.clients = sorted(path.name for path in folder.iterdir())

    def table(self, client=None):
        return pd.read_csv(self.folder / self._one(client) / "readings.csv", index_col="time")

    def power(self, client=None):
        """None where it is missing."""
        return [None if pd.isna(value) else value for value in self.table(client).power]

    def start(self, client=None):
        return self.table(client).index[0]

    def meter(self, client=None):
        return json.loads((self.folder / self._one(client) / "meter.json").read_text())

    def dropped(self, client=None):
        return self.findings.clients[self._one(client)].dropped

    def files(self):
        return {path.relative_to(self.folder): path.read_text() for path in self.folder.glob("*/*")}

    def _one(self, client):
        [client] = [client] if client else self.clients
        return client


def import_paths(scratch, *paths, **options):
    out = scratch / f"imported-{next(_NUMBERS)}"
    return Imported(out, import_files(paths, out, ImportOptions(**options)))


def import_text(scratch, content, name="home.csv", **options):
    path = scratch / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return import_paths(scratch, path, **options)


def series_text(values, header="time,kWh", start="2024-01-01", step="1h", suffix="Z"):
    stamps = pd.date_range(start, periods=len(values), freq=step)
    return (
        "\n".join(
            [header, *(f"{stamp}{suffix},{value}" for stamp, value in zip(stamps, values, strict=True))]
        )
        + "\n"
    )
