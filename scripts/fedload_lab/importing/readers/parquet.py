"""Parquet files."""

from collections.abc import Collection, Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fedload_lab.importing.table import SAMPLE_ROWS, File, Table, rows_at_once


def read_parquet(file: File) -> Iterator[Table]:
    with file.open() as stream:
        parquet = pq.ParquetFile(stream)
        schema = pa.schema(field for field in parquet.schema_arrow if not pa.types.is_nested(field.type))
        first = next(
            parquet.iter_batches(min(SAMPLE_ROWS, rows_at_once(10 * len(schema))), columns=schema.names), None
        )
    columns = [_as_text(column).fill_null("").to_pylist() for column in first or []]

    def chunks(text: Collection[int], decimal: str) -> Iterator[pd.DataFrame]:
        row = 1
        with file.open() as stream:
            for batch in pq.ParquetFile(stream).iter_batches(rows_at_once(len(schema)), columns=schema.names):
                chunk = pd.DataFrame(
                    {place: _cells(column, place in text) for place, column in enumerate(batch)}
                )
                chunk.index += row
                row += len(chunk)
                yield chunk

    names = ["" if name.startswith("__index_level") else name for name in schema.names]
    zone = next((field.type.tz for field in schema if pa.types.is_timestamp(field.type)), None)
    yield Table(file.path, names, [list(row) for row in zip(*columns, strict=True)], chunks, timezone=zone)


def _cells(column: pa.Array, as_text: bool) -> pd.Series:
    # A float32 is converted through text, so that 0.1 does not become 0.100000001.
    is_exact = pa.types.is_float64(column.type) or pa.types.is_integer(column.type)
    cells: pd.Series = (column if is_exact and not as_text else _as_text(column)).to_pandas()
    return cells


def _as_text(column: pa.Array) -> pa.Array:
    # The zone is replaced by UTC, since Arrow would look it up in the host's time zone database.
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "+00:00"))
    return column.cast(pa.string())
