"""The likely cause of a break, and the remedy that goes with it, where the data shows one.

A cause is looked for when a break opens or its amount changes, and is then carried. It never moves a figure.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT
from recon_assets.engine.matching.bank.sums import MAX_RUN
from recon_schemas import controls, sides
from recon_schemas.break_codes import (
    AMOUNT_MISMATCH,
    BALANCE_MISMATCH,
    BANK_ENTRY_UNMATCHED,
    DUPLICATE_POSTING,
    FBO_MISMATCH,
    POSTED_NOT_SETTLED,
    SETTLED_NOT_POSTED,
    SETTLEMENT_NOT_FUNDED,
    TRANSFER_NOT_SETTLED,
    WRONG_CARD,
)
from recon_schemas.figures import UNEXPLAINED
from recon_schemas.money import major, total

_BREAK_ID, _CODE, _SUBJECT = pl.col("break_id"), pl.col("code"), pl.col("subject")
_OURS, _THEIRS = pl.col("ours"), pl.col("theirs")

_CARD_ITEMS = {POSTED_NOT_SETTLED.name, SETTLED_NOT_POSTED.name}
_MONEY_ITEMS = {TRANSFER_NOT_SETTLED.name, SETTLEMENT_NOT_FUNDED.name, BANK_ENTRY_UNMATCHED.name}
_EXPLAINED = {
    *_CARD_ITEMS,
    *_MONEY_ITEMS,
    DUPLICATE_POSTING.name,
    AMOUNT_MISMATCH.name,
    WRONG_CARD.name,
    BALANCE_MISMATCH.name,
}
_OF_OTHER_SIDES = {
    sides.LISTED: (
        "It is on the list of non-posted cash, and the bank has no entry for it.",
        "Trace the payment with the bank, or take it off the list.",
    ),
    sides.RELEASED: (
        "It left the list of non-posted cash, and was neither posted nor returned.",
        "Post it to its owner under the same id, or list it again.",
    ),
    sides.SALE: ("It is a sale of receivables that is not paid for.", "Have the buyer pay its price, quoting its id."),
}
_CARD_LINKS = (["arn"], ["network_txn_id"], ["card_id", "auth_code"], ["card_id", "transaction_date"])

_IS_FLIPPED = (_OURS == -_THEIRS) & (_OURS != 0)
_IS_SCALED = ((_OURS == _THEIRS * 100) | (_THEIRS == _OURS * 100)) & (_OURS != 0)
_SLIP = pl.when(_IS_FLIPPED).then(pl.lit("A flipped sign")).when(_IS_SCALED).then(pl.lit("A factor of 100"))
_SLIP_REMEDY = (
    pl.when(_IS_FLIPPED)
    .then(pl.lit("Send the file again with the sign put right. If every row is flipped, set the sign in a layout."))
    .otherwise(pl.lit("Send the file again with the amount put right. If it is all in cents, say so in a layout."))
)


@dataclass(frozen=True)
class Clues:
    proof: pl.DataFrame
    table: Callable[[str], pl.LazyFrame]
    """One of the day's tables. Each is read only if a new break calls for it."""
    matches_since: Callable[[date], pl.LazyFrame]


def explain(day: Day, breaks: pl.DataFrame, before: pl.DataFrame, clues: Clues) -> pl.DataFrame:
    """The `breaks` table with its causes filled in. `before` is the previous day's."""
    if breaks.is_empty():
        return breaks
    needs_cause = _CODE.is_in(_EXPLAINED) & (pl.col("status") != "resolved")
    same = ["break_id", "amount_minor"]
    both = _with_causes(breaks, before.filter(needs_cause).select(*same, "cause", "remedy", is_known=True), same)
    if (new := both.filter(needs_cause, pl.col("is_known").is_null())).height:
        looked_up = (rows for rows in _find_causes(day, new, breaks.filter(needs_cause), clues) if rows.height)
        if found := [rows.join(new, on="break_id", how="semi") for rows in looked_up]:
            causes = pl.concat(found).drop_nulls("cause").unique("break_id", keep="first")
            both = _with_causes(both, causes, ["break_id"])
    if clues.proof[UNEXPLAINED.minor].ne(0).any():
        both = _with_causes(both, _unexplained_money(day, clues.proof), ["break_id"])
    return both.drop("is_known")


def _with_causes(breaks: pl.DataFrame, causes: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    both = breaks.join(causes, on=key, how="left", maintain_order="left")
    told = both.with_columns(pl.coalesce(f"{name}_right", name).alias(name) for name in ("cause", "remedy"))
    return told.drop("cause_right", "remedy_right")


def _find_causes(day: Day, new: pl.DataFrame, standing: pl.DataFrame, clues: Clues) -> Iterator[pl.DataFrame]:
    """Rows of `break_id`, `cause` and `remedy`, the most telling first."""
    codes = set(new["code"].unique())
    if DUPLICATE_POSTING.name in codes:
        repeats = clues.table("open_items").drop_nulls("duplicate_of").collect()
        cause = pl.format("It repeats posting {}.", "duplicate_of")
        yield _say(repeats, cause, pl.format("Reverse posting {}, and let {} stand.", "item_id", "duplicate_of"))
    if codes & _CARD_ITEMS:
        yield from _slipped_cards(clues.table("open_items").filter(controls.CARD.rows))
    if codes & _MONEY_ITEMS:
        money = clues.table("open_items").filter(~controls.CARD.rows).collect()
        yield from _say_what_it_is(day, money.drop_nulls("break_id"))
        money = money.filter(~sides.ACH.rows)
        yield from _short_by_a_batch(day, money, new, clues)
        yield _slipped_pairs(_as_units(money), [])
    if codes & {AMOUNT_MISMATCH.name, WRONG_CARD.name}:
        yield from _explain_differences(new, clues)
    if BALANCE_MISMATCH.name in codes:
        yield from _explain_balances(new.filter(BALANCE_MISMATCH.rows), standing, clues)


def _say(rows: pl.DataFrame, cause: pl.Expr, remedy: pl.Expr | str | None, *ids: str) -> pl.DataFrame:
    """The cause, for the break in each of the columns `ids`. With no remedy, the code's own stands."""
    if rows.is_empty():
        return rows
    told = {"cause": cause, "remedy": remedy if isinstance(remedy, pl.Expr) else pl.lit(remedy, pl.String)}
    return pl.concat(rows.select(break_id=name, **told) for name in ids or ["break_id"])


def _say_what_it_is(day: Day, overdue: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """For an item that raises a transfer's or an entry's break, and calls for another remedy."""
    for side, (cause, remedy) in _OF_OTHER_SIDES.items():
        yield _say(overdue.filter(side.rows), pl.lit(cause), remedy)
    for account in overdue["account"].drop_nulls().unique().sort() if day.settings.bank_accounts else ():
        if role := day.settings.role_of(account):
            cause = f"It is in the {role} account, and may be one leg of a move whose other leg has not come."
            remedy = "Ask the bank for the other leg. If it is no move, post it or classify it as the program's funds."
            yield _say(overdue.filter(account=account), pl.lit(cause), remedy)


def _slipped_cards(items: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    links = sorted({name for link in _CARD_LINKS for name in link})
    rows = items.select("side", "item_id", "break_id", "currency", AMOUNT, *links).collect()
    ours, theirs = (
        rows["amount_minor"].filter(rows["side"] == side.name).unique() for side in (sides.LEDGER, sides.NETWORK)
    )
    # Most days have no two amounts that could be one another's slip.
    if pl.concat([-theirs, theirs * 100, theirs.filter(theirs % 100 == 0) // 100]).is_in(ours.implode()).any():
        yield from (_slipped_pairs(rows, link) for link in _CARD_LINKS)


def _as_units(money: pl.DataFrame) -> pl.DataFrame:
    """A settlement group counts as one item, under its own name."""
    name = pl.when(sides.LEDGER.rows).then(pl.coalesce("reference", "item_id")).otherwise("item_id")
    dated = pl.when(sides.BANK.rows).then("item_date")
    return money.group_by("side", "currency", dated, item_id=name).agg(total(AMOUNT), _BREAK_ID.min())


def _slipped_pairs(items: pl.DataFrame, link: list[str]) -> pl.DataFrame:
    """Open items that share the link, differ only in sign or by a factor of 100, and have no rival."""
    is_ours = sides.SIGN < 0
    # Such amounts have the same digits, which makes a key to join on.
    items = items.with_columns(digits=AMOUNT.abs().cast(pl.String).str.strip_chars_end("0"))
    key = [*link, "currency", "digits"]
    ours, theirs = (items.filter(side).drop_nulls(key).unique(key, keep="none") for side in (is_ours, ~is_ours))
    pairs = ours.rename({"amount_minor": "ours"}).join(theirs.rename({"amount_minor": "theirs"}), on=key)
    pairs = pairs.filter(_IS_FLIPPED | _IS_SCALED)
    for name in ("arn", "network_txn_id"):
        if name in items and name not in link:
            pairs = pairs.filter((pl.col(name) == pl.col(f"{name}_right")).fill_null(True))
    cause = pl.format(
        "{}: {} item {} is {}, and {} item {} is {}.",
        _SLIP, "side", "item_id", major("ours"), "side_right", "item_id_right", major("theirs"),
    )  # fmt: skip
    return _say(pairs, cause, _SLIP_REMEDY, "break_id", "break_id_right")


def _batch_runs(batches: pl.DataFrame) -> pl.DataFrame:
    """One row per run of consecutive open batches of a network and currency."""
    series = ["network", "currency"]
    batches = batches.select("row", "item_date", "amount_minor", "currency", network="reference")
    batches = batches.with_columns(nth=pl.int_range(pl.len()).over(series), through=AMOUNT.cum_sum().over(series))
    rows = batches.group_by(series).agg(rows="row")
    length = pl.col("nth_last") - pl.col("nth") + 1
    runs = batches.join(batches, on=series, suffix="_last").filter(length.is_between(1, MAX_RUN)).join(rows, on=series)
    return runs.select(
        *series,
        amount_minor=pl.col("through_last") - pl.col("through") + AMOUNT,
        first_date="item_date",
        last_date="item_date_last",
        batches=pl.col("rows").list.slice("nth", length),
    )


def _short_by_a_batch(day: Day, money: pl.DataFrame, new: pl.DataFrame, clues: Clues) -> Iterator[pl.DataFrame]:
    batches = money.filter(sides.BATCH.rows).drop_nulls("reference").sort("item_date", "position").with_row_index("row")
    if batches.is_empty():
        return
    cause = pl.format("Bank entry {} is short by one batch: {}, worth {}.", "entry", "batch", major("worth"))

    # With a batch from the middle of a run left out, the entry matches nothing.
    entries = money.filter(sides.BANK.rows).select("currency", paid=AMOUNT, entry="item_id", entry_break="break_id")
    if entries.height and batches.height > 2:
        runs = _batch_runs(batches).with_columns(row=pl.col("batches").list.slice(1, pl.col("batches").list.len() - 2))
        left_out = batches.select("row", batch="item_id", worth=AMOUNT)
        runs = runs.filter(pl.col("batches").list.len() > 2).explode("row").join(left_out, on="row")
        short = runs.with_columns(paid=AMOUNT - pl.col("worth")).join(entries, on=["currency", "paid"])
        short = short.unique(["entry", "currency"], keep="none").drop("row").explode("batches").sort("entry")
        short = short.join(batches, left_on="batches", right_on="row", maintain_order="left")
        remedy = pl.format("Match {} to the batches it covers, and ask the bank to fund {}.", "entry", "batch")
        yield _say(short, cause, remedy, "break_id", "entry_break")

    # With the first or last left out, it funds the others that fall due on the same business day.
    if (late := batches.join(new, on="break_id", how="semi")).is_empty():
        return
    first: date = late.select(pl.min("item_date")).item()
    funded = clues.matches_since(first - timedelta(1)).filter(~pl.col("undone"), controls.SETTLEMENT.rows).collect()
    funded = funded.filter(sides.BATCH.rows).join(
        funded.filter(sides.BANK.rows).select("match_id", entry="item_id"), on="match_id"
    )
    next_day = replace(day.calendar, window_days=1)
    late, funded = (
        rows.with_columns(next_day.due_dates(rows["item_date"]), network=pl.col("item_id").str.replace("/[^/]*$", ""))
        for rows in (late, funded)
    )
    beside = late.join(funded.select("network", "currency", "due_on", "entry"), on=["network", "currency", "due_on"])
    beside = beside.with_columns(batch="item_id", worth=AMOUNT).sort("entry")
    yield _say(beside, cause, pl.format("Ask the bank to fund {}, which {} left out.", "batch", "entry"))


def _explain_differences(new: pl.DataFrame, clues: Clues) -> Iterator[pl.DataFrame]:
    key = ["code", "subject", "currency", "amount_minor"]
    rows = clues.table("differences").collect().unique(key, keep="none").join(new.select(*key, "break_id"), on=key)
    yield _say(rows.filter(WRONG_CARD.rows), pl.format("The network names card {}.", "card_id"), None)
    rows = rows.filter(AMOUNT_MISMATCH.rows).with_columns(ours="ledger_minor", theirs=pl.col("ledger_minor") + AMOUNT)
    both = pl.format("ledger has {}, and the other side {}.", major("ours"), major("theirs"))
    yield _say(rows.filter(_IS_FLIPPED | _IS_SCALED), pl.format("{}: the {}", _SLIP, both), _SLIP_REMEDY)

    if (sums := rows.filter(controls.TRANSFER.rows)).height:
        amount = ["currency", "amount_minor"]
        strays = _as_units(clues.table("open_items").filter(controls.TRANSFER.rows, sides.LEDGER.rows).collect())
        strays = strays.unique(amount, keep="none").select(*amount, "item_id")
        cause = pl.format("The bank's entry differs by exactly {}, which has no entry of its own.", "item_id")
        remedy = pl.format("Send {} again under settlement group {}.", "item_id", "subject")
        yield _say(sums.join(strays, on=amount), cause, remedy)
    yield _say(rows, pl.format("The {}", both), None)


def _explain_balances(new: pl.DataFrame, standing: pl.DataFrame, clues: Clues) -> Iterator[pl.DataFrame]:
    new = new.select("break_id", "currency", "subject", AMOUNT)
    off = standing.filter(BALANCE_MISMATCH.rows).unique(["currency", "amount_minor"], keep="none")
    opposite = off.select("currency", -AMOUNT, other=_SUBJECT)
    pairs = new.join(off, on="break_id", how="semi").join(opposite, on=["currency", "amount_minor"])
    cause = pl.format("Balance {} went off by the opposite amount: money moved between the two.", "other")
    remedy = pl.format("Send the transfer between {} and {}, or correct a posting's balance id.", "subject", "other")
    yield _say(pairs, cause, remedy)

    is_off = pl.col("balance_id").is_in(new["subject"].implode())
    figures = (
        clues.table("roll_forward")
        .filter(is_off)
        .select("currency", subject="balance_id", ours="running_minor", theirs="reported_minor")
    )
    slipped = new.join(figures.collect(), on=["subject", "currency"]).filter(_IS_FLIPPED | _IS_SCALED)
    cause = pl.format("{}: the postings lead to {}, and {} is reported.", _SLIP, major("ours"), major("theirs"))
    yield _say(slipped, cause, _SLIP_REMEDY)

    postings = (
        clues.table("transactions")
        .filter(is_off)
        .select("currency", "transaction_id", subject="balance_id", ours=AMOUNT)
    )
    rows = new.join(postings.collect(), on=["subject", "currency"]).with_columns(theirs=_OURS - AMOUNT)
    rows = rows.filter(_IS_FLIPPED | _IS_SCALED | (_THEIRS == 0) | (_THEIRS == 2 * _OURS)).unique(
        "break_id", keep="none"
    )
    moved = pl.format(
        "{}: posting {} is {}, and moved the balance by {}.", _SLIP, "transaction_id", major("ours"), major("theirs")
    )
    yield _say(rows.filter(_IS_FLIPPED | _IS_SCALED), moved, _SLIP_REMEDY)
    how = pl.when(_THEIRS == 0).then(pl.lit("leaves out")).otherwise(pl.lit("counts twice"))
    cause = pl.format("The reported balance {} posting {}.", how, "transaction_id")
    yield _say(rows, cause, pl.format("Correct the balance, so that it counts {} once.", "transaction_id"))


def _unexplained_money(day: Day, proof: pl.DataFrame) -> pl.DataFrame:
    """The proof has given the cause already."""
    unexplained = proof.filter(pl.col(UNEXPLAINED.minor) != 0)
    return unexplained.select(
        day.break_id(FBO_MISMATCH.literal, pl.col("currency")),
        cause=pl.lit(None, pl.String),
        remedy=pl.lit("Check the opening figures with `tieout init --opening-figures`, and work any other breaks."),
    )
