"""Postings and items that need no partner, because they move the program's own money or none at all."""

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import AMOUNT
from recon_assets.engine.matching.result import Matched, as_differences, fund_movements, match_id, match_rows
from recon_schemas import controls, kinds
from recon_schemas.break_codes import INTERNAL_IMBALANCE
from recon_schemas.currencies import to_minor
from recon_schemas.figures import CONVERSION
from recon_schemas.money import total
from recon_schemas.tables.matching import FUND_MOVEMENTS


def follow_own_postings(day: Day, postings: pl.DataFrame, differences: pl.DataFrame) -> Matched:
    """`program` postings move the program's funds. `internal` ones must net to zero, over all days so far."""
    opening = [
        {
            "source": "opening",
            "item_id": setting,
            "figure": figure,
            "amount_minor": to_minor(amount, currency),
            "currency": currency,
        }
        for setting, figure in (("opening_program_funds", None), ("opening_conversion", CONVERSION.name))
        for currency, amount in sorted(getattr(day.settings, setting).items())
        if day.date == day.settings.start_date
    ]
    posted = fund_movements(postings.filter(transfer_type="program"), "program_posting", -AMOUNT, "transaction_id")
    moved = postings.filter(transfer_type="internal").group_by("currency").agg(amount_minor=-total(AMOUNT))
    if moved["amount_minor"].ne(0).any():
        changes = INTERNAL_IMBALANCE.rows & pl.col("currency").is_in(moved["currency"].implode())
        net = pl.concat([differences.filter(changes)[moved.columns], moved]).group_by("currency").agg(total(AMOUNT))
        net = net.filter(AMOUNT != 0).with_columns(subject="currency", ledger_minor=-AMOUNT)
        if any(gap.kind == kinds.TRANSACTIONS.name for gap in day.gaps):
            # One that is a break already keeps its date. With today's it would wait for the file, and seem resolved.
            standing = differences.filter(changes, pl.col("waiting_for").is_null())
            dates = standing.select("currency", arose_on="item_date")
            net = net.join(dates, on="currency", how="left", validate="1:1")
            net = net.with_columns(pl.col("arose_on").fill_null(day.date))
        imbalances = as_differences(net, day.date, controls.ROLL_FORWARD, INTERNAL_IMBALANCE)
        differences = pl.concat([differences.filter(~changes), imbalances])
    return Matched(differences=differences, fund_movements=(FUND_MOVEMENTS.from_rows(opening), posted))


def close_moneyless(day: Day, items: pl.DataFrame) -> Matched:
    """An account check or a network's fee record has no amount, so it needs no partner."""
    if not items["amount_minor"].eq(0).any():
        return Matched(open_items=items)
    own_id = match_id(day.date, "no_money", pl.format("{}:{}", "side", "item_id"))
    closed = items.filter(AMOUNT == 0).with_columns(own_id, control=pl.lit(controls.NO_CONTROL))
    matches = match_rows(closed, day.date, "no_money", "It has no amount, so it needs no partner.")
    return Matched(open_items=items.filter(AMOUNT != 0), matches=(matches,))
