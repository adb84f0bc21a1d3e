"""Excel workbooks. Every sheet with dates in it is a table."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook

from fedload.errors import FedloadError
from fedload_lab.importing.readers.text import table_of_rows
from fedload_lab.importing.table import File, Table

MAX_UNPACKED_BYTES = 500_000_000


def read_workbook(file: File) -> Iterator[Table]:
    with file.open() as stream:
        with ZipFile(stream) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise FedloadError(
                    f"{file.path} unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV."
                )
        stream.seek(0)
        try:
            workbook = CalamineWorkbook.from_filelike(stream)
            sheets = {name: _sheet_table(file, workbook, name) for name in workbook.sheet_names}
        except CalamineError as error:
            raise FedloadError(f"{file.path} cannot be read as a workbook: {error}") from None
    tables = {name: table for name, table in sheets.items() if table}
    if not tables:
        raise FedloadError(f"{file.path}: no sheet has a header row above a column of dates or times.")
    for name, table in tables.items():
        yield replace(table, part=name) if len(tables) > 1 else table


def _sheet_table(file: File, workbook: CalamineWorkbook, name: str) -> Table | None:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if not sheet.height:
        return None
    return table_of_rows(file, ([_as_text(cell) for cell in row] for row in sheet.iter_rows()))


def _as_text(cell: object) -> str:
    match cell:
        case float():
            return f"{cell:.15g}"
        # Excel stores a time as a fraction of a day, which can fall just short of its second.
        case datetime():
            return (cell + timedelta(seconds=0.5)).isoformat(" ", "seconds")
        case timedelta():  # A time such as 24:00 arrives as a duration.
            minutes = round(cell.total_seconds() / 60)
            return f"{minutes // 60}:{minutes % 60:02}"
    return str(cell)
