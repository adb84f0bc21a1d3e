"""What each column of a table means: from the options, else the layout, else its name and cells."""

import re
from collections import Counter
from dataclasses import dataclass, field

from fedload.errors import name_some
from fedload.series.readings import TARGET
from fedload_lab.importing.layouts.base import FileLayout, Term
from fedload_lab.importing.names import column_key
from fedload_lab.importing.numbers import MISSING_WORDS, looks_numeric
from fedload_lab.importing.options import ImportOptions
from fedload_lab.importing.table import Table
from fedload_lab.importing.time_columns import TimeColumns, find_time_columns, has_word
from fedload_lab.importing.units import split_unit

_HOLDER = (
    "client|meter|house|household|home|customer|site|building|station|zone|region|user|device|account|series"
)
_CLIENT = rf"(unique_?|data|lcl|item_)?id|name|mpan|nmi|({_HOLDER})_?(id|name|no|number|serial)?"
_LOAD = "y|power|load|value|reading|consumption|usage|use|demand|energy|electricity|output"
_SOLAR = "solar|pv|generation|production"
_QUALIFIER = "active|real|total|net|mean|avg|average|meter|electric|electrical|grid|global|hourly|hh|interval"
IMPORT_WORDS = "import|imported|imports|delivered|consumed|bezug"
EXPORT_WORDS = "export|exported|exports|received|feed_?in|returned|einspeisung"
_NOT_LOAD = (
    r"temp\w*|humidity|pressure|wind\w*|irradiance|ghi|cloud\w*|rain\w*|precip\w*|price|cost|tariff|rate"
    "|volt|voltage|current|frequency|reactive|kvarh?|kva|factor|quality|flag|status|holiday|weekday|capacity"
)
_BOOKKEEPING = r"|index|unnamed_\d+|row|no|nr|year|month|day|hour|minute|week|total|sum|mean|average"


@dataclass
class Columns:
    """By position."""

    time: TimeColumns
    client: int | None = None
    channel: int | None = None
    unit: int | None = None
    terms: dict[int, Term] = field(default_factory=dict)  # the columns that make up the target
    clients: dict[int, str] = field(default_factory=dict)  # a wide table's columns
    inputs: dict[int, str] = field(default_factory=dict)
    left_out: list[int] = field(default_factory=list)

    @property
    def numeric(self) -> list[int]:
        return list(dict.fromkeys([*self.terms, *self.clients, *self.time.slots, *self.inputs]))

    @property
    def text(self) -> list[int]:
        labels = (self.client, self.channel, self.unit)
        return [*self.time.used, *(column for column in labels if column is not None)]


def find_columns(table: Table, layout: FileLayout, options: ImportOptions, is_weather: bool) -> Columns:
    named_times = [_named(table, name) for name in options.time_columns] or _matching(table, *layout.time)
    columns = Columns(find_time_columns(table, named_times))
    free = [
        column
        for column in range(len(table.keys))
        if column not in (*columns.time.used, *columns.time.unused, *columns.time.slots)
    ]
    columns.channel = _first(table, layout.channel) if layout.channel else _channel_column(table, free)
    columns.unit = _first(table, "units?|uom")
    free = [column for column in free if column not in (columns.channel, columns.unit)]
    columns.client = _client_column(table, layout, options, free, columns.time)
    free = [column for column in free if column != columns.client]
    numeric = [column for column in free if looks_numeric(table.cells(column)[:200])]
    if columns.time.slots:
        return columns
    if not is_weather:
        _find_target(table, layout, options, columns, free, numeric)
    if not columns.clients:
        columns.inputs = _inputs(table, layout, columns, free if layout.signature else numeric)
    if not layout.signature:
        used = set(columns.numeric)
        columns.left_out = [column for column in free if column not in used and table.keys[column]]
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
    # A row number may be called `id` too. It differs on every row, while the stamps do as well.
    stamps_repeat = len({tuple(row[column] for column in time.used) for row in table.sample}) < 0.9 * len(
        table.sample
    )
    named = [
        column
        for column in free
        if re.fullmatch(_CLIENT, table.keys[column])
        and (stamps_repeat or len(set(table.cells(column))) <= max(len(table.sample) // 3, 1))
    ]
    if len(named) > 1:
        by_variety = Counter({column: len(set(table.cells(column))) for column in named}).most_common()
        with_id = [column for column in named if table.keys[column].endswith("id")]
        if len(with_id) == 1 and len(set(table.cells(with_id[0]))) == by_variety[0][1]:
            return with_id[0]
        table.refuse(f"{_list(table, named)} could each name the client. Choose one with --id-column.")
    if named:
        return named[0]
    text = [column for column in free if table.cells(column) and not looks_numeric(table.cells(column))]
    return text[0] if stamps_repeat and len(text) == 1 else None


def _channel_column(table: Table, free: list[int]) -> int | None:
    words = f"{IMPORT_WORDS}|{EXPORT_WORDS}"
    for column in free[:20]:
        cells = set(table.cells(column))
        if cells and all(has_word(column_key(cell), words) for cell in cells):
            return column
    return None


def _find_target(
    table: Table,
    layout: FileLayout,
    options: ImportOptions,
    columns: Columns,
    free: list[int],
    numeric: list[int],
) -> None:
    keys = table.keys
    if options.value_column:
        columns.terms = {_named(table, options.value_column): Term(TARGET)}
        if options.export_column:
            columns.terms[_named(table, options.export_column)] = Term("export", -1)
        return
    if terms := target_terms(table, layout, options):
        columns.terms = {column: term for term in terms for column in _matching(table, term.name)}
        return
    # A client that starts late, or a channel that is idle at first, is empty throughout the sample.
    blank = [column for column in free if {cell.lower() for cell in table.cells(column)} <= MISSING_WORDS]
    possible = [
        column
        for column in sorted(numeric + blank)
        if not has_word(keys[column], _NOT_LOAD)
        and not re.fullmatch(f"{_BOOKKEEPING}|id|notes?|comments?", keys[column])
    ]
    imports, exports = (
        [column for column in possible if has_word(keys[column], words)]
        for words in (IMPORT_WORDS, EXPORT_WORDS)
    )
    likely = [column for column in possible if _names_only_load(table.header[column])]
    if exports and not options.wide:
        imports = imports or likely
        if len(imports) != 1 or len(exports) != 1:
            table.refuse(
                f"it has {_list(table, imports + exports)}. Choose with --value-column and --export-column."
            )
        columns.terms = {imports[0]: Term(TARGET), exports[0]: Term("export", -1)}
        return
    with_unit = [column for column in possible if split_unit(table.header[column])[1]]
    likely = likely or imports or (with_unit if len(with_unit) == 1 else [])
    if options.wide or (not likely and columns.client is None and len(possible) > 1):
        columns.clients = {column: split_unit(table.header[column])[0] for column in possible}
        if repeated := [name for name, count in Counter(columns.clients.values()).items() if count > 1]:
            table.refuse(f"more than one column is named {name_some(repeated)}.")
        return
    likely = (
        [column for column in likely if keys[column] == "y"]
        or likely
        or [c for c in possible if c in numeric]
    )
    if len(likely) != 1:
        found = f"{_list(table, likely)} could each be the load" if likely else "no column holds readings"
        table.refuse(f"{found}. Name it with --value-column, or add --wide if each column is a client.")
    columns.terms = {likely[0]: Term(TARGET)}


def _names_only_load(header: str) -> bool:
    """`Total load (kW)` does. `Load 17` and `House A (kW)` name a client as well."""
    name, unit = split_unit(header)
    words = column_key(name).split("_")
    if not all(re.fullmatch(f"{_LOAD}|{_SOLAR}|{_QUALIFIER}|", word) for word in words):
        return False
    return any(re.fullmatch(f"{_LOAD}|{_SOLAR}", word) for word in words) or bool(unit and words != ["total"])


def _inputs(table: Table, layout: FileLayout, columns: Columns, candidates: list[int]) -> dict[int, str]:
    # Where terms are summed, each may be an input of its own, as Pecan Street's circuits are.
    taken = columns.terms if len(layout.use) < 2 else {}
    inputs: dict[int, str] = {}
    for column in candidates:
        key = table.keys[column]
        if (
            column not in taken
            and re.fullmatch(layout.inputs, key)
            and not re.fullmatch(f"{_BOOKKEEPING}|id", key)
        ):
            is_reserved = key in ("time", TARGET) or key in inputs.values()
            inputs[column] = f"{key}_{column + 1}" if is_reserved else key
    return inputs


def _named(table: Table, name: str) -> int:
    if column_key(name) not in table.keys:
        table.refuse(f"there is no column {name!r}. It has {name_some(table.header, 12)}.")
    return table.header.index(name) if name in table.header else table.keys.index(column_key(name))


def _matching(table: Table, *patterns: str) -> list[int]:
    return [column for pattern in patterns if (column := _first(table, pattern)) is not None]


def _first(table: Table, pattern: str) -> int | None:
    return next((column for column, key in enumerate(table.keys) if re.fullmatch(pattern, key)), None)


def _list(table: Table, columns: list[int]) -> str:
    return name_some([repr(table.header[column]) for column in columns])
