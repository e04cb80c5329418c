"""A table's rows as the bytes of a Parquet file."""

import io
from collections.abc import Iterator
from functools import cache

import polars as pl

from recon_home.snapshot import LAKE_FORMAT
from recon_schemas.tables.contract import Contract

_MANY_ROWS = 20_000
_SAMPLE = 200
_FEW_RUNS = 8


def as_parquet(table: Contract, rows: pl.DataFrame) -> io.BytesIO:
    """Snappy is the compression that every engine reads."""
    metadata = {"tieout_format": str(LAKE_FORMAT), "tieout_contract": f"{table.name}/{table.version}"}
    if rows.height >= _MANY_ROWS:
        rows = rows.with_columns(_in_few_runs(rows))
        # Parquet stores an enum as text. Only this note would tell a reader that it was anything else.
        metadata["ARROW:schema"] = _arrow_schema(table)
    buffer = io.BytesIO()
    rows = rows.rechunk()  # Or the bytes would depend on how the rows were gathered, and on how many cores.
    rows.write_parquet(buffer, compression="snappy", statistics=False, data_page_size=2**17, metadata=metadata)
    return buffer


def _in_few_runs(rows: pl.DataFrame) -> Iterator[pl.Series]:
    """The columns of text that hardly ever change from one row to the next, such as the file's name, as enums.

    Polars hashes every value of text twice to write it, and none of an enum.
    """
    for sample in rows.select(pl.col(pl.String).gather_every(rows.height // _SAMPLE)):
        if not sample.count() or sample.rle().len() > _FEW_RUNS:
            continue
        if (runs := rows[sample.name].rle().struct.unnest()).height <= _FEW_RUNS:
            words = pl.Enum(runs["value"].drop_nulls().unique(maintain_order=True))
            repeated = (pl.Series(sample.name, [word], words).new_from_index(0, size) for size, word in runs.rows())
            yield pl.concat(repeated, rechunk=True)


@cache
def _arrow_schema(table: Contract) -> str:
    table.empty().write_parquet(buffer := io.BytesIO())
    return pl.read_parquet_metadata(buffer.getvalue())["ARROW:schema"]
