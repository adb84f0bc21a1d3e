"""Which columns hold the readings, in a table that nobody has described."""

import re
from collections import Counter

from fedload.errors import name_some
from fedload_lab.importing import vocabulary
from fedload_lab.importing.layouts.base import EXPORTED, MAIN, Term
from fedload_lab.importing.numbers import MISSING_WORDS
from fedload_lab.importing.table import Table
from fedload_lab.importing.units import split_unit
from fedload_lab.importing.vocabulary import has_word


def possible_readings(table: Table, free: list[int], numeric: list[int], wide: bool) -> list[int]:
    # A client that starts late, or a channel that is idle at first, is empty throughout the sample.
    blank = [column for column in free if {cell.lower() for cell in table.cells(column)} <= MISSING_WORDS]
    return [
        column
        for column in sorted(numeric + blank)
        if not re.fullmatch(vocabulary.BOOKKEEPING, table.keys[column])
        and (wide or not has_word(table.header[column], vocabulary.NOT_LOAD))
    ]


def guess_terms(table: Table, possible: list[int], may_be_wide: bool) -> dict[int, Term] | None:
    """None where each column is a client."""

    def having(words: str) -> list[int]:
        return [column for column in possible if has_word(table.header[column], words)]

    imports, exports = having(vocabulary.IMPORT), having(vocabulary.EXPORT)
    likely = [column for column in possible if vocabulary.names_only_load(table.header[column])]
    if exports:
        imports = imports or likely
        if len(imports) != 1 or len(exports) != 1:
            table.refuse(
                f"it has {table.names(imports + exports)}. Choose with --value-column and --export-column."
            )
        return {imports[0]: MAIN, exports[0]: EXPORTED}

    with_unit = [column for column in possible if split_unit(table.header[column])[1]]
    if likely and set(likely) <= set(having(vocabulary.SOLAR)):  # the load may be beside it, by any name
        likely = sorted({*likely, *(with_unit or possible)})
    likely = likely or imports or (with_unit if len(with_unit) == 1 else [])
    if not likely and may_be_wide and len(possible) > 1:
        _refuse_ids(table, possible)
        return None
    likely = [column for column in likely if table.keys[column] == "y"] or likely
    likely = likely or [column for column in possible if table.cells(column)]
    if len(likely) != 1:
        found = f"{table.names(likely)} could each be the load" if likely else "no column holds readings"
        table.refuse(f"{found}. Name it with --value-column, or add --wide if each column is a client.")
    return {likely[0]: MAIN}


def client_columns(table: Table, possible: list[int]) -> dict[int, str]:
    clients = {column: split_unit(table.header[column])[0] for column in possible}
    if repeated := [name for name, count in Counter(clients.values()).items() if count > 1]:
        table.refuse(f"more than one column is named {name_some(repeated)}.")
    return clients


def _refuse_ids(table: Table, possible: list[int]) -> None:
    """A large whole number that hardly changes is a meter's number, not its load."""
    for column in possible:
        cells = table.cells(column)
        if (
            len(set(cells)) <= len(cells) / 5
            and cells
            and all(re.fullmatch(r"\d{5,}", cell) for cell in cells)
        ):
            table.refuse(
                f"{table.names([column])} looks like an id. Name the columns with --id-column and "
                "--value-column, or add --wide if each column is a client."
            )
