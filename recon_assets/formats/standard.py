"""The standard layout: what files call each column of a table, and rows written back in it."""

import polars as pl

from recon_schemas.money import in_major_units
from recon_schemas.tables.inputs import INPUTS, ORIGIN

STANDARD = "standard/1"


def as_standard(frame: pl.DataFrame, kind: str) -> pl.DataFrame:
    """A table's rows as text in major units, which read back as the same rows. A card's token stands for its number."""
    origin = {column.name for column in ORIGIN}
    shown = [pl.col(name) for name in INPUTS[kind].schema if name not in origin]
    if kind in ("fbo", "network_totals"):
        shown.append(pl.col("business_date").alias("date"))
    return in_major_units(frame.select(shown)).cast(pl.String)
