"""Readers open a file as tables. Each is listed here by the suffixes that it takes."""

from collections.abc import Callable, Iterator

from fedload_lab.importing.readers.green_button import read_green_button
from fedload_lab.importing.readers.parquet import read_parquet
from fedload_lab.importing.readers.text import read_text
from fedload_lab.importing.readers.workbook import read_workbook
from fedload_lab.importing.table import File, Table

READERS: dict[tuple[str, ...], Callable[[File], Iterator[Table]]] = {
    (".csv", ".tsv", ".txt"): read_text,
    (".parquet", ".pq"): read_parquet,
    (".xlsx", ".xlsm"): read_workbook,
    (".xml",): read_green_button,
}
