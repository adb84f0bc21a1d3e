"""What each column of a table means: from the options, else the layout, else its name and cells."""

import re
from dataclasses import dataclass, field

from fedload.errors import name_some
from fedload.series.readings import TARGET
from fedload_lab.importing import vocabulary
from fedload_lab.importing.layouts.base import EXPORTED, MAIN, FileLayout, Term
from fedload_lab.importing.names import column_key
from fedload_lab.importing.numbers import MISSING_WORDS, looks_numeric
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.table import Table
from fedload_lab.importing.target_columns import client_columns, find_terms, is_an_id, possible_readings
from fedload_lab.importing.time_columns import TimeColumns, find_time_columns
from fedload_lab.importing.units import split_unit, unit_in_title

MAX_LABELS = 30  # a column with more distinct cells in the sample holds remarks or ids, not labels


@dataclass
class Columns:
    """What a table's columns hold. Each column is given by its position."""

    time: TimeColumns
    client: int | None = None
    channel: int | None = None  # in a known layout, the column that says which term a row holds
    unit: int | None = None
    feeder: int | None = None
    # The columns that may tell rows with the same stamp apart.
    labels: list[int] = field(default_factory=list)
    terms: dict[int, Term] = field(default_factory=dict)  # the columns that make up the target
    clients: dict[int, str] = field(default_factory=dict)  # the client of each column, in a wide table
    inputs: dict[int, str] = field(default_factory=dict)
    # These columns are empty in the sample. The choice of the target assumes that they stay empty.
    blank: list[int] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)

    @property
    def numeric(self) -> list[int]:
        return list(dict.fromkeys([*self.terms, *self.clients, *self.time.slots, *self.inputs]))

    @property
    def text(self) -> list[int]:
        singles = (self.client, self.channel, self.unit, self.feeder, self.time.zone_column)
        return [
            *self.time.used,
            *self.labels,
            *self.blank,
            *(column for column in singles if column is not None),
        ]


def find_columns(table: Table, layout: FileLayout, options: ImportOptions, is_weather: bool) -> Columns:
    named_times = [_named(table, name) for name in options.time_columns] or _matching(table, *layout.time)
    columns = Columns(time := find_time_columns(table, named_times))
    columns.feeder = (
        _named(table, options.feeder_column) if options.feeder_column and not is_weather else None
    )
    taken = {*time.used, *time.unused, *time.slots, time.zone_column, columns.feeder}
    free = [column for column in range(len(table.keys)) if column not in taken]
    columns.channel = _first(table, layout.channel) if layout.channel else None
    columns.client = _client_column(table, layout, options, free, time)
    free = [column for column in free if column not in (columns.channel, columns.client)]
    numeric = [column for column in free if looks_numeric(table.cells(column, 200))]
    numeric = [column for column in numeric if layout.signature or not _is_a_code(table, column, columns)]
    # A client that starts late, or a channel that is idle at first, is empty throughout the sample.
    blank = [column for column in free if column not in numeric and _is_blank(table, column)]
    text = sorted(set(free) - {*numeric, *blank})
    columns.unit = _unit_column(table, text)
    if not (is_weather or time.slots):
        _find_target(table, layout, options, columns, numeric, blank)
    if columns.clients and columns.feeder is not None:
        table.refuse("each column is a client, so no column can name their feeders. Use --feeders.")
    if not (columns.clients or time.slots):
        columns.inputs = _inputs(table, layout, columns, free if layout.signature else numeric)
    if not layout.signature:
        used = {*columns.numeric, columns.unit}
        columns.left_out = [column for column in free if column not in used and table.keys[column]]
        columns.labels = [
            column
            for column in ([] if is_weather else free)
            if (
                column == columns.unit or (column not in used and (column in text or is_an_id(table, column)))
            )
            and len(set(table.cells(column))) <= MAX_LABELS
        ]
    return columns


def target_terms(table: Table, layout: FileLayout, options: ImportOptions) -> tuple[Term, ...]:
    if options.solar and not layout.solar:
        table.refuse("--solar needs a layout that has solar output. Name the column with --value-column.")
    return layout.solar if options.solar else layout.use


def _client_column(
    table: Table, layout: FileLayout, options: ImportOptions, free: list[int], time: TimeColumns
) -> int | None:
    if options.id_column:
        return _named(table, options.id_column)
    if layout.signature or options.wide:
        return _first(table, layout.client) if layout.client else None
    stamps = {tuple(row[column] for column in time.used) for row in table.sample}
    stamps_repeat = len(stamps) < 0.9 * len(table.sample)

    def variety(column: int) -> int:
        return len(set(table.cells(column)))

    # A row number may be called `id` too. It differs on every row, in a table whose stamps do not repeat.
    named = [
        column
        for column in free
        if re.fullmatch(vocabulary.CLIENT, table.keys[column])
        and (stamps_repeat or variety(column) <= max(len(table.sample) // 3, 1))
        and not all(map(vocabulary.direction, set(table.cells(column))))
        # A `name` column with two values could as well hold import and export.
        and not (table.keys[column] == "name" and variety(column) == 2)
    ]
    ids = [column for column in named if table.keys[column].endswith("id")]
    if len(ids) == 1 and variety(ids[0]) == max(map(variety, named)):
        return ids[0]
    # If each candidate has one value, any will do. If they differ in later rows, the import is refused.
    if len(named) > 1 and max(map(variety, named)) > 1:
        table.refuse(f"{table.names(named)} could each name the client. Choose one with --id-column.")
    return named[0] if named else None


def _is_blank(table: Table, column: int) -> bool:
    return {cell.lower() for cell in table.cells(column)} <= MISSING_WORDS


def _is_a_code(table: Table, column: int, columns: Columns) -> bool:
    """Whether a column has a few codes that tell rows with one stamp apart, such as channels 1 and 2."""
    codes = set(table.cells(column, 200))
    if not (1 < len(codes) <= 6 and all(map(str.isdigit, codes))) or vocabulary.hints_at_load(
        table.header[column]
    ):
        return False
    places = [*columns.time.used, *([] if columns.client is None else [columns.client])]
    stamps = [tuple(row[place] for place in places) for row in table.sample]
    return len(set(zip(stamps, table.cells(column), strict=False))) > 1.5 * len(set(stamps))


def _unit_column(table: Table, text: list[int]) -> int | None:
    """Finds the column of units. It may have any name, as long as its cells state units."""

    def states_units(cells: list[str]) -> bool:
        # Some rows may be of gas or reactive energy. A lone W could be a flag.
        return set(cells) == {"W"} or any(len(cell) > 1 and unit_in_title([[cell]]) for cell in cells)

    stating = [column for column in text if states_units(table.cells(column, 50))]
    named = [column for column in text if re.fullmatch("units?|uom", table.keys[column])]
    return next(iter([column for column in named if column in stating] or stating or named), None)


def _find_target(
    table: Table,
    layout: FileLayout,
    options: ImportOptions,
    columns: Columns,
    numeric: list[int],
    blank: list[int],
) -> None:
    if options.value_columns:
        values, exports = (
            dict.fromkeys(_named(table, name) for name in names)
            for names in (options.value_columns, options.export_columns)
        )
        if both := [column for column in values if column in exports]:
            table.refuse(f"{table.names(both)} is given both as --value-column and as --export-column.")
        for chosen, term in (values, MAIN), (exports, EXPORTED):
            columns.terms |= {
                column: term.named(table.keys[column]) if len(chosen) > 1 else term for column in chosen
            }
    elif terms := target_terms(table, layout, options):
        columns.terms = {column: term for term in terms for column in _matching(table, term.pattern)}
    elif options.wide:
        kept = [
            column
            for column in numeric + blank
            if not re.fullmatch(vocabulary.BOOKKEEPING, table.keys[column])
        ]
        columns.clients = client_columns(table, kept)
    elif found := find_terms(table, numeric, blank, may_be_wide=columns.client is None):
        columns.terms = found
        columns.blank = [column for column in possible_readings(table, blank) if column not in found]
    else:
        columns.clients = client_columns(table, possible_readings(table, numeric + blank))


def _inputs(table: Table, layout: FileLayout, columns: Columns, candidates: list[int]) -> dict[int, str]:
    # Where a layout's terms are summed, each may be an input of its own, as Pecan Street's circuits are.
    taken = columns.terms if len(layout.use) < 2 else {}
    inputs: dict[int, str] = {}
    for column in candidates:
        key = table.keys[column]
        if (
            column not in taken
            and re.fullmatch(layout.inputs, key)
            and not re.fullmatch(vocabulary.BOOKKEEPING, key)
            and (layout.signature or not _is_an_identifier(table, column, columns.client))
        ):
            is_reserved = key in ("time", TARGET) or key in inputs.values()
            inputs[column] = f"{key}_{column + 1}" if is_reserved else key
    return inputs


def _is_an_identifier(table: Table, column: int, client: int | None) -> bool:
    """Whether a column holds an identifier: it looks like an id, or is one whole number for each client."""
    if is_an_id(table, column) or re.fullmatch(vocabulary.CLIENT, table.keys[column]):
        return True
    pairs = {
        (row[column].strip(), "" if client is None else row[client])
        for row in table.sample
        if row[column].strip()
    }
    is_steady = (
        len(pairs) == len({owner for _, owner in pairs}) and len(table.cells(column)) >= 3 * len(pairs) + 20
    )
    return is_steady and all(cell.isdigit() and cell.strip("0") for cell, _ in pairs)


def _named(table: Table, name: str) -> int:
    if name in table.header:
        return table.header.index(name)
    # A row of units under the header has been joined to its names.
    for keys in table.keys, [column_key(split_unit(each)[0]) for each in table.header]:
        if keys.count(column_key(name)) == 1:
            return keys.index(column_key(name))
    table.refuse(f"there is no column {name!r}. It has {name_some(table.header, 12)}.")


def _matching(table: Table, *patterns: str) -> list[int]:
    return [column for pattern in patterns if (column := _first(table, pattern)) is not None]


def _first(table: Table, pattern: str) -> int | None:
    return next((column for column, key in enumerate(table.keys) if re.fullmatch(pattern, key)), None)
