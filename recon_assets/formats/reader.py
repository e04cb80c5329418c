"""The way in for every file."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from recon_assets.formats.names import date_in
from recon_assets.formats.options import ReadOptions
from recon_assets.formats.standard import STANDARD
from recon_schemas.money import exponent
from recon_schemas.problems import Problem, Rejected
from recon_schemas.tables.contract import ContractError
from recon_schemas.tables.inputs import INPUTS

READER_VERSION = 1


def read_file(path: Path, kind: str, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """The file's rows, in batches that conform to the kind's contract."""
    contract, day = INPUTS[kind], date_in(options.name)
    if day is None:
        raise Rejected(Problem("NO_DATE", "The name has no date.", "Put the business date in the name."))
    try:
        rows = pl.read_csv(path, infer_schema=False).with_row_index("line", 2)
        typed = [pl.lit(day).alias("business_date"), pl.lit(options.name).alias("file")]
        typed += [pl.lit(STANDARD).alias("layout_version"), pl.lit(1).alias("statement")]
        for column in contract.columns:
            name = column.name.removesuffix("_minor")
            if name not in rows.columns or name == "statement":
                continue
            value = pl.col(name)
            if name != column.name:
                value = (value.cast(pl.Decimal(38, 4)) * pl.lit(10, pl.Int64).pow(exponent())).cast(pl.Int64)
            elif column.dtype == pl.Date:
                value = value.str.to_date("%Y-%m-%d")
            elif name in ("arn", "network_txn_id", "auth_code"):
                value = pl.when(value.str.contains("[^0]")).then(value)
            typed.append(value.alias(column.name))
        if rows.height:
            yield contract.validate(contract.conform(rows.with_columns(typed)))
    except (pl.exceptions.PolarsError, ContractError):
        raise Rejected(Problem("UNREADABLE", "The file is not in the standard layout.", "Correct it.")) from None
