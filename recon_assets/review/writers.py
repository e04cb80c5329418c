"""Writes a table for people and their programs. Money stays exact and text stays text."""

from collections.abc import Callable
from io import IOBase
from typing import IO, cast

import polars as pl

from recon_schemas.money import in_major_units
from recon_schemas.snapshot import LAKE_FORMAT

_FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def write_csv(rows: pl.DataFrame, target: IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. A negative number is no formula."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NEGATIVE_NUMBER)
    harmless = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
    in_major_units(rows.with_columns(harmless)).write_csv(target)


def write_json(rows: pl.DataFrame, target: IO[bytes]) -> None:
    """Amounts are strings, since most readers take a JSON number for a float."""
    in_major_units(rows).write_json(cast(IOBase, target))
    target.write(b"\n")


def write_parquet(rows: pl.DataFrame, target: IO[bytes]) -> None:
    rows.write_parquet(target, metadata={"tieout_format": str(LAKE_FORMAT)})


def write_xlsx(rows: pl.DataFrame, target: IO[bytes]) -> None:
    from recon_assets.review.workbook import write_workbook

    write_workbook(rows, target)


WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], None]] = {
    "csv": write_csv,
    "json": write_json,
    "xlsx": write_xlsx,
    "parquet": write_parquet,
}
