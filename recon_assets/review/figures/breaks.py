"""A day's breaks, counted and summed."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import polars as pl

from recon_assets.review.history import Record
from recon_schemas.break_codes import BREAK_CODES, FBO_MISMATCH, BreakCode
from recon_schemas.money import total
from recon_schemas.tables.proof import STANDS

LARGEST = 10
"""Breaks listed per currency."""

_AMOUNT, _STATUS, _CONTROL = pl.col("amount_minor"), pl.col("status"), pl.col("control")
_CONTROL_OF_CODE = pl.col("code").replace_strict(
    {name: code.control.name for name, code in BREAK_CODES.items() if code.control},
    default=None,
    return_dtype=pl.String,
)


class BreakSum(NamedTuple):
    """The standing breaks of one code and currency. Amounts of each sign are added up apart, so none cancel out."""

    code: BreakCode
    currency: str | None
    breaks: int
    positive: int
    negative: int
    oldest: date


class BreakCounts(NamedTuple):
    open: int
    accepted: int
    opened_today: int
    resolved_today: int
    written_off_today: int

    @property
    def standing(self) -> int:
        return self.open + self.accepted


@dataclass(frozen=True)
class BreakFigures:
    day: date
    breaks: pl.LazyFrame
    findings: pl.LazyFrame

    @cached_property
    def counts(self) -> BreakCounts:
        counts = self.breaks.select(
            open=_STATUS == "open",
            accepted=_STATUS == "accepted",
            opened_today=STANDS & (pl.col("opened_on") == self.day),
            resolved_today=_STATUS == "resolved",
            written_off_today=self._is_written_off_today,
        )
        return BreakCounts(**counts.sum().collect().row(0, named=True))

    @cached_property
    def sums(self) -> list[BreakSum]:
        return _sums(self._sums_by_control)

    def sums_under(self, control: str | None) -> list[BreakSum]:
        """Of the breaks that fail this control. With None, of those that fail no control."""
        return _sums([row for row in self._sums_by_control if row["control"] == control])

    @cached_property
    def largest(self) -> list[Record]:
        """The largest standing breaks of each currency, since amounts in two currencies cannot be ranked."""
        return _largest(self._largest_by_control)

    def largest_under(self, control: str | None) -> list[Record]:
        return _largest([row for row in self._largest_by_control if row["control"] == control])

    @cached_property
    def written_off_today(self) -> list[Record]:
        """The largest. The `breaks` table goes on listing a write-off for as long as its cause is there."""
        return _largest(_top(self.breaks.filter(self._is_written_off_today), "currency"))

    @property
    def _is_written_off_today(self) -> pl.Expr:
        return (_STATUS == "written_off") & (pl.col("resolved_on") == self.day)

    @cached_property
    def _standing(self) -> pl.LazyFrame:
        """With the control that each fails: its code's, unless its finding names another."""
        standing = self.breaks.filter(STANDS)
        others = self.findings.filter(_CONTROL.ne_missing(_CONTROL_OF_CODE)).select("break_id", "control").collect()
        if others.is_empty():
            return standing.with_columns(control=_CONTROL_OF_CODE)
        standing = standing.join(others.lazy(), on="break_id", how="left", validate="m:1")
        return standing.with_columns(_CONTROL.fill_null(_CONTROL_OF_CODE))

    @cached_property
    def _sums_by_control(self) -> list[Record]:
        sums = self._standing.group_by("control", "code", "currency").agg(
            breaks=pl.len(),
            positive=total(_AMOUNT.clip(lower_bound=0)),
            negative=total(_AMOUNT.clip(upper_bound=0)),
            oldest=pl.min("opened_on"),
        )
        return sums.collect().to_dicts()

    @cached_property
    def _largest_by_control(self) -> list[Record]:
        # FBO_MISMATCH only sums up the others.
        return _top(self._standing.filter(~FBO_MISMATCH.rows), "control", "currency")


def _sums(rows: list[Record]) -> list[BreakSum]:
    """Adds up the rows of a code that fails several controls."""
    groups: dict[tuple[str, str], list[Record]] = {}
    for row in rows:
        groups.setdefault((row["currency"] or "", row["code"]), []).append(row)
    return [
        BreakSum(
            code=BREAK_CODES[code],
            currency=currency or None,
            oldest=min(row["oldest"] for row in group),
            **{name: sum(row[name] for row in group) for name in ("breaks", "positive", "negative")},
        )
        for (currency, code), group in sorted(groups.items())
    ]


def _top(breaks: pl.LazyFrame, *group: str) -> list[Record]:
    """The table is in order of age, so of two equal amounts the older is taken."""
    rank = _AMOUNT.abs().fill_null(0).rank("ordinal", descending=True).over(group)
    return breaks.filter(rank <= LARGEST).collect().to_dicts()


def _largest(rows: list[Record]) -> list[Record]:
    by_currency: dict[str, list[Record]] = {}
    for row in sorted(rows, key=lambda row: (-abs(row["amount_minor"] or 0), row["opened_on"], row["break_id"])):
        by_currency.setdefault(row["currency"] or "", []).append(row)
    return [row for _, of_currency in sorted(by_currency.items()) for row in of_currency[:LARGEST]]
