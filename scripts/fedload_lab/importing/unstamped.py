"""Rows with no stamp. Remarks, totals and repeated headers are skipped, and any other row is refused."""

import re

import pandas as pd

from fedload.basics import Mask
from fedload_lab.importing.columns import Columns
from fedload_lab.importing.table import Table

MAX_TOTAL_ROWS = 5


class UnstampedRows:
    def __init__(self, table: Table, columns: Columns) -> None:
        self._table = table
        self._columns = columns
        self._has_passed_a_remark = False
        # These are the lines and stamps of possible totals. A total must be at the table's end.
        self._totals: list[tuple[int, str]] = []

    def check(self, chunk: pd.DataFrame, stamped: Mask) -> None:
        if not stamped.all():
            for line, row in chunk[~stamped].dropna(how="all").iterrows():
                self._check_row(int(str(line)), row.dropna().astype(str).str.strip())
        last_stamped = chunk.index[stamped].max() if stamped.any() else 0
        if self._totals and (self._totals[0][0] < last_stamped or len(self._totals) > MAX_TOTAL_ROWS):
            self._refuse(*self._totals[0])

    def notes(self) -> list[str]:
        return ["The last rows have numbers and no stamp, and were taken for totals."] * bool(self._totals)

    def _check_row(self, line: int, cells: pd.Series) -> None:
        cells, header, used = cells[cells != ""], self._table.header, self._columns.time.used
        if cells.empty or re.match(r"(?i)(grand )?total|sum|average|mean", cells.iloc[0]):
            return
        stamp = " ".join(cells.get(column, "") for column in used).strip()
        if stamp and stamp == " ".join(header[column] for column in used):
            is_the_same = all(
                cells.get(column) == name for column, name in enumerate(header) if name[:1].isalpha()
            )
            if not is_the_same or (self._has_passed_a_remark and self._columns.client is None):
                self._table.refuse("a second table starts here. Save each table as a file of its own.", line)
        elif not any(column in cells for column in self._columns.numeric):
            self._has_passed_a_remark = True
        elif re.search(r"\d", stamp):
            self._refuse(line, stamp)
        else:
            self._totals.append((line, stamp))

    def _refuse(self, line: int, stamp: str) -> None:
        self._table.refuse(
            f"{stamp[:60]!r} is not a date and time." if stamp else "a reading has no stamp.", line
        )
