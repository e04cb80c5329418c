"""The items that a break is made of, on every side.

Webhooks list them with `break_items`. The workbench's index keeps them, and reads them piece by piece with the other
two functions.
"""

from datetime import date

import polars as pl

from recon_home.snapshot import Snapshot
from recon_schemas.tables.matching import ITEM_IDENTITY

ITEM_COLUMNS = tuple(column.name for column in ITEM_IDENTITY)
MADE_ON = pl.col("match_id").str.head(10)
"""A match's id starts with the day on which it was made."""
_DIFFERENCE = ["code", "subject", "currency"]


def break_items(snapshot: Snapshot, day: date, breaks: pl.DataFrame, key: str = "break_id") -> pl.DataFrame:
    """One row for each item of these breaks at the end of `day`: the break's `key`, `ITEM_COLUMNS` and `match_id`.

    A break is made of items that found no partner, whose `match_id` is null, or of a match whose sides differ. One
    about a balance, a file or a whole proof has no items, and nor has one that is resolved. `breaks` has rows of the
    `breaks` table. Amounts are signed as in each item's own file.
    """
    overdue = snapshot.scan("open_items", [day]).drop_nulls("break_id").select("break_id", *ITEM_COLUMNS).collect()
    # A left join takes half the time of an inner one that keeps its order.
    wanted = breaks.select({"break_id", key}).with_columns(is_wanted=True)
    unmatched = overdue.join(wanted, on="break_id", how="left", maintain_order="left").drop_nulls("is_wanted")
    unmatched = unmatched.select(key, *ITEM_COLUMNS, match_id=pl.lit(None, pl.String))
    matches = differences_of(snapshot, day, breaks.lazy(), key).select(key, "match_id").drop_nulls().unique()
    members = members_of(snapshot, matches["match_id"]).select(*ITEM_COLUMNS, "match_id").collect()
    matched = members.join(matches, on="match_id", maintain_order="left").select(unmatched.columns)
    return pl.concat([unmatched, matched])


def differences_of(snapshot: Snapshot, day: date, breaks: pl.LazyFrame, key: str = "break_id") -> pl.DataFrame:
    """The rows of the day's `differences` that these breaks are about, each with its break's `key`."""
    differences = snapshot.scan("differences", [day]).filter(pl.col("waiting_for").is_null()).collect()
    has_its_code = pl.col("code").is_in(differences["code"].unique().implode())
    candidates = breaks.filter(has_its_code, pl.col("status") != "resolved").select(key, *_DIFFERENCE)
    return differences.join(candidates.collect(engine="streaming"), on=_DIFFERENCE)


def members_of(snapshot: Snapshot, match_ids: pl.Series) -> pl.LazyFrame:
    """The rows of `matches` with which these were made. An item joins later only to end a difference."""
    made_on = set(match_ids.to_frame("match_id").select(MADE_ON.unique()).to_series())
    rows = snapshot.scan("matches", [day for day in snapshot.days if str(day) in made_on])
    return rows.filter(pl.col("match_id").is_in(match_ids.implode()), ~pl.col("undone"))
