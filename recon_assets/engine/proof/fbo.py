"""The FBO proof: the bank's balance equals the sum of the other figures, of which `unexplained` is what is left."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.findings import CODE, CURRENCY, HOLDS_MONEY, as_proof_lines
from recon_assets.engine.gaps import gaps_that_stop, list_awaited
from recon_assets.engine.items import AMOUNT, stack
from recon_assets.engine.proof.cover import PROGRAM_DEBIT_DAYS, cover_of, high_program_debits
from recon_assets.engine.proof.write_offs import less_write_offs
from recon_schemas import controls, kinds
from recon_schemas.break_codes import (
    FBO_MISMATCH,
    FBO_SHORTFALL,
    PROGRAM_DEBITS_HIGH,
    PROGRAM_FUNDS_OVERDRAWN,
    BreakCode,
)
from recon_schemas.currencies import to_major
from recon_schemas.figures import (
    BANK_INCOME,
    CONVERSION,
    CUSTOMER_BALANCES,
    FBO_BALANCE,
    IN_BREAKS,
    IN_TRANSIT,
    ITEMISED,
    NON_POSTED,
    PROGRAM_FUNDS,
    SHARES,
    UNEXPLAINED,
)
from recon_schemas.money import total
from recon_schemas.tables.proof import FBO_PROOF, FINDINGS, PROOF_ITEMS

_SOURCE = pl.col("source")
_SUMS = [
    *(total(AMOUNT.filter(figure.rows)).alias(figure.minor) for figure in ITEMISED),
    total(AMOUNT.filter(_SOURCE == "written_off")).alias("written_off_minor"),
    total(AMOUNT.filter(_SOURCE == "program_posting")).alias("program_debits_minor"),
    total(AMOUNT.filter(IN_BREAKS.rows).clip(lower_bound=0)).alias("owed_in_breaks_minor"),
    total(AMOUNT.filter(IN_BREAKS.rows).clip(upper_bound=0)).alias("lacking_in_breaks_minor"),
    IN_BREAKS.rows.any().alias("has_breaks"),
    (_SOURCE.is_in(["bank_entry", "program_account", "written_off"]) & (AMOUNT < 0)).any().alias("has_withdrawal"),
    FBO_BALANCE.rows.any().alias("has_statement"),
]


def list_lines(of_controls: Sequence[pl.DataFrame], findings: pl.DataFrame, write_offs: pl.DataFrame) -> pl.DataFrame:
    """The controls' own lines, then one for each write-off and for each finding that holds money."""
    break_id = pl.col("break_id")
    written_off = as_proof_lines(write_offs, PROGRAM_FUNDS, source=pl.lit("written_off"), item_id=break_id)
    in_breaks = less_write_offs(findings.filter(HOLDS_MONEY), write_offs)
    return stack(
        PROOF_ITEMS, [*of_controls, written_off, as_proof_lines(in_breaks, IN_BREAKS, source=CODE, item_id=break_id)]
    )


@dataclass(frozen=True, kw_only=True)
class Customers:
    """What the cover needs to know of the reported balances, per currency."""

    positive_balances: dict[str, int]
    spent_uncollected: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Credit:
    """What the proof needs to know of a credit ledger, per currency."""

    held: dict[str, int]
    charges: dict[str, int]
    """Fees and interest that are in program funds, though customers have not paid them."""
    overdrawn_before: Set[str]
    """The currencies in which PROGRAM_FUNDS_OVERDRAWN stood when last proved."""


@dataclass(frozen=True, kw_only=True)
class Proof:
    table: pl.DataFrame
    """The `fbo_proof` table: one row per currency."""
    findings: pl.DataFrame
    """What is wrong with the proof as a whole, in the currencies in which it ran."""


def prove(
    day: Day, lines: pl.LazyFrame, customers: Customers | None, earlier: pl.DataFrame, credit: Credit | None = None
) -> Proof:
    """`customers` is None if no balances were reported. `earlier` are the proofs of the last 30 days, oldest first."""
    # Most lines are items in transit, so each figure's lines are first brought down to a few sums.
    few = lines.group_by("currency", "figure", "source", is_positive=AMOUNT > 0).agg(total(AMOUNT)).collect()
    sums = few.group_by("currency").agg(_SUMS).sort("currency")
    has_statement = sums["has_statement"].any()
    history = earlier.select("business_date", "currency", CUSTOMER_BALANCES.minor, "program_debits_minor").to_dicts()
    rows, findings = [], []
    for row in sums.drop("has_statement").iter_rows(named=True):
        currency, has_breaks, has_withdrawal = row["currency"], row.pop("has_breaks"), row.pop("has_withdrawal")
        row["business_date"] = day.date
        if credit:
            row["receivables_held_minor"] = credit.held.get(currency, 0)
        if not has_statement or day.lacks(kinds.FBO, currency=currency):
            row[FBO_BALANCE.minor] = None
        if customers is None:
            row[CUSTOMER_BALANCES.minor] = None
        else:
            row["positive_balances_minor"] = customers.positive_balances.get(currency, 0)
            row["spent_uncollected_minor"] = customers.spent_uncollected.get(currency, 0)
        if is_known := None not in row.values():
            explained = sum(row[figure.minor] for figure in SHARES if figure is not UNEXPLAINED)
            row[UNEXPLAINED.minor] = row[FBO_BALANCE.minor] - explained

        awaited = [gap.subject for gap in gaps_that_stop(day, controls.FBO_PROOF, currency)]
        if awaited or not is_known:
            row |= {"status": "not_run", "waiting_for": list_awaited(awaited)}
        else:
            row["cover_minor"] = cover_of(row)
            found = list(_find_faults(day, row, [each for each in history if each["currency"] == currency]))
            if credit and (has_withdrawal or currency in credit.overdrawn_before):
                found += _find_overdraft(row, credit)
            # A break with no amount, such as a wrong card, is still a break.
            row["status"] = "breaks" if found or has_breaks else "reconciled"
            findings += found
        rows.append(row)
    found_rows = FINDINGS.from_rows(findings)
    return Proof(
        table=FBO_PROOF.from_rows(rows),
        findings=found_rows.with_columns(day.break_id(CODE, CURRENCY)) if findings else found_rows,
    )


def _finding(currency: str, code: BreakCode, amount: int, cause: str) -> dict[str, Any]:
    return {"code": code.name, "subject": currency, "currency": currency, "amount_minor": amount, "cause": cause}


def _find_overdraft(proof: dict[str, Any], credit: Credit) -> Iterator[dict[str, Any]]:
    """On a credit ledger the cover does not notice a withdrawal, since the money that is taken is the bank's."""
    currency = proof["currency"]
    funds = proof[PROGRAM_FUNDS.minor] + min(proof[BANK_INCOME.minor], 0) + min(proof[CONVERSION.minor], 0)
    if (own := funds - credit.charges.get(currency, 0)) < 0:
        cause = f"Without charges that are not yet paid, its own funds are {to_major(own, currency, grouped=True)}."
        yield _finding(currency, PROGRAM_FUNDS_OVERDRAWN, own, cause)


def _find_faults(day: Day, proof: dict[str, Any], earlier: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    currency = proof["currency"]

    def shown(minor: int) -> str:
        return to_major(minor, currency, grouped=True)

    finding = partial(_finding, currency)
    owed, lacking, unexplained = (
        proof["owed_in_breaks_minor"],
        proof["lacking_in_breaks_minor"],
        proof[UNEXPLAINED.minor],
    )
    if owed or lacking or unexplained:
        # Every later movement is an item or a difference, so what is unexplained was there from the start.
        causes = []
        if unexplained:
            causes.append(f"{shown(unexplained)} is unexplained, which points to the opening figures.")
        if owed or lacking:
            causes.append(f"Breaks hold {shown(owed)} that is owed and {shown(-lacking)} that is lacking.")
        yield finding(FBO_MISMATCH, proof[IN_BREAKS.minor] + unexplained, " ".join(causes))
    if proof["cover_minor"] < 0:
        cause = (
            f"The account holds {shown(proof[FBO_BALANCE.minor])}, with {shown(proof[IN_TRANSIT.minor])} in transit "
            f"and {shown(owed)} owed in breaks. Customers could withdraw {shown(proof['positive_balances_minor'])}, "
            f"and have spent {shown(proof['spent_uncollected_minor'])} of credits that the bank has not booked."
        )
        if non_posted := proof[NON_POSTED.minor]:
            cause += f" Another {shown(non_posted)} is non-posted cash."
        if lent := proof.get("receivables_held_minor"):
            cause += f" The bank has lent {shown(lent)} out of the account."
        yield finding(FBO_SHORTFALL, proof["cover_minor"], cause)
    # The rule protects deposits. Interest and fees are a large share of many an honest debt.
    if not day.settings.is_credit and (high := high_program_debits(day, [*earlier, proof])):
        cause = (
            f"In {PROGRAM_DEBIT_DAYS} days, program postings took a net {shown(high.debits)} from balances of "
            f"{shown(high.balances_before)}. The limit is {day.settings.program_debits_percent:f}%."
        )
        yield finding(PROGRAM_DEBITS_HIGH, -high.debits, cause)
