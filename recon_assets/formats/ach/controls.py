"""Checks every batch control and file control of a NACHA file against the records that it closes."""

from typing import NamedTuple

import polars as pl

from recon_assets.formats.ach.records import (
    ADDENDA,
    BATCH_CONTROL,
    BATCH_HEADER,
    ENTRY,
    FILE_CONTROL,
    PADDING,
    SEND_AGAIN,
    at,
    number_at,
    of_type,
)
from recon_assets.formats.faults import Faults
from recon_schemas.currencies import to_major
from recon_schemas.problems import MAX_LISTED, Problem

_HASH_LIMIT = 10**10
_BLOCK = 10


class _Total(NamedTuple):
    name: str
    column: str
    in_batch_control: tuple[int, int] | None
    in_file_control: tuple[int, int]


_TOTALS = (
    _Total("batch count", "batches", None, (2, 7)),
    _Total("block count", "blocks", None, (8, 13)),
    _Total("entry and addenda count", "count", (5, 10), (14, 21)),
    _Total("entry hash", "hash", (11, 20), (22, 31)),
    _Total("total debits", "debits", (21, 32), (32, 43)),
    _Total("total credits", "credits", (33, 44), (44, 55)),
)
_REPEATED = {
    "service class": ((2, 4), (2, 4)),
    "company id": ((41, 50), (45, 54)),
    "originating bank": ((80, 87), (80, 87)),
    "batch number": ((88, 94), (88, 94)),
}
"""The fields of a batch's header that its control repeats: their positions in the one and in the other."""


def check_controls(records: pl.DataFrame, entries: pl.DataFrame, faults: Faults) -> None:
    """`entries` have their `batch`, `routing`, `cents` and `is_credit`."""
    sums = entries.group_by("batch").agg(
        hash=pl.sum("routing"),
        debits=(pl.col("cents") * ~pl.col("is_credit")).sum(),
        credits=(pl.col("cents") * pl.col("is_credit")).sum(),
    )
    structure = records.with_columns(count=of_type(ENTRY, ADDENDA).cum_sum()).filter(~of_type(ENTRY, ADDENDA))
    structure = structure.with_columns(pl.col("count").diff().fill_null(0).cast(pl.Int64))
    batches = structure.filter(of_type(BATCH_CONTROL)).join(sums, on="batch", how="left", maintain_order="left")
    batches = batches.with_columns(pl.col("hash", "debits", "credits").fill_null(0))
    batches = batches.with_columns(pl.col("hash") % _HASH_LIMIT)
    _check_repeated(structure.filter(of_type(BATCH_HEADER)), batches, faults)
    files = _files(structure, batches)
    for total in _TOTALS:
        if total.in_batch_control:
            _compare(batches, "batch", total, total.in_batch_control, faults)
        _compare(files, "file", total, total.in_file_control, faults)


def _files(structure: pl.DataFrame, batches: pl.DataFrame) -> pl.DataFrame:
    """Each file control, with what its records give."""
    sums = batches.group_by("file").agg(pl.sum("hash", "debits", "credits"), batches=pl.len().cast(pl.Int64))
    sizes = structure.group_by("file").agg(
        pl.sum("count"), size=pl.sum("count") + (~of_type(PADDING)).sum(), padding=of_type(PADDING).sum()
    )
    controls = structure.filter(of_type(FILE_CONTROL)).drop("count")
    files = controls.join(sizes, on="file").join(sums, on="file", how="left").fill_null(0)
    # Some writers add a whole block of nines to a file that needs none, and padding is often lost on the way.
    size, stated = pl.col("size"), number_at(8, 13)
    fewest = (size + _BLOCK - 1) // _BLOCK
    most = pl.max_horizontal(size // _BLOCK + 1, (size + pl.col("padding") + _BLOCK - 1) // _BLOCK)
    blocks = pl.when(stated.is_between(fewest, most)).then(stated).otherwise(fewest)
    return files.with_columns(pl.col("hash") % _HASH_LIMIT, blocks=blocks)


def _compare(controls: pl.DataFrame, scope: str, total: _Total, place: tuple[int, int], faults: Faults) -> None:
    def shown(number: int | None) -> str:
        if number is None:
            return "not a number"
        return to_major(number, "USD", grouped=True) if total.column in ("debits", "credits") else str(number)

    found = controls.select("line", stated=number_at(*place), true=total.column)
    wrong = found.filter(pl.col("stated").ne_missing(pl.col("true"))).sort("line")
    problems = (
        Problem(
            "CONTROL_TOTAL",
            f"In positions {place[0]}-{place[1]} of the {scope} control it is {shown(row['stated'])}, "
            f"but the {scope}'s records give {shown(row['true'])}.",
            SEND_AGAIN,
            row["line"],
            total.name,
        )
        for row in wrong.head(MAX_LISTED).iter_rows(named=True)
    )
    faults.add(*problems, count=wrong.height)


def _check_repeated(headers: pl.DataFrame, controls: pl.DataFrame, faults: Faults) -> None:
    def field(records: pl.DataFrame, place: tuple[int, int]) -> pl.Series:
        return records.select(at(*place).str.strip_chars(" ").str.strip_chars_start("0")).to_series()

    for name, (in_header, in_control) in _REPEATED.items():
        repeated = field(controls, in_control)
        differs = repeated != field(headers, in_header)
        if name == "company id":  # Writers often leave it out of the control.
            differs &= repeated != ""
        message = f"Positions {in_control[0]}-{in_control[1]} of the batch control differ from its header on line {{}}."
        problem = Problem("CONTROL_TOTAL", message, SEND_AGAIN, column=name)
        faults.flag(differs, controls["line"], headers["line"], problem)
