"""When an open item stops being in transit, and when it waits for a file instead."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT, CARD_IDS, IDENTITY
from recon_assets.engine.shards import Shard, Shards, Tables, in_memory
from recon_assets.engine.windows import due_on
from recon_schemas import controls, kinds, rails, sides
from recon_schemas.break_codes import (
    DUPLICATE_POSTING,
    INTERNAL_IMBALANCE,
    NETWORK_TOTALS_MISMATCH,
)
from recon_schemas.declared import rows_of
from recon_schemas.tables.matching import OPEN_ITEMS

DUPLICATE_DAYS = 7
"""How long before a posting its original is looked for."""

_IS_CARD = controls.CARD.rows
_IS_POSTING = sides.LEDGER.rows
_IS_GROUP = rows_of(sides.LEDGER, sides.INTERCHANGE, sides.ACH_SETTLEMENT) & ~_IS_CARD & (pl.col("reference") != "")

_OVERDUE_CODES = {
    f"{side.name} {control.name}": code.name for side in sides.SIDES.values() for control, code in side.overdue.items()
}
ITEM_CODE = (
    pl.when(pl.col("duplicate_of").is_not_null())
    .then(DUPLICATE_POSTING.literal)
    .otherwise(pl.format("{} {}", "side", "control").replace_strict(_OVERDUE_CODES, return_dtype=pl.String))
)
"""The break that an overdue item raises. A side and control that no declaration pairs is an error."""
ITEM_SUBJECT = pl.when(_IS_GROUP).then("reference").otherwise("item_id")

# The open items, and the differences, that a missing file of each kind could explain: it may hold an item's partner,
# or its reversal.
_ITEMS_WAITING = {
    kinds.TRANSACTIONS.name: ~rows_of(sides.BATCH, sides.INTERCHANGE, sides.SALE, sides.ACH_SETTLEMENT),
    kinds.NETWORK.name: rows_of(sides.BATCH, sides.BANK, sides.INTERCHANGE) | _IS_CARD,
    kinds.NETWORK_TOTALS.name: (_IS_POSTING & _IS_CARD & pl.col("reference").is_not_null())
    | rows_of(sides.BATCH, sides.BANK, sides.INTERCHANGE),
    kinds.FBO.name: ~_IS_CARD & ~sides.ACH.rows,
    kinds.SALES.name: sides.BANK.rows,
    kinds.ACH.name: ~_IS_CARD & (rails.ACH.rows | pl.col("rail").is_null()) & ~controls.INTERCHANGE.rows,
}
_IS_OF_SUMS = pl.col("subject").eq_missing(pl.col("link")) & (_IS_CARD | (pl.col("item_date") >= pl.col("file_date")))
_IS_OF_THAT_BATCH = NETWORK_TOTALS_MISMATCH.rows & (pl.col("item_date") == pl.col("file_date"))
_IS_LATER_IMBALANCE = INTERNAL_IMBALANCE.rows & (pl.col("item_date") >= pl.col("file_date"))
_DIFFERENCES_WAITING = {
    kinds.TRANSACTIONS.name: (_IS_OF_SUMS & ~controls.SETTLEMENT.rows) | _IS_LATER_IMBALANCE,
    kinds.NETWORK.name: _IS_OF_THAT_BATCH | (_IS_OF_SUMS & controls.SETTLEMENT.rows),
    kinds.NETWORK_TOTALS.name: (_IS_OF_SUMS & ~controls.TRANSFER.rows) | _IS_OF_THAT_BATCH,
    kinds.FBO.name: _IS_OF_SUMS & ~_IS_CARD,
    kinds.SALES.name: _IS_OF_SUMS & controls.RECEIVABLES.rows,
    kinds.ACH.name: _IS_OF_SUMS & rows_of(controls.ACH, controls.TRANSFER),
}


@dataclass(frozen=True)
class NotYetDue:
    day: date

    def __call__(self, piles: list[pl.DataFrame]) -> Tables:
        """Takes items that have a `due_on`. Gives those in their window as `open_items`, and the others as `late`."""
        items, is_late = piles[0], (piles[0]["due_on"] < self.day).fill_null(False)
        in_transit = items.filter(~is_late).with_columns(status=pl.lit("in_transit"))
        return {"open_items": OPEN_ITEMS.conform(in_transit), "late": items.filter(is_late)}


def age_items(
    day: Day,
    piles: list[pl.LazyFrame],
    others: pl.DataFrame,
    before: pl.LazyFrame,
    postings_between: Callable[[date, date], pl.LazyFrame],
    shards: Shards,
) -> Iterator[pl.DataFrame]:
    """The `open_items` table. `before` is the previous day's, whose search for duplicates is not repeated."""
    known = before.filter(_IS_POSTING, _IS_CARD, status="break").select(*IDENTITY, "duplicate_of", searched=True)
    piles = [pl.concat([piles[0], others.lazy()]), *piles[1:]]
    for tables in shards.map(NotYetDue(day.date), [Shard([pile.with_columns(due_on(day))]) for pile in piles]):
        yield tables["open_items"]
        if tables["late"].height:
            yield _age_late(day, tables["late"], known, postings_between)


def _age_late(
    day: Day, items: pl.DataFrame, known: pl.LazyFrame, postings_between: Callable[[date, date], pl.LazyFrame]
) -> pl.DataFrame:
    items = items.with_columns(waiting_for=_waiting_for(day, items, _ITEMS_WAITING))
    is_break = pl.col("waiting_for").is_null()
    items = items.with_columns(status=pl.when(is_break).then(pl.lit("break")).otherwise(pl.lit("in_transit")))
    breaks = items.with_row_index("row").filter(status="break")
    if breaks.is_empty():
        return OPEN_ITEMS.conform(items)

    breaks = breaks.join(in_memory(known).unique(IDENTITY), on=IDENTITY, how="left", maintain_order="left")
    new = breaks.filter(_IS_POSTING, _IS_CARD, pl.col("searched").is_null())
    if new.height:
        breaks = breaks.update(_find_originals(new, postings_between), on="row")
    # Banks use entry ids again, and batches and groups come in several currencies.
    qualifiers = (
        pl.when(sides.BANK.rows).then("item_date"),
        pl.when(~_IS_CARD | sides.NETWORK.rows & pl.col("reference").is_not_null()).then("currency"),
    )
    breaks = breaks.with_columns(day.break_id(ITEM_CODE, ITEM_SUBJECT, *qualifiers))
    added = (
        pl.Series(name, dtype=pl.String).clear(items.height).scatter(breaks["row"], breaks[name])
        for name in ("break_id", "duplicate_of")
    )
    return OPEN_ITEMS.conform(items.with_columns(added))


def age_differences(day: Day, differences: pl.DataFrame) -> pl.DataFrame:
    """A difference is a break at once, unless it is between sums of which a missing file could hold a part."""
    if day.gaps and differences.height:
        dated = differences.with_columns(
            day.calendar.due_dates(differences["item_date"]), transaction_date=pl.lit(None, pl.Date)
        )
        differences = differences.with_columns(waiting_for=_waiting_for(day, dated, _DIFFERENCES_WAITING))
    return differences.sort("item_date", "code", "subject", "currency", "match_id")


def _waiting_for(day: Day, rows: pl.DataFrame, affected: dict[str, pl.Expr]) -> pl.Expr:
    """The oldest gap that could explain each row."""
    gaps = [gap for gap in day.gaps if gap.kind in affected]
    if not gaps:
        return pl.lit(None, pl.String)
    waiting = pl.Series(dtype=pl.String).clear(rows.height)
    for gap in gaps:
        explains = affected[gap.kind] & day.falls_near(gap)
        label = pl.coalesce(waiting, pl.when(explains).then(pl.lit(gap.subject)))
        waiting = rows.with_columns(file_date=gap.file_date).select(label).to_series()
    return pl.lit(waiting)


def _find_originals(postings: pl.DataFrame, postings_between: Callable[[date, date], pl.LazyFrame]) -> pl.DataFrame:
    """`row` and `duplicate_of` for each posting that repeats an earlier one's ids, card, amount and date."""
    ids = [*CARD_IDS, "auth_code"]
    same = [*ids, "card_id", "amount_minor", "currency", "transaction_date"]
    postings = postings.filter(pl.any_horizontal(pl.col(ids).is_not_null()))
    if postings.is_empty():
        return postings.select("row", "duplicate_of")
    first, last = (postings.select(end("item_date")).item() for end in (pl.min, pl.max))
    earlier = postings_between(first - timedelta(DUPLICATE_DAYS), last).select(*same, "transaction_id", "business_date")
    earlier = earlier.filter(AMOUNT.is_in(postings["amount_minor"].unique().implode()))
    earlier = earlier.join(postings.lazy().select(same), on=same, how="semi", nulls_equal=True, maintain_order="left")
    originals = earlier.collect().unique(same, keep="first", maintain_order=True)
    found = postings.join(originals, on=same, nulls_equal=True, validate="m:1")
    found = found.filter(pl.col("transaction_id") != pl.col("item_id"), pl.col("business_date") <= pl.col("item_date"))
    return found.select("row", duplicate_of="transaction_id")
