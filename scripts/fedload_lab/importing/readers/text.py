"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice

import pandas as pd
from charset_normalizer import from_bytes

from fedload.errors import FedloadError
from fedload_lab.importing.readers.header import find_header
from fedload_lab.importing.readers.nem12 import nem12_table
from fedload_lab.importing.table import SAMPLE_ROWS, File, Table, rows_at_once

SAMPLE_BYTES = 1 << 19
MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 20_000
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_SEPARATORS = ";\t|,"  # The comma is tried last, since a cell may hold one.


def read_text(file: File) -> Iterator[Table]:
    table = text_table(file)
    if not table:
        raise FedloadError(
            f"{file.path}: found no header row above a column of dates or times. The file must be a "
            "table with commas, semicolons, tabs or bars between its cells."
        )
    yield table


def text_table(file: File) -> Table | None:
    with file.open() as stream:
        head = stream.read(SAMPLE_BYTES) + stream.readline(MAX_LINE_BYTES)
        is_whole = not stream.read(1)
    if not is_whole:
        head = head[: len(head) // 2 * 2]  # UTF-16 ends a line with two bytes
    if not head.strip():
        raise FedloadError(f"{file.path} is empty.")
    match = from_bytes(head, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False).best()
    if match is None:
        raise FedloadError(f"{file.path} is not text in UTF-8, UTF-16 or Windows-1252.")
    if nem12 := nem12_table(file, str(match), match.encoding):
        return nem12
    for separator in _SEPARATORS:
        lines = io.StringIO(str(match), newline=None)
        rows = list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS))
        if header := find_header(rows if is_whole else rows[:-1]):
            break
    else:
        return None
    names = [name.strip() for name in header.names]
    if len(names) > MAX_COLUMNS:
        raise FedloadError(f"{file.path} has {len(names)} columns; the limit is {MAX_COLUMNS}.")
    body = rows[header.last_row + 1 : None if is_whole else -1]
    sample = [(row + [""] * len(names))[: len(names)] for row in body if row != header.names]

    def chunks(text: Collection[int], decimal: str) -> Iterator[pd.DataFrame]:
        with io.TextIOWrapper(file.open(), match.encoding, "backslashreplace", newline=None) as stream:
            skipped = csv.reader(stream, delimiter=separator, skipinitialspace=True)
            list(islice(skipped, header.last_row + 1))
            yield from _parse(table, stream, skipped.line_num + 1, text, decimal)

    table = Table(file.path, names, sample, chunks, rows[: header.last_row], separator=separator)
    return table


def _parse(
    table: Table, stream: io.TextIOBase, first_line: int, text: Collection[int], decimal: str
) -> Iterator[pd.DataFrame]:
    width = len(table.header)
    too_long = "has more cells than the header. A decimal comma between commas needs quotes."
    try:
        for chunk in pd.read_csv(
            stream,
            sep=table.separator,
            header=None,
            names=range(width + 1),  # The spare column allows a separator at the end of each line.
            dtype=dict.fromkeys(text, str),
            decimal=decimal if decimal != table.separator else "\1",
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=rows_at_once(width),
        ):
            if not isinstance(chunk.index, pd.RangeIndex):  # pandas took the surplus for an index
                table.refuse(too_long, first_line)
            chunk.index += first_line
            if (line := chunk[width].first_valid_index()) is not None:
                table.refuse(too_long, line)
            yield chunk.iloc[:, :width]
    except pd.errors.ParserError as error:
        if surplus := re.search(r"fields in line (\d+)", str(error)):
            table.refuse(too_long, int(surplus[1]) + first_line - 1)
        raise


def table_of_rows(file: File, rows: Iterator[list[str]]) -> Table | None:
    """Reads rows of text as if they were a CSV file, so that other readers get the same parsing."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    content = text.getvalue().encode("utf-8-sig")
    return text_table(File(file.path, lambda: io.BytesIO(content)))
