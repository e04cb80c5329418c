"""One posting against several clearings, or the reverse."""

import polars as pl

from recon_assets.engine.items import AMOUNT, SIDE
from recon_schemas.money import total

_IS_POSTING = SIDE == "ledger"


def find_splits(items: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    """The items that share their keys and add up to each other, with `row` and the id of their `first_posting`."""
    group = [*keys, "currency", "direction"]
    items = items.with_row_index("row").drop_nulls(keys).with_columns(direction=AMOUNT.sign())
    items = items.filter(pl.len().over(group) > 2)
    if items.is_empty():
        return items
    ours = total(pl.when(_IS_POSTING).then(AMOUNT)).over(group)
    theirs = total(pl.when(~_IS_POSTING).then(AMOUNT)).over(group)
    # One item may equal all of the other side while its duplicate stays open.
    is_whole = AMOUNT.eq(pl.when(_IS_POSTING).then(theirs).otherwise(ours))
    items = items.sort("position").with_columns(adds_up=ours == theirs, whole=is_whole)
    whole = pl.col("whole")
    first_whole = whole & (whole.cum_sum().over(group) == 1)
    is_part = whole.any().over(group) & ~whole.any().over(*group, "side")
    members = items.filter(pl.col("adds_up") | first_whole | is_part)

    def is_unopposed(name: str) -> pl.Expr:
        present = pl.col(name).is_not_null()
        on_both_sides = (present & _IS_POSTING).any().over(group) & (present & ~_IS_POSTING).any().over(group)
        return ~on_both_sides | (pl.col(name).min().over(group) == pl.col(name).max().over(group))

    members = members.filter(is_unopposed("arn"), is_unopposed("network_txn_id"), SIDE.n_unique().over(group) == 2)
    return members.with_columns(first_posting=pl.col("item_id").filter(_IS_POSTING).first().over(group))
