"""The roll-forward control: each balance's opening plus its postings must equal what the program reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from recon_assets.engine.controls import remainders
from recon_assets.engine.day import Day
from recon_assets.engine.findings import CODE, CURRENCY, SUBJECT, Assessment, as_proof_lines
from recon_assets.engine.shards import Shards, Tables
from recon_schemas.break_codes import (
    BALANCE_MISMATCH,
    BALANCE_MISSING,
)
from recon_schemas.figures import CUSTOMER_BALANCES
from recon_schemas.money import total
from recon_schemas.tables.balances import ROLL_FORWARD

_KEY = ["balance_id", "currency"]
_RUNNING, _REPORTED, _DIFFERENCE = pl.col("running_minor"), pl.col("reported_minor"), pl.col("difference_minor")


class Basis(Enum):
    COMPARE = auto()
    """Balances were reported, and every posting since the last comparison is known."""
    WORK_BACK = auto()
    """Balances were reported, but the openings or some postings are unknown. Earlier differences stand."""
    CARRY = auto()
    """No balances were reported. Running figures move on, and earlier differences stand."""


def opening_figures(balances: pl.LazyFrame) -> pl.LazyFrame:
    """Opening balances, as the roll-forward of the day before the start."""
    return balances.select(
        *_KEY, "remainder", running_minor="balance_minor", reported_minor="balance_minor"
    ).with_columns(difference_minor=pl.lit(0, pl.Int64), left_out=False)


def roll_forward(
    before: pl.LazyFrame,
    postings: pl.LazyFrame,
    reported: pl.LazyFrame,
    basis: Basis,
    shards: Shards,
    *,
    has_remainders: bool = False,
) -> Iterator[pl.DataFrame]:
    """One row per balance that is reported, holds money or has postings. A balance first seen opens at zero."""

    def remainder(name: str) -> list[pl.Expr]:
        return [pl.col("remainder").alias(name)] if has_remainders else []

    piles = (
        before.select(*_KEY, _RUNNING, _DIFFERENCE, "left_out", *remainder("remainder"), unknown=_RUNNING.is_null()),
        postings.select(*_KEY, *remainder("posted_remainder"), postings_minor="amount_minor"),
        reported.select(*_KEY, *remainder("reported_remainder"), reported_minor="balance_minor"),
    )
    rolled = shards.map(RollForward(basis, has_remainders), shards.split("balance_id", *piles))
    return (tables["roll_forward"] for tables in rolled)


@dataclass(frozen=True)
class RollForward:
    basis: Basis
    has_remainders: bool = False

    def __call__(self, piles: list[pl.DataFrame]) -> Tables:
        balances = pl.concat(piles, how="diagonal").lazy().with_row_index("row").group_by(_KEY)
        # The previous day and the balances file have one row per balance, so `max` picks it.
        added = ["postings_minor", "posted_remainder"] if self.has_remainders else ["postings_minor"]
        sums = balances.agg(pl.exclude(*added, "row").max(), *map(total, added), pl.min("row"))
        figures = sums.collect().rechunk().sort("row")
        running, was_left_out = _RUNNING.fill_null(0) + pl.col("postings_minor"), pl.col("left_out").fill_null(False)
        earlier = pl.when(was_left_out & _REPORTED.is_not_null()).then(0).otherwise(_DIFFERENCE.fill_null(0))
        is_unknown = pl.col("unknown").fill_null(False) | (self.basis is Basis.WORK_BACK)
        if self.has_remainders:
            figures = remainders.roll_remainders(figures, is_unknown)
            running += pl.col("rounding_minor").fill_null(0)
        # An unknown running figure is worked back from the balance, and stays unknown until that is reported.
        figures = figures.with_columns(
            running_minor=pl.when(is_unknown).then(_REPORTED + earlier).otherwise(running),
            difference_minor=pl.when(is_unknown | (self.basis is Basis.CARRY))
            .then(earlier)
            .otherwise(running - _REPORTED.fill_null(0)),
            left_out=was_left_out if self.basis is Basis.CARRY else _REPORTED.is_null(),
        )
        matters = (
            _REPORTED.is_not_null() | _RUNNING.ne_missing(0) | (_DIFFERENCE != 0) | (pl.col("postings_minor") != 0)
        )
        if self.has_remainders:
            matters |= pl.any_horizontal(pl.col(remainders.COLUMNS).is_not_null())
        return {"roll_forward": ROLL_FORWARD.conform(figures.filter(matters))}


def sum_balances(balances: pl.LazyFrame) -> pl.DataFrame:
    """Of the `roll_forward` table, per currency: the sum of the reported balances, and of the `positive` ones alone."""
    sums = balances.group_by("currency").agg(amount_minor=total(_REPORTED), positive=total(_REPORTED.clip(0)))
    return sums.collect().sort("currency")


def assess_balances(day: Day, balances: pl.LazyFrame, sums: pl.DataFrame | None) -> Assessment:
    """`sums` are those of `sum_balances`, or None if no balances were reported."""
    off = balances.filter(_DIFFERENCE != 0).collect()
    if off.height:
        code = pl.when("left_out").then(BALANCE_MISSING.literal).otherwise(BALANCE_MISMATCH.literal)
        off = off.select("currency", code=code, subject="balance_id", amount_minor=_DIFFERENCE)
        off = off.with_columns(day.break_id(CODE, SUBJECT, CURRENCY))
    fractions = remainders.remainder_lines(day, balances, are_reported=sums is not None)
    if sums is None:
        return Assessment(findings=[off], proof_lines=fractions)
    reported = as_proof_lines(
        sums, CUSTOMER_BALANCES, source=pl.lit("balances"), item_id=pl.lit(f"balances/{day.date}")
    )
    return Assessment(findings=[off], proof_lines=[reported, *fractions])
