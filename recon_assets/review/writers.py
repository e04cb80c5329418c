"""Writes a table for people and their programs."""

from typing import IO

import polars as pl

from recon_schemas.money import in_major_units


def write_csv(rows: pl.DataFrame, target: IO[bytes]) -> None:
    in_major_units(rows).write_csv(target)
