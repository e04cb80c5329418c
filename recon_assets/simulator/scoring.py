"""Compares a reconciliation's exports with a scenario's answers."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import polars as pl

from recon_assets.simulator.answers import Answers, Break, Finding, Proof
from recon_assets.simulator.parts.ach import settlement_of

_BESIDE_THE_PROOF = (
    "DUPLICATE_ID", "AVAILABLE_MISMATCH", "SETTLEMENT_ACCOUNT_NOT_DRAINED", "RESERVE_BELOW_FLOOR",
    "RECEIVABLE_NOT_SOLD",
)  # fmt: skip
"""The breaks that say nothing of whether the money is there."""


class Score(NamedTuple):
    precision: float
    """The share of the matches made that are true."""
    recall: float
    """The share of the true matches that were made."""


def score_matches(made: pl.DataFrame, pairs: pl.DataFrame) -> Score:
    """`made` has the `match_id` and `item_id` of each item of each card match. Twins may swap partners."""
    if made["item_id"].n_unique() < made.height:
        raise ValueError("an item is matched twice")
    twin = pl.concat_str("side", "twin")
    truth = pairs.lazy().select("pair", "item_id", stands_for=pl.coalesce(twin, "item_id").hash())

    def kinds(items: pl.LazyFrame, match: str) -> pl.LazyFrame:
        # The sum of the items' hashes names a match whatever their order; shortened, they cannot overflow.
        return items.group_by(match).agg(kind=(pl.col("stands_for") // 2**16).sum()).group_by("kind").len()

    found = made.lazy().join(truth, on="item_id", how="left")
    found = found.with_columns(pl.coalesce("stands_for", pl.col("item_id").hash()))
    both = kinds(found, "match_id").join(kinds(truth, "pair"), on="kind")
    right = both.select(pl.min_horizontal("len", "len_right").sum()).collect().item()
    made_count, true_count = made["match_id"].n_unique(), pairs["pair"].n_unique()
    return Score(right / made_count if made_count else 1.0, right / true_count if true_count else 1.0)


def wrong_breaks(exported: pl.DataFrame, answers: Answers, as_of: date | None = None) -> Iterator[str]:
    """Each break that is missed, false, or not as planted."""
    expected = answers.breaks(as_of)
    for row in exported.iter_rows(named=True):
        finding = Finding(row["code"], row["subject"], row["currency"])
        found = Break(row["amount_minor"], row["status"], row["opened_on"], row["resolved_on"])
        known = expected.pop(finding, None)
        if known is None:
            yield f"false break: {finding} {found}"
        elif known != (found._replace(amount=known.amount) if known.status == "resolved" else found):
            yield f"wrong break: {finding} is {found}, and should be {known}"
    yield from (f"missed break: {finding} {known}" for finding, known in expected.items())


def wrong_proofs(exported: pl.DataFrame, answers: Answers, as_of: date | None = None) -> Iterator[str]:
    """Each day and currency whose figures are not the true ones."""
    found = {
        (row["date"], row["currency"]): Proof(*(row.get(f"{figure}_minor") or 0 for figure in Proof._fields))
        for row in exported.iter_rows(named=True)
    }
    expected = {key: proof for key, proof in answers.proofs.items() if key[0] <= (as_of or answers.scenario.last)}
    for day, currency in sorted(found.keys() | expected.keys()):
        if found.get((day, currency)) != expected.get((day, currency)):
            yield f"{currency} on {day} is {found.get((day, currency))}, and should be {expected.get((day, currency))}"


def wrong_bank_matches(made: pl.DataFrame, answers: Answers) -> Iterator[str]:
    """Each match of transfers, batches and entries whose items are not all of one payment. `made` is the export."""
    payment_of = {item: number for number, payment in enumerate(answers.payments) for item in payment}
    side, item = pl.col("side"), pl.col("item_id")
    name = (
        pl.when(side == "batch")
        .then(pl.format("{} {}", item, "currency"))
        .when(side == "ach_settlement")
        .then(pl.format(settlement_of("{}"), item))
        .otherwise(item)
    )
    matches = (
        made.filter(~pl.col("control").is_in(["card", "interchange"])).group_by("match_id", "rule").agg(items=name)
    )
    for match in matches.sort("match_id").iter_rows(named=True):
        if len({payment_of.get(item, item) for item in match["items"]}) > 1:
            yield f"wrong match: {match}"


def names_of_ach_ids(entries: pl.DataFrame) -> dict[str, str]:
    """From the `ach` table: the trace number by which the answers know each entry, and each batch."""
    batches = entries.group_by("batch_id").agg(pl.min("trace_number"))
    return dict(entries.select("entry_id", "trace_number").iter_rows()) | dict(batches.iter_rows())


def wrong_verdicts(exported: pl.DataFrame, answers: Answers) -> Iterator[str]:
    """Each day and currency that is called reconciled while a break about its money stands, or the reverse."""
    for row in exported.iter_rows(named=True):
        standing = answers.standing[row["date"]]
        is_broken = any(each.currency == row["currency"] and each.code not in _BESIDE_THE_PROOF for each in standing)
        if row["status"] != ("breaks" if is_broken else "reconciled"):
            yield f"{row['currency']} on {row['date']} is called {row['status']}"
