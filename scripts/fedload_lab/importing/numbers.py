"""Numbers as people write them: either decimal mark, thousands separators, and words for none."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fedload.basics import Floats
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.table import Table

MISSING_WORDS = {"", "-", "--", "–", "—", "?", "#n/a", "n/a", "na", "nan", "none", "null", "missing", "\\n"}  # noqa: RUF001
_SPACES = "[ '\u00a0\u202f\u2019]"  # These marks only ever separate thousands.
_NUMBER = re.compile(rf"[+\u2212-]?(\d|[.,]\d)([\d.,]|{_SPACES})*([eE][+-]?\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def looks_numeric(cells: Iterable[str]) -> bool:
    """Whether most cells are numbers. A stray word is then refused by its line, and hides no column."""
    verdicts = [bool(_NUMBER.fullmatch(cell)) for cell in cells if cell.lower() not in MISSING_WORDS]
    return 2 * sum(verdicts) > len(verdicts)


@dataclass(frozen=True)
class NumberReader:
    table: Table
    decimal: str
    thousands: str  # This is empty if no cell has shown which mark is the decimal one.
    missing: Collection[str]

    @classmethod
    def of(cls, table: Table, columns: Iterable[int], options: ImportOptions, whole: bool) -> "NumberReader":
        cells = (cell for column in columns for cell in table.cells(column) if _NUMBER.fullmatch(cell))
        decimal = options.decimal or _decimal_mark(table, cells, whole)
        missing = MISSING_WORDS | {word.strip().lower() for word in options.missing}
        if not decimal:
            return cls(table, "," if table.separator == ";" else ".", "", missing)
        return cls(table, decimal, _other(decimal), missing)

    def read(self, cells: pd.Series) -> Floats:
        if cells.dtype.kind in "fiu":
            values = cells.to_numpy(np.float64)
        else:
            values = self._parse(cells.astype(str).fillna("").str.strip())
        if (is_infinite := np.isinf(values) | (np.abs(values) > 1e15)).any():
            self.table.refuse(f"{values[is_infinite][0]} cannot be a reading.", cells.index[is_infinite][0])
        return values

    def _parse(self, text: pd.Series) -> Floats:
        separators = _SPACES[:-1] + self.thousands + "]"
        whole = rf"(\d*|[1-9]\d{{0,2}}({separators}\d{{3}})+)"
        present = ~text.str.lower().isin(self.missing)
        text = text[present].str.replace("\u2212", "-")
        valid = text.str.fullmatch(rf"[+-]?{whole}([{self.decimal}]\d*)?([eE][+-]?\d+)?")
        if not (valid := valid & text.str.contains(rf"^[+-]?[{self.decimal}]?\d")).all():
            cell = text[~valid].iloc[0]
            advice = (
                f"The file seems to use {self.decimal!r} for decimals; if it does not, set --decimal."
                if _NUMBER.fullmatch(cell)
                else f"If it stands for no reading, add --missing {cell[:40]!r}."
            )
            column = self.table.header[int(str(text.name))]
            self.table.refuse(f"{cell[:40]!r} in {column!r} is not a number. {advice}", valid.idxmin())
        values = np.full(len(present), np.nan)
        values[present] = text.str.replace(separators, "", regex=True).str.replace(",", ".").astype(float)
        return values


def _decimal_mark(table: Table, cells: Iterable[str], whole: bool) -> str | None:
    doubtful = None
    for cell in cells:
        marks = re.findall("[.,]", cell)
        if _AMBIGUOUS.fullmatch(cell):
            doubtful = cell
        elif marks:  # the last mark is the decimal one, unless it repeats
            return _other(marks[-1]) if marks.count(marks[-1]) > 1 else str(marks[-1])
    if not doubtful:
        return None
    if whole:
        return _other(doubtful[-4])
    if "." in doubtful and table.separator == ",":
        return "."
    table.refuse(f"{doubtful!r} could have a decimal mark or a thousands separator. Set --decimal to . or ,")


def _other(mark: str) -> str:
    return "." if mark == "," else ","
