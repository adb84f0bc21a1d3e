"""Which columns hold the readings, in a table with no known layout.

A known word in a header may rule a column in or out. An unknown word does neither, so the user is asked.
"""

import re
from collections import Counter
from itertools import pairwise

from fedload.errors import name_some
from fedload_lab.importing import vocabulary
from fedload_lab.importing.layouts.base import EXPORTED, MAIN, Term
from fedload_lab.importing.table import Table
from fedload_lab.importing.units import split_unit
from fedload_lab.importing.vocabulary import direction, has_word

# An id in a header is a long word with several digits, a number, or a letter that stands alone.
_ID = re.compile(r"(?=(?:[^\W_]*\d){3})[^\W_]{8,}|\d+|(?<![^\W_])[^\W\d_](?![^\W_])")
_MAX_PARTS = 6  # a meter may have this many numbered phases or tariffs


def find_terms(
    table: Table, numeric: list[int], blank: list[int], may_be_wide: bool
) -> dict[int, Term] | None:
    """The target's columns, or None if each column is a client. `blank` columns are empty in the sample."""
    header, found = table.header, possible_readings(table, numeric)
    names = [split_unit(header[column])[0] for column in found]
    if may_be_wide and len(found) > 1 and _are_clients(names) and not _take_turns(table, found):
        return None
    # A total is never a client, but in any other table it may well be the load.
    found += [column for column in numeric if re.fullmatch(vocabulary.SUMMARY, table.keys[column])]
    found = [column for column in found if not is_an_id(table, column)]
    found += [
        column for column in possible_readings(table, blank) if vocabulary.hints_at_load(header[column])
    ]
    exports = [column for column in found if direction(header[column]) < 0]
    others = [column for column in found if column not in exports]
    sure = [column for column in others if _is_surely_the_load(table, column, others)]
    if len(others := sure or others) == 1:
        name = header[others[0]]
        if not (exports or has_word(name, f"{vocabulary.NOT_ELECTRICITY}|{vocabulary.EXPORT}")):
            return {others[0]: MAIN}
        if len(exports) == 1 and direction(name) > 0:
            return {others[0]: MAIN, exports[0]: EXPORTED}
    problem = (
        f"{table.names(found)} could each be the load" if len(found) > 1 else "no column is clearly the load"
    )
    table.refuse(
        f"{problem}. Name it with --value-column, repeated for tariffs or phases that add up, and any "
        "export with --export-column." + " If each column is a client, add --wide." * may_be_wide
    )


def possible_readings(table: Table, columns: list[int]) -> list[int]:
    return [column for column in columns if not vocabulary.rules_out_load(table.header[column])]


def client_columns(table: Table, columns: list[int]) -> dict[int, str]:
    clients = {column: split_unit(table.header[column])[0] for column in sorted(columns)}
    if repeated := [name for name, count in Counter(clients.values()).items() if count > 1]:
        table.refuse(f"more than one column is named {name_some(repeated)}.")
    return clients


def is_an_id(table: Table, column: int) -> bool:
    """A long whole number that hardly changes, or a register's code such as 1.8.0, is no reading."""
    cells, distinct = table.cells(column), set(table.cells(column))
    pattern = r"\d{5,}|\d\.\d\d?\.\d" if len(distinct) == 1 else r"\d{7,}|0\d{4,}|\d\.\d\d?\.\d"
    is_steady = 0 < len(distinct) <= max(len(cells) / 5, len(cells) > 1)
    return (
        is_steady
        and all(re.fullmatch(pattern, cell) for cell in distinct)
        and not split_unit(table.header[column])[1]
    )


def _is_surely_the_load(table: Table, column: int, found: list[int]) -> bool:
    """Whether a standard layout names this column, or it alone has a unit and a name that means load."""
    name = table.header[column]
    if table.keys[column] == "y" or (column == 1 and table.keys[:2] == ["time", "power"] and name == "power"):
        return True
    return (
        bool(split_unit(name)[1])
        and vocabulary.names_only_load(name)
        # Next to a column of energy, "demand" means the peak power.
        and not has_word(name, f"{vocabulary.SOLAR}|demand")
        and not any(
            vocabulary.hints_at_load(table.header[other]) or _is_often_idle(table, other)
            for other in found
            if other != column
        )
    )


def _is_often_idle(table: Table, column: int) -> bool:
    """Whether a column is often zero or empty, as export and tariffs are. A flag has too few values."""
    cells = [cell for cell in table.cells(column) if re.search("[1-9]", cell)]
    return len(cells) < 0.75 * len(table.sample) and len(set(cells)) > 2


def _take_turns(table: Table, columns: list[int]) -> bool:
    """Whether the columns alternate often, as tariffs do. Clients may switch once, as one of them ends."""
    active = [[column for column in columns if re.search("[1-9]", row[column])] for row in table.sample[:200]]
    turns = [each for each in active if each]
    return all(len(each) == 1 for each in turns) and sum(a != b for a, b in pairwise(turns)) > len(columns)


def _are_clients(names: list[str]) -> bool:
    """Whether the names are ids of one pattern, and cannot be the phases or tariffs of one meter."""
    stems = {_ID.sub("#", name.casefold()) for name in names}
    if len(stems) > 1 or has_word(stem := stems.pop(), vocabulary.PART):
        return False
    if "#.#.#" in stem:  # These names are codes of registers, such as 1.8.0.
        return False
    if re.fullmatch(rf"[^#]*({vocabulary.HOLDER})[\W_]*(id|no)?[\W_]*#[^#]*", stem):
        return True
    places = zip(*(_ID.findall(name.casefold()) for name in names), strict=True)
    varying = [id for ids in places if len(set(ids)) > 1 for id in ids]
    # A serial number must not look like a year or a percentile.
    serial = r"(?!(19|20)\d\d$).{2,}" if stem == "#" else r"0\d+|.{5,}"
    is_serial = any(re.fullmatch(serial, id) for id in varying)
    return is_serial or len(names) > (3 if stem == "#" else _MAX_PARTS)
