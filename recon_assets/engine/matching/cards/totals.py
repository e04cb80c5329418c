"""For a program that gets no network records: card postings against the networks' totals of their settlement date."""

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT, COUNTS_AS, SIDE, without_rows
from recon_assets.engine.matching.cards.adjustments import settle_differences
from recon_assets.engine.matching.result import Matched, as_differences, match_id, match_rows
from recon_assets.engine.windows import due_on
from recon_schemas import controls, sides
from recon_schemas.break_codes import AMOUNT_MISMATCH
from recon_schemas.money import total

_WHY = pl.format("The card postings that settle on {} are held against the networks' totals of that day.", "group")
_GROUP = ["group", "currency"]
_IS_POSTING = sides.LEDGER.rows


def tie_to_totals(day: Day, items: pl.DataFrame, differences: pl.DataFrame) -> Matched:
    """Each item's `reference` is its settlement date. Sums that differ are a mismatch once the first one is overdue."""
    items = items.with_columns(group="reference").sort("position")
    matches = []

    def settle(members: pl.DataFrame, by: list[str]) -> pl.DataFrame:
        first_posting = pl.col("item_id").filter(_IS_POSTING).first().over(by)
        members = members.with_columns(match_id(day.date, controls.CARD.name, first_posting))
        matches.append(match_rows(members, day.date, "network_totals", _WHY))
        return members

    def on_both_sides() -> pl.DataFrame:
        return items.with_row_index("row").drop_nulls("group").filter(SIDE.n_unique().over(_GROUP) == 2)

    if (met := on_both_sides()).height:
        items = without_rows(items, settle(met.filter(total(COUNTS_AS).over(_GROUP) == 0), _GROUP)["row"])
        # A total may equal the postings of one business date alone.
        for part in (_GROUP, [*_GROUP, "item_date"]):
            if (met := on_both_sides()).height:
                items = without_rows(items, settle(_with_equal_entry(met, part), ["unit"])["row"])

    settled = settle_differences(day, items, differences, ["group"])
    items, differences = settled.open_items, settled.differences
    matches += settled.matches
    if met.height and (met := on_both_sides()).height:
        met = met.filter(due_on(day).min().over(_GROUP) < day.date)
        members = settle(met, _GROUP)
        found = members.group_by("match_id", *_GROUP, maintain_order=True).agg(
            amount_minor=total(COUNTS_AS),
            ledger_minor=total(AMOUNT.filter(_IS_POSTING)),
            arose_on=pl.col("item_date").filter(~_IS_POSTING).min(),
        )
        found = found.filter(AMOUNT != 0).with_columns(subject="group", link="group")
        differences = pl.concat([differences, as_differences(found, day.date, controls.CARD, AMOUNT_MISMATCH)])
        items = without_rows(items, members["row"])
    return Matched(open_items=items.drop("group"), differences=differences, matches=tuple(matches))


def _with_equal_entry(items: pl.DataFrame, part: list[str]) -> pl.DataFrame:
    """Each part of a group whose sum equals one entry, together with that entry, under one `unit` number."""
    postings = items.filter(_IS_POSTING).with_columns(unit=pl.col("row").first().over(part))
    units = postings.group_by("unit", *_GROUP, maintain_order=True).agg(total("amount_minor"))
    key = [*_GROUP, "amount_minor"]
    nth = pl.int_range(pl.len()).over(key).alias("nth")
    entries = items.filter(~_IS_POSTING).with_columns(nth)
    entries = entries.join(units.with_columns(nth), on=[*key, "nth"], validate="1:1", maintain_order="left").drop("nth")
    return pl.concat([postings.join(entries, on="unit", how="semi", maintain_order="left"), entries])
