"""The receivables control: what the bank lent is sold in time, and no more is sold than it holds."""

from collections.abc import Callable

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.findings import CODE, CURRENCY, SUBJECT, Assessment, as_proof_lines
from recon_assets.engine.items import AMOUNT
from recon_schemas import figures, kinds
from recon_schemas.break_codes import RECEIVABLE_NOT_SOLD, RECEIVABLE_OVERSOLD, BreakCode
from recon_schemas.declared import rows_of
from recon_schemas.money import major, total


def sum_receivables(receivables: pl.LazyFrame) -> pl.DataFrame:
    """Of the `receivables` table, per currency."""
    sums = receivables.group_by("currency").agg(
        total(pl.col("held_minor", "sold_minor", "charges_minor", "to_program_minor"))
    )
    return sums.collect().sort("currency")


def assess_receivables(
    day: Day, receivables: pl.LazyFrame, sums: pl.DataFrame, findings_before: Callable[[], pl.LazyFrame]
) -> Assessment:
    """While a file is missing that may hold a posting or a sale, yesterday's findings stand and none is added."""

    def found(code: BreakCode, part: str, cause: pl.Expr) -> pl.DataFrame:
        rows = receivables.filter(pl.col(part) != 0)
        rows = rows.select(code.literal, CURRENCY, subject="balance_id", amount_minor=part, cause=cause)
        return rows.with_columns(day.break_id(CODE, SUBJECT, CURRENCY)).collect()

    held = pl.format(
        "The bank holds {} of this balance's debt, and has sold {}.", major("held_minor"), major("sold_minor")
    )
    not_credit = pl.lit('A sales file came, and the settings do not say ledger = "credit".')
    unsold = found(RECEIVABLE_NOT_SOLD, "unsold_minor", held)
    oversold = found(RECEIVABLE_OVERSOLD, "oversold_minor", held if day.settings.is_credit else not_credit)
    every_balance = pl.lit(f"receivables/{day.date}")
    lines = [
        as_proof_lines(
            sums.filter(pl.col(part) != 0), figure, source=pl.lit(source), item_id=every_balance, amount=pl.col(part)
        )
        for figure, source, part in (
            (figures.RECEIVABLES_SOLD, "receivables", "sold_minor"),
            (figures.PROGRAM_FUNDS, "collected_on_sold_debt", "to_program_minor"),
        )
    ]
    if not any(gap.kind in (kinds.TRANSACTIONS.name, kinds.SALES.name) for gap in day.gaps):
        return Assessment(findings=[unsold, oversold], proof_lines=lines)

    standing = findings_before().filter(rows_of(RECEIVABLE_NOT_SOLD, RECEIVABLE_OVERSOLD)).collect()
    in_breaks = standing.filter(RECEIVABLE_OVERSOLD.rows).with_columns(-AMOUNT).select(oversold.columns)
    by_balance = pl.concat([oversold, in_breaks]).group_by(CODE, SUBJECT, CURRENCY, maintain_order=True)
    waiting = by_balance.agg(total(AMOUNT)).filter(AMOUNT != 0)
    lines.append(as_proof_lines(waiting, figures.IN_TRANSIT, source=CODE, item_id=SUBJECT))
    return Assessment(findings=[standing], proof_lines=lines)
