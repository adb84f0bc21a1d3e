"""Finding a table's header below any title lines."""

from collections import Counter
from itertools import zip_longest
from typing import NamedTuple

from fedload_lab.importing.layouts import recognize
from fedload_lab.importing.names import column_key
from fedload_lab.importing.numbers import looks_numeric
from fedload_lab.importing.stamp_text import looks_like_date
from fedload_lab.importing.units import split_unit
from fedload_lab.importing.vocabulary import has_word, names_a_time

MAX_TITLE_ROWS = 100


class Header(NamedTuple):
    names: list[str]
    last_row: int


def find_header(rows: list[list[str]]) -> Header | None:
    # A header may leave its first cell empty, as pandas does over an index.
    filled = [
        number
        for number, row in enumerate(rows[: 3 * MAX_TITLE_ROWS])
        if any(cell.strip() for cell in row[1:])
    ]
    candidates = filled[:MAX_TITLE_ROWS]
    for number in candidates:
        if recognize(rows[number]):
            return Header(rows[number], number)
    above = _rows_above_dates(rows, filled)
    if above is None:  # The stamps may be plain numbers, or be spread over several columns.
        named = [number for number in candidates if _names_a_time(rows[number])]
        above = [max(named, key=lambda number: _width(rows[number]))] if named else []
    if not above:
        return None
    last = rows[above[-1]]
    if len(above) > 1 and _holds_units(last, rows[above[-2]]):
        names = [
            f"{name} ({unit.strip('()[] ')})" if split_unit(unit)[1] or has_word(unit, "utc") else name
            for name, unit in zip_longest(rows[above[-2]], last, fillvalue="")
        ]
        return Header(names, above[-1])
    return Header(last, above[-1])


def _rows_above_dates(rows: list[list[str]], filled: list[int]) -> list[int] | None:
    """The rows above the body, where a column has dates row after row. A title may have a date or two."""
    dated = Counter(
        column
        for number in filled[-10:]
        for column, cell in enumerate(rows[number][:30])
        if looks_like_date(cell)
    )
    if not dated:
        return None
    [(column, _)] = dated.most_common(1)
    has_date = [column < len(rows[number]) and looks_like_date(rows[number][column]) for number in filled]
    first = next(
        (place for place in range(len(filled)) if all(has_date[place : place + 4])), has_date.index(True)
    )
    # A row with a broken stamp, or a second header, counts as part of the body, and is refused there.
    width = _width(rows[filled[first]])
    named = [
        place
        for place in range(first)
        if _names_a_time(rows[filled[place]]) and _width(rows[filled[place]]) >= width
    ]
    headers = [place for place in named if has_date[place + 1]]
    headers += [
        place
        for place in named[-1:]
        if all(looks_numeric([*filter(str.strip, rows[filled[row]])][-1:]) for row in (place + 1, first - 1))
    ]
    return filled[: headers[0] + 1 if headers else first]


def _holds_units(row: list[str], header: list[str]) -> bool:
    """Whether a row is a second header row of units, such as `,kWh,kWh` or `-,-`."""
    stripped = [split_unit(cell.strip()) for cell in row[1:]]
    has_units = any(unit and not name for name, unit in stripped) or not any(map(column_key, row))
    is_header = _width(header) >= _width(row) and not any(map(looks_like_date, header))
    return has_units and is_header and (_names_a_time(header) or not _names_a_time(row))


def _names_a_time(row: list[str]) -> bool:
    return any(names_a_time(cell) for cell in row)


def _width(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
