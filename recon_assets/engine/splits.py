"""One posting against several clearings, or the reverse."""

import polars as pl

from recon_assets.engine.items import AMOUNT, SIDE
from recon_schemas.money import total

_IS_POSTING = SIDE == "ledger"


def find_splits(items: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    """The items that share their keys and add up to each other, with `row`, their `group` and the id of their `first_posting`."""
    group = [*keys, "currency", "direction"]
    items = items.with_row_index("row").drop_nulls(keys).with_columns(direction=AMOUNT.sign())
    items = items.filter(pl.len().over(group) > 2)
    if items.is_empty():
        return items
    items = items.sort("position").with_columns(group=pl.col("row").first().over(group))
    sums = _by_side(items, "amount_minor").group_by("group").agg(total("ours"), total("theirs"))
    items = items.join(sums, on="group", validate="m:1", maintain_order="left")
    adds_up = pl.col("ours") == pl.col("theirs")

    # One item may equal all of the other side while its duplicate stays open.
    wholes = items.filter(~adds_up, AMOUNT.eq(pl.when(_IS_POSTING).then("theirs").otherwise("ours")))
    wholes = wholes.unique("group", keep="first").select("group", whole="row", whole_side="side")
    items = items.join(wholes, on="group", how="left", maintain_order="left")
    members = items.filter(adds_up | (pl.col("row") == pl.col("whole")) | SIDE.ne(pl.col("whole_side")))

    for name in {"arn", "network_txn_id"}.difference(keys):
        ids = _by_side(members.drop_nulls(name), name)
        if ids["ours"].null_count() < ids.height and ids["theirs"].null_count() < ids.height:
            counts = ids.group_by("group").agg(pl.col("ours", "theirs").count(), pl.col(name).n_unique())
            opposed = counts.filter(pl.col("ours") > 0, pl.col("theirs") > 0, pl.col(name) > 1)
            members = members.join(opposed, on="group", how="anti", maintain_order="left")
    firsts = members.filter(_IS_POSTING).unique("group", keep="first").select("group", first_posting="item_id")
    members = members.join(firsts, on="group", maintain_order="left")
    return members.join(members.filter(~_IS_POSTING), on="group", how="semi", maintain_order="left")


def _by_side(items: pl.DataFrame, column: str) -> pl.DataFrame:
    return items.select(
        "group", column, ours=pl.when(_IS_POSTING).then(column), theirs=pl.when(~_IS_POSTING).then(column)
    )
