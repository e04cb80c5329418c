"""A break's life: it opens, may be accepted or written off, and resolves itself when its cause goes."""

from collections.abc import Sequence

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.findings import CODE, CURRENCY, SUBJECT
from recon_assets.engine.items import stack
from recon_assets.engine.proof.write_offs import less_write_offs
from recon_schemas.break_codes import BREAK_CODES, DECISION_REVIEW
from recon_schemas.tables.proof import BREAKS, FINDINGS

_STATUS, _BREAK_ID = pl.col("status"), pl.col("break_id")
_REMEDY = CODE.replace_strict({name: code.remedy for name, code in BREAK_CODES.items()})
_FOR_GOOD, _UNTIL_PROVED = (
    CODE.is_in([name for name, code in BREAK_CODES.items() if code.stands == how])
    for how in ("for_good", "until_proved")
)


def track_breaks(
    day: Day,
    *,
    before: pl.DataFrame,
    findings: pl.DataFrame,
    write_offs: pl.DataFrame,
    proof: pl.DataFrame,
    unfit_decisions: Sequence[int],
) -> pl.DataFrame:
    """The `breaks` table: those that stand, and those of the day `before` that no longer do."""
    before = before.filter(_STATUS != "resolved")
    findings = stack(FINDINGS, [findings, _carried_over(before, proof)])
    to_review = [*unfit_decisions, *_unfit_acceptances(day, findings, write_offs)]
    findings = stack(FINDINGS, [findings, _ask_for_review(day, to_review)])
    if before.is_empty() and findings.is_empty():
        return before
    findings = findings.unique("break_id", keep="first", maintain_order=True)
    breaks = _open_or_accepted(day, less_write_offs(findings, write_offs))
    if write_offs.height:
        borne = findings.join(breaks, on="break_id", how="anti").with_columns(status=pl.lit("written_off"))
        breaks = pl.concat([breaks, borne])
    past = before.select("break_id", "opened_on", "resolved_on")
    breaks = breaks.join(past, on="break_id", how="left", validate="1:1").with_columns(
        pl.col("opened_on").fill_null(day.date),
        resolved_on=pl.when(status="written_off").then(pl.col("resolved_on").fill_null(day.date)),
        remedy=_REMEDY,
    )
    gone = before.join(findings, on="break_id", how="anti")
    gone = gone.with_columns(status=pl.lit("resolved"), resolved_on=day.date)
    return stack(BREAKS, [breaks, gone]).sort("opened_on", "break_id")


def _carried_over(before: pl.DataFrame, proof: pl.DataFrame) -> pl.DataFrame:
    """Yesterday's breaks that stand whether or not a control finds them today."""
    if before.is_empty():
        return before
    is_unproved = CURRENCY.is_in(proof.filter(status="not_run")["currency"].implode())
    return before.filter(_FOR_GOOD | (_UNTIL_PROVED & is_unproved))


def _unfit_acceptances(day: Day, findings: pl.DataFrame, write_offs: pl.DataFrame) -> list[int]:
    """The day's decisions to accept a break that stands at another amount. One that is gone needs no review."""
    decisions = day.decided_today("accept")
    if not decisions:
        return []
    named = less_write_offs(findings, write_offs).filter(_BREAK_ID.is_in([each.break_id for each in decisions]))
    amounts = {row["break_id"]: row["amount_minor"] for row in named.iter_rows(named=True)}
    return [each.id for each in decisions if amounts.get(each.break_id, each.amount_minor) != each.amount_minor]


def _ask_for_review(day: Day, decision_ids: list[int]) -> pl.DataFrame:
    rows = FINDINGS.from_rows([{"code": DECISION_REVIEW.name, "subject": str(number)} for number in decision_ids])
    return rows.with_columns(day.break_id(CODE, SUBJECT)) if decision_ids else rows


def _open_or_accepted(day: Day, findings: pl.DataFrame) -> pl.DataFrame:
    """An acceptance holds until its date, and only for the amount that was accepted."""
    accepted = [
        {"break_id": each.break_id, "amount_minor": each.amount_minor, "status": "accepted"}
        for each in day.decisions
        if each.until and day.date <= each.until
    ]
    if not accepted:
        return findings.with_columns(status=pl.lit("open"))
    pins = BREAKS.from_rows(accepted).select("break_id", "amount_minor", "status").unique()
    both = findings.join(pins, on=["break_id", "amount_minor"], how="left", nulls_equal=True, validate="1:1")
    return both.with_columns(_STATUS.fill_null("open"))
