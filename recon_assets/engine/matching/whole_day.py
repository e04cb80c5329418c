"""A day's matching: cards, then batches and transfers, then what people decided, then the age of what is left."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT, ITEM, as_items, stack
from recon_assets.engine.matching.ageing import age_differences, age_items
from recon_assets.engine.matching.batches import make_batches
from recon_assets.engine.matching.by_hand import apply_decisions
from recon_assets.engine.matching.cards.provisional_credits import follow_credits
from recon_assets.engine.matching.cards.steps import CardsLeft, RecentMatches, match_cards
from recon_assets.engine.matching.cards.totals import tie_to_totals
from recon_assets.engine.matching.money import EarlierMoney, MoneyRows, match_money
from recon_assets.engine.matching.own_funds import close_moneyless, follow_own_postings
from recon_assets.engine.matching.result import Matched
from recon_assets.engine.shards import Shards, in_memory
from recon_assets.threads import in_background
from recon_schemas import controls, rails, sides
from recon_schemas.tables.matching import MATCHES

_TRANSFER_TYPE = pl.col("transfer_type")
_IS_FOR_CARD_RULES = controls.CARD.rows & ~pl.col("by_hand")
_MONEY_COLUMNS = (
    "transaction_id",
    "amount_minor",
    "currency",
    "transfer_type",
    "settlement_group_id",
    "description",
    "balance_id",
    "settlement_date",
    "arn",
    "network_txn_id",
    "trace_number",
)


@dataclass(frozen=True, kw_only=True)
class DayRows:
    transactions: pl.LazyFrame
    network: pl.LazyFrame
    network_totals: pl.DataFrame
    money: MoneyRows
    transaction_updates: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class EarlierDays:
    """What earlier days leave to this one."""

    open_items: pl.LazyFrame
    differences: pl.DataFrame
    provisional_credits: pl.DataFrame
    recent: RecentMatches
    money: EarlierMoney
    matches_since: Callable[[date], pl.LazyFrame]
    postings_between: Callable[[date, date], pl.LazyFrame]


def match_day(day: Day, today: DayRows, earlier: EarlierDays, shards: Shards) -> Iterator[Matched]:
    """The day's results, in pieces that add up, so that a large day is stored while the rest is worked on.

    Every item ends up in one match, or among the open items.
    """
    carried = _amended(
        earlier.open_items.select(ITEM.schema.names()), "item_id", today.transaction_updates, sides.LEDGER.rows
    )
    today = replace(today, transactions=_amended(today.transactions, "transaction_id", today.transaction_updates))
    # Cards share no item with the rest, which is mostly Python and has a core to itself while Polars works on them.
    postings = in_background(
        shards.collect_compacted, today.transactions.filter(_TRANSFER_TYPE != "card").select(_MONEY_COLUMNS)
    )
    batches = make_batches(day, today.network, today.network_totals)
    carried_money = shards.collect_compacted(carried.filter(~_IS_FOR_CARD_RULES))
    with_the_bank = in_background(
        lambda waiting: _match_money(day, postings.result(), today.money, waiting, batches, earlier),
        carried_money.filter(~pl.col("by_hand")),
    )

    to_unmatch = [decision.match_id for decision in day.decided_today("unmatch")]
    made_today: list[pl.DataFrame] = []

    def noted(piece: Matched) -> Matched:
        """Keeps the rows of today's matches that a decision undoes."""
        made_today.extend(rows.filter(pl.col("match_id").is_in(to_unmatch)) for rows in piece.matches if to_unmatch)
        return piece.closed()

    def credits() -> pl.DataFrame:
        under_an_arn = postings.result().filter(transfer_type="program").drop_nulls("arn")
        return follow_credits(day, earlier.provisional_credits, under_an_arn)

    card_steps = _match_cards(
        day, today, carried.filter(_IS_FOR_CARD_RULES), batches.open_items, credits, earlier, shards
    )
    cards = yield from _each_through(noted, card_steps)

    money = with_the_bank.result()
    yield noted(money)

    # Open card items can be too many to hold, and only these few need more than ageing.
    named = [item.item_id for decision in day.decided_today("match", "classify") for item in decision.items]
    is_special = (AMOUNT == 0) | pl.col("item_id").is_in(pl.Series(named, dtype=pl.String).implode())
    special = shards.collect_compacted(pl.concat(cards.open_items).filter(is_special))
    moneyless = close_moneyless(day, stack(ITEM, [special, money.open_items]))
    yield noted(moneyless)

    decided = apply_decisions(
        day,
        stack(ITEM, [moneyless.open_items, carried_money.filter("by_hand")]),
        pl.concat([cards.differences, money.differences]),
        lambda first: pl.concat([earlier.matches_since(first), stack(MATCHES, made_today).lazy()]),
    )
    yield replace(decided.closed(), differences=age_differences(day, decided.differences))
    left_open = [pile.filter(~is_special) for pile in cards.open_items]
    for aged in age_items(day, left_open, decided.open_items, earlier.open_items, earlier.postings_between, shards):
        yield Matched(open_items=aged)


def _match_money(
    day: Day, postings: pl.DataFrame, today: MoneyRows, carried: pl.DataFrame, batches: Matched, earlier: EarlierDays
) -> Matched:
    own = follow_own_postings(day, postings, earlier.differences.filter(~controls.CARD.rows))
    waiting = Matched(
        open_items=pl.concat([carried, batches.open_items.filter(~controls.CARD.rows)]),
        differences=pl.concat([own.differences, batches.differences]),
    )
    return own.followed(batches).followed(match_money(day, postings, today, waiting, earlier.money))


def _amended(
    rows: pl.LazyFrame, id_column: str, updates: pl.DataFrame, is_posting: pl.Expr | bool = True
) -> pl.LazyFrame:
    """The rows, with the settlement dates that today's `transaction_updates` give."""
    if updates.is_empty():
        return rows
    amended = pl.col(id_column).replace_strict(updates["transaction_id"], updates["settlement_date"], default=None)
    return rows.with_columns(settlement_date=pl.coalesce(pl.when(is_posting).then(amended), "settlement_date"))


def _each_through(
    change: Callable[[Matched], Matched], steps: Generator[Matched, None, CardsLeft]
) -> Generator[Matched, None, CardsLeft]:
    while True:
        try:
            yield change(next(steps))
        except StopIteration as end:
            return end.value


def _match_cards(
    day: Day,
    today: DayRows,
    carried: pl.LazyFrame,
    batches: pl.DataFrame,
    credits: Callable[[], pl.DataFrame],
    earlier: EarlierDays,
    shards: Shards,
) -> Generator[Matched, None, CardsLeft]:
    differences = earlier.differences.filter(controls.CARD.rows)
    settles_on = pl.coalesce("settlement_date", "business_date").cast(pl.String)
    postings = as_items(
        today.transactions.filter(transfer_type="card"),
        day.date,
        side=sides.LEDGER.literal,
        control=controls.CARD.literal,
        item_id=pl.col("transaction_id"),
        reference=pl.lit(None, pl.String) if day.has_network_records else settles_on,
        rail=rails.CARD.literal,
        balance_id=pl.when(pl.col("card_id").is_null()).then("balance_id"),
    )
    records = as_items(
        today.network,
        day.date,
        side=sides.NETWORK.literal,
        control=controls.CARD.literal,
        item_id=pl.col("record_id"),
        rail=rails.CARD.literal,
    )
    if day.has_network_records:
        postings = pl.concat([carried.filter(sides.LEDGER.rows), postings])
        records = pl.concat([carried.filter(sides.NETWORK.rows), records])
        return (yield from match_cards(day, postings, records, differences, credits, earlier.recent, shards))

    # Records that come all the same stand in only for totals that did not.
    records = batches.filter(sides.NETWORK.rows).lazy() if today.network_totals.height else records
    items = in_memory(pl.concat([carried, postings, records.with_columns(reference=pl.lit(str(day.date)))]))
    tied = tie_to_totals(day, items, differences)
    yield tied
    return CardsLeft(open_items=[tied.open_items.lazy()], differences=tied.differences)
