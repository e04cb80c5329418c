"""Ordinary card activity, in bulk. A story is one purchase with all that follows from it."""

from datetime import date

import polars as pl

from recon_assets.simulator.business_days import NEVER
from recon_assets.simulator.rows import MERCHANTS, PLACEHOLDER, ROW, as_rows, currency_of, draw, network_of, pick
from recon_assets.simulator.scenario import Scenario

STORIES_A_DAY = 10**8
"""Story numbers start afresh at a multiple of this each day. The upper part is left to transfers and scripts."""
ROWS_A_STORY = 16

_PLOTS = {
    "plain": 88, "refund": 2, "reversed": 2, "disputed": 2, "split_clearing": 2, "split_posting": 1, "fares": 1,
    "lookalikes": 2,
}  # fmt: skip
_PLOT = pl.Enum([*_PLOTS, "identical", "stray"])
# The strongest evidence that a posting carries, by share: 3 an ARN, 2 a network id, 1 an authorisation code, 0 none.
_EVIDENCE = [3] * 73 + [2] * 14 + [1] * 9 + [0] * 4
# By how many days the network follows the ledger.
_LAGS = [0] * 70 + [1] * 14 + [-1] * 10 + [2] * 4 + [-2] * 2

_story, _day, _amount, _plot = pl.col("story"), pl.col("day"), pl.col("amount"), pl.col("plot")


def numbered(scenario: Scenario, days: list[date], count: int, first: int = 0) -> pl.LazyFrame:
    """`count` stories for each day, with their `story` number, `nth` place in the day, and `day`."""
    offset = pl.col("n") // count + (days[0] - scenario.start).days
    return (
        pl.select(n=pl.int_range(count * len(days)))
        .lazy()
        .select(
            story=(offset + 1) * STORIES_A_DAY + first + pl.col("n") % count,
            nth=pl.col("n") % count,
            day=later(pl.lit(scenario.start), offset),
        )
    )


def later(day: pl.Expr, days: pl.Expr | int) -> pl.Expr:
    return (day.cast(pl.Int32) + days).cast(pl.Int32).cast(pl.Date)


def card_rows(scenario: Scenario, days: list[date]) -> pl.DataFrame:
    """Both sides' rows for the stories that begin on these days."""
    stories = _stories(scenario, days).collect()
    pairs = pl.concat([stories.lazy(), *_sequels(stories.lazy())], how="vertical_relaxed")
    pairs = pairs.with_columns(pair=_story * ROWS_A_STORY + pl.col("act") * 4).collect().lazy()
    postings, records = _postings(scenario, pairs), _records(scenario, pairs)
    if scenario.network_files == "totals":
        # With no records to wait for, each posting settles whole, on a day that the ledger already knows.
        postings = postings.with_columns(settlement_date="matched_on")
        records = postings.with_columns(side=pl.lit("network"), day="matched_on", interchange=_interchange())
    return pl.concat([as_rows(postings), as_rows(records)]).collect()


def _stories(scenario: Scenario, days: list[date]) -> pl.LazyFrame:
    def chance(purpose: str, below: int = 100) -> pl.Expr:
        return draw(scenario.seed, purpose, below)

    last_day, nth = _day == scenario.last, pl.col("nth")
    plot = (
        pl.when(last_day & (nth < scenario.identical))
        .then(pl.lit("identical", _PLOT))
        .when(last_day & (nth < scenario.identical + scenario.unmatched // 2))
        .then(pl.lit("stray", _PLOT))
        .otherwise(pick([plot for plot, share in _PLOTS.items() for _ in range(share)], chance("plot"), _PLOT))
    )
    fare, identical = _plot.is_in(["fares", "identical"]), _plot == "identical"
    basket = 300 + chance("price") * chance("quantity", 120) + chance("cents")
    price = pl.when(identical).then(199).when(fare).then(200 + chance("fare", 20) * 5).otherwise(basket)
    split = _plot.is_in(["split_clearing", "split_posting"])
    evidence = pl.when(fare).then(0).when(split).then(2).when(_plot.is_in(["lookalikes", "stray"])).then(3)
    return (
        numbered(scenario, days, scenario.purchases)
        .with_columns(plot=plot)
        .with_columns(
            act=pl.lit(0),
            arn=_story * ROWS_A_STORY,
            network_txn_id=_story,
            # One code in ten is the same, as with an issuer's stand-in approvals.
            auth_code=pl.when(chance("stand-in") < 10).then(123456).otherwise(1 + chance("code", 999_999)),
            balance=pl.when(identical).then(0).otherwise(chance("card", scenario.balances)),
            amount=pl.when(_plot == "refund").then(price).otherwise(-price),
            type=pick(["purchase", "refund"], (_plot == "refund").cast(pl.Int8), ROW["type"]),
            merchant=pick(MERCHANTS, pl.when(fare).then(0).otherwise(chance("merchant")), ROW["merchant"]),
            transaction_date=later(_day, pl.when(identical).then(0).otherwise(-chance("delay", 3))),
            evidence=evidence.otherwise(pick(_EVIDENCE, chance("evidence"))),
            lag=pl.when(_plot.is_in(["identical", "stray"])).then(0).otherwise(pick(_LAGS, chance("lag"))),
            twin=pl.when(identical).then(0).when(fare).then(_story),
        )
        .with_columns(currency=currency_of(scenario), network=network_of(scenario))
        .drop("nth")
    )


def _sequels(stories: pl.LazyFrame) -> list[pl.LazyFrame]:
    """The further pairs of a story. Reversals and disputes keep the purchase's ids; another ride has its own."""

    def sequel(plots: pl.Expr, act: int, **changes: pl.Expr) -> pl.LazyFrame:
        return stories.filter(plots).with_columns(act=pl.lit(act), **changes)

    def follow_up(plots: pl.Expr, act: int, kind: str, amount: pl.Expr, days: pl.Expr | int) -> pl.LazyFrame:
        word = pl.lit(kind, ROW["type"])
        return sequel(plots, act, type=word, amount=amount, day=later(_day, days), evidence=pl.lit(3))

    def again(plots: pl.Expr, act: int, lag: pl.Expr) -> pl.LazyFrame:
        ids = {"arn": pl.col("arn") + act * 4, "network_txn_id": _story + act * 10**13}
        return sequel(plots, act, lag=lag, auth_code=(pl.col("auth_code") + act) % 999_999 + 1, **ids)

    return [
        follow_up(_plot == "reversed", 1, "reversal", -_amount, _story % 3),
        follow_up(_plot == "disputed", 1, "chargeback", -_amount, 4),
        follow_up((_plot == "disputed") & (_story % 2 == 0), 2, "representment", _amount, 9),
        again(_plot == "fares", 1, pl.col("lag")),
        again((_plot == "fares") & (_story % 2 == 0), 2, pl.col("lag")),
        # Only their ARNs keep the first one's posting from the second one's record.
        again(_plot == "lookalikes", 1, -pl.col("lag")),
    ]


def _side(pairs: pl.LazyFrame, side: str, lag: pl.Expr, split: str) -> pl.LazyFrame:
    """One side's rows: one for each pair, or two on different days where this side is split."""
    is_split = _plot.is_in(["split_clearing", "split_posting"])
    takes = pl.when(is_split).then(pl.col("lag").abs().clip(1)).otherwise(pl.col("lag").abs())
    stray = _plot == "stray"
    rows = pairs.with_columns(
        side=pl.lit(side, ROW["side"]),
        id=pl.col("pair") + (side == "network") * 2,
        pair=pl.when(~stray).then("pair"),
        matched_on=pl.when(stray).then(NEVER).otherwise(later(_day, takes)),
        day=later(_day, pl.when(_plot == split).then(0).otherwise(lag.clip(0))),
    )
    part = _amount // 3
    second = rows.filter(_plot == split).with_columns(
        id=pl.col("id") + 1, arn=pl.col("arn") + 1, day="matched_on", amount=part
    )
    return pl.concat([rows.with_columns(amount=_amount - pl.when(_plot == split).then(part).otherwise(0)), second])


def _postings(scenario: Scenario, pairs: pl.LazyFrame) -> pl.LazyFrame:
    absent = pl.when(draw(scenario.seed, "placeholder", 4) == 0).then(PLACEHOLDER)
    # The parties' clocks put some purchases on different dates.
    drift = pl.when(pl.col("twin").is_null()).then(pick([1, -1] + [0] * 18, draw(scenario.seed, "drift", 20)))
    return _side(pairs, "ledger", -pl.col("lag"), "split_posting").with_columns(
        *(
            pl.when(pl.col("evidence") >= strength).then(name).otherwise(absent).alias(name)
            for name, strength in {"arn": 3, "network_txn_id": 2, "auth_code": 1}.items()
        ),
        transfer_type=pl.lit("card", ROW["transfer_type"]),
        transaction_date=pl.min_horizontal(later(pl.col("transaction_date"), drift.fill_null(0)), _day),
    )


def _records(scenario: Scenario, pairs: pl.LazyFrame) -> pl.LazyFrame:
    stray = (_plot == "stray").cast(pl.Int64)
    # An offline purchase has no authorisation.
    offline = (draw(scenario.seed, "offline", 20) == 0) & (pl.col("evidence") != 1)
    return _side(pairs, "network", pl.col("lag"), "split_clearing").with_columns(
        arn=pl.col("arn") + stray,
        network_txn_id=pl.col("network_txn_id") + stray * 10**13,
        auth_code=pl.when(offline).then(PLACEHOLDER).otherwise("auth_code"),
        interchange=_interchange(),
    )


def _interchange() -> pl.Expr:
    return -_amount.sign() * (_amount.abs() * 12 // 1000)


def without_coincidences(rows: pl.DataFrame) -> pl.DataFrame:
    """Drops each story that has the card and amount of another within five weeks, since no file could part them."""
    story = pl.col("id") // ROWS_A_STORY
    keyed = rows.lazy().select("balance", "day", story=story, size=_amount.abs())
    clashes = keyed.join(keyed, on=["balance", "size"]).filter(
        _story > pl.col("story_right"), (_day - pl.col("day_right")).dt.total_days().abs() <= 35
    )
    return rows.filter(~story.is_in(clashes.collect()["story"].implode()) | (pl.col("twin") == 0).fill_null(False))
