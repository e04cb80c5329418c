"""Scores the candidates of each open item, and keeps the best few with their evidence in words."""

import polars as pl
from rapidfuzz.distance import Indel, Prefix

from recon_assets.engine.items import AMOUNT, CARD_IDS, stack
from recon_assets.engine.shards import in_memory
from recon_assets.engine.suggestions.candidates import BANK_ORDERS, CARD_ORDERS, bank_units, card_units, find_candidates
from recon_schemas import sides
from recon_schemas.declared import rows_of
from recon_schemas.money import major
from recon_schemas.tables.matching import SUGGESTIONS

SUGGESTED = 3
"""Candidates for each item."""
MAX_DAYS_APART = 90
_ROUNDS = 5

_COMPARED = ("side", "item_id", "item_date", "amount_minor", "rail", "name", "text", "card_id", "auth_code", *CARD_IDS)


def _their(name: str) -> pl.Expr:
    return pl.col(f"their_{name}")


def _same(name: str) -> pl.Expr:
    return (pl.col(name) == _their(name)).fill_null(False)


def _differs(name: str) -> pl.Expr:
    return (pl.col(name) != _their(name)).fill_null(False)


_DAYS_LATER = (_their("item_date") - pl.col("item_date")).dt.total_days()
_SHARE_OFF = (_their("amount_minor") - AMOUNT).abs() / pl.max_horizontal(AMOUNT.abs(), _their("amount_minor").abs())
_LIKENESS = pl.col("likeness")

# Points are logarithms of the odds against having no partner at all. They only rank, so floats do no harm here.
_POINTS = (
    -3 * (1 + _SHARE_OFF / 0.05).log()
    + 5 * _same("amount_minor")
    - pl.when(_DAYS_LATER < 0).then(3).otherwise(1.5) * (1 + _DAYS_LATER.abs()).log()
    + 15 * _LIKENESS
    + 20 * _same("name")
    + 10 * _same("card_id")
    + 10 * _same("auth_code")
    - 5 * _differs("auth_code")
    + 2 * _same("rail")
)


def suggest(open_items: pl.LazyFrame) -> pl.DataFrame:
    """The `suggestions` table."""
    found = []
    if (units := bank_units(open_items)).height:
        found.append(_rank(_compare(units, find_candidates(units, BANK_ORDERS))))
    if (units := card_units(open_items)).height:
        pairs, is_overdue = find_candidates(units, CARD_ORDERS), units["status"] == "break"
        found.append(_rank(_compare(units, pairs.filter(is_overdue[pairs["ours"]] | is_overdue[pairs["theirs"]]))))
    return stack(SUGGESTIONS, found)


def _compare(units: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The pairs that nothing rules out, with both sides' columns and the `likeness` of their texts, from 0 to 1."""
    used = [name for name in _COMPARED if units[name].null_count() < units.height]
    unused = [
        pl.lit(None, pl.String).alias(f"{prefix}{name}")
        for name in _COMPARED
        if name not in used
        for prefix in ("", "their_")
    ]
    theirs = units[used][pairs["theirs"]].rename(lambda name: f"their_{name}")
    pairs = pl.concat([pairs, units[[*used, "currency"]][pairs["ours"]], theirs], how="horizontal").with_columns(unused)
    # A person may know better than a rail or a code, but only a shared reference makes that worth their time.
    is_vetoed = pl.any_horizontal(_differs("rail") & ~_same("name"), *map(_differs, CARD_IDS))
    # An ACH entry, or cash that left the list, needs a posting. Only the bank settles the other things.
    is_vetoed |= (_their("side") != sides.BANK.name) & ~rows_of(sides.LEDGER, sides.LISTED)
    pairs = pairs.filter(~is_vetoed, _DAYS_LATER.abs() <= MAX_DAYS_APART)
    ours, others = (pairs[name].fill_null("").to_list() for name in ("text", "their_text"))
    shortest = pl.min_horizontal(pl.col("text", "their_text").str.len_chars())
    # Banks cut a text short, or add to it. So how it starts counts as much as all of it does.
    start = pl.Series(list(map(Prefix.similarity, ours, others)), dtype=pl.Int64) / shortest.clip(8)
    whole = pl.Series(list(map(Indel.normalized_similarity, ours, others)), dtype=pl.Float64)
    has_texts = pl.col("text").is_not_null() & _their("text").is_not_null()
    pairs = pairs.with_columns(likeness=pl.when(has_texts).then((start + whole) / 2).otherwise(0))
    return pairs.filter((_SHARE_OFF <= 0.5) | (_LIKENESS >= 0.7) | _same("name") | _same("card_id"))


def _rank(pairs: pl.DataFrame) -> pl.DataFrame:
    """Each item has one partner, so a candidate that another item needs more counts for less.

    The odds are scaled in turn until each item's, with its odds of having no partner here, add up to one.
    """
    if pairs.is_empty():
        return pairs
    odds, ours, theirs = pl.col("odds"), pl.col("ours_scale"), pl.col("theirs_scale")
    scaled = pairs.lazy().select("ours", "theirs", odds=_POINTS.exp(), theirs_scale=1.0)
    for _ in range(_ROUNDS):
        scaled = scaled.with_columns(ours_scale=1 / (1 + (odds * theirs).sum().over("ours")))
        scaled = scaled.with_columns(theirs_scale=1 / (1 + (odds * ours).sum().over("theirs")))
    # Rounded, so that the order in which floats were added cannot change a rank.
    scores = scaled.select("ours", "theirs", score=(odds * ours * theirs).log().round(6)).with_row_index("pair")
    scored = in_memory(scores.sort("score", descending=True, maintain_order=True))
    ranked = []
    for chooser in ("ours", "theirs"):
        best = scored.with_columns(rank=pl.int_range(1, pl.len() + 1).over(chooser)).filter(pl.col("rank") <= SUGGESTED)
        best = best.sort(chooser, "rank")
        ranked.append(_as_rows(pairs[best["pair"]].with_columns(best["rank"]), for_ours=chooser == "ours"))
    return pl.concat(ranked)


def _as_rows(pairs: pl.DataFrame, *, for_ours: bool) -> pl.DataFrame:
    own, other = (pl.col, _their) if for_ours else (_their, pl.col)
    pairs = pairs.with_columns(size=(_their("amount_minor") - AMOUNT).abs(), days=_DAYS_LATER.abs())
    days = pl.col("days")
    facts = [
        pl.when(_same("amount_minor")).then(pl.lit("Same amount")).otherwise("The amounts differ by " + major("size")),
        pl.when(days == 0)
        .then(pl.lit("same day"))
        .when(days == 1)
        .then(pl.lit("1 day apart"))
        .otherwise(pl.format("{} days apart", days)),
        pl.when(_same("name")).then(pl.lit("same reference")),
        pl.when(_same("card_id")).then(pl.lit("same card")).when(_differs("card_id")).then(pl.lit("another card")),
        pl.when(_same("auth_code"))
        .then(pl.lit("same authorisation code"))
        .when(_differs("auth_code"))
        .then(pl.lit("another authorisation code")),
        pl.when(_differs("rail"))
        .then(pl.format("{} against {}", own("rail"), other("rail")))
        .when(_same("rail") & (pl.col("rail") != "card"))
        .then("both " + pl.col("rail")),
        pl.when(_same("text")).then(pl.lit("same text")).when(_LIKENESS >= 0.5).then(pl.lit("similar text")),
    ]
    return pairs.select(
        "rank",
        "currency",
        item_id=own("item_id"),
        side=own("side"),
        item_date=own("item_date"),
        candidate_id=other("item_id"),
        candidate_side=other("side"),
        candidate_date=other("item_date"),
        difference_minor=other("amount_minor") - own("amount_minor"),
        evidence=pl.concat_str(facts, separator=", ", ignore_nulls=True) + ".",
    )
