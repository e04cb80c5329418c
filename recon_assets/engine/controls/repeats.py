"""Rows that were sent twice: in one day's files, or again within the program's `resend_days`."""

import polars as pl

from recon_schemas.kinds import ORIGIN, Kind
from recon_schemas.tables.rows import SET_ASIDE

_ORIGIN = [column.name for column in ORIGIN]


def as_set_aside(rows: pl.DataFrame, kind: Kind, reason: str | pl.Expr) -> pl.DataFrame:
    """Rows that have `other_file`, as rows of the `set_aside` table."""
    rows = rows.rename({"balance_minor": "amount_minor", kind.key or "entry_id": "item_id"}, strict=False)
    reason = pl.lit(reason) if isinstance(reason, str) else reason
    return SET_ASIDE.conform(rows.with_columns(kind=pl.lit(kind.name), reason=reason))


def contradicting_files(rows: pl.DataFrame, kind: Kind) -> dict[str, tuple[str, str]]:
    """For each of a day's files that disagrees with another about an id: that other file, and the id."""
    key = list(kind.unique)
    versions = rows.with_columns(content=pl.struct(pl.exclude(_ORIGIN)).rank("dense")).select(*key, "file", "content")
    versions = versions.unique()
    clashes = versions.join(versions, on=key).filter(pl.col("content") != pl.col("content_right"))
    clashes = clashes.sort("file", "file_right", *key).unique("file", keep="first")
    return {file: (other, item) for file, other, item in clashes.select("file", "file_right", key[0]).iter_rows()}


def find_repeats(rows: pl.DataFrame, earlier: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """The rows that do not count, as `set_aside` rows. The first row with an id stands.

    `rows` are in file order, and those with one id agree. `earlier` are rows of earlier days that counted.
    """
    key = list(kind.unique)
    content = [name for name in kind.schema if name not in (*_ORIGIN, *key)]
    if "card_token" in content:  # What a token resolves to can change between two sendings of one record.
        content.remove("card_id")
        rows, earlier = (f.with_columns(card_token=pl.coalesce("card_token", "card_id")) for f in (rows, earlier))
    firsts = pl.concat([earlier, rows]).unique(key, keep="first", maintain_order=True)
    both = rows.join(firsts, on=key, validate="m:1", maintain_order="left").rename({"file_right": "other_file"})
    is_first = (pl.col("file") == pl.col("other_file")) & (pl.col("line") == pl.col("line_right"))
    unchanged = pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"{name}_right")) for name in content)
    reason = pl.when(unchanged).then(pl.lit("resent")).otherwise(pl.lit("duplicate_id"))
    return as_set_aside(both.filter(~is_first).with_columns(reason=reason), kind, pl.col("reason"))
