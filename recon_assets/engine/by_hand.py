"""Applies the decisions that match, unmatch and classify items. They come after the day's rules."""

from collections.abc import Callable
from datetime import date

import polars as pl

from recon_assets.engine.day import Day, Decision
from recon_assets.engine.items import AMOUNT, COUNTS_AS, IDENTITY, ITEM, Outcome, fund_movements, stack, without_rows
from recon_schemas.money import total
from recon_schemas.tables.results import MATCHES


def apply_decisions(
    day: Day, outcome: Outcome, items: pl.DataFrame, matches_since: Callable[[date], pl.LazyFrame]
) -> pl.DataFrame:
    """Returns the items left open. A decision whose items are no longer as it pinned them is not applied."""
    for decision in day.decided_today("match", "unmatch", "classify"):
        if decision.action == "unmatch":
            history = matches_since(min(item.item_date for item in decision.items))
            after = _unmatch(day, outcome, items, decision, pl.concat([history, *outcome.matches]))
        else:
            after = _close(day, outcome, items, decision)
        if after is None:
            outcome.unfit_decisions.append(decision.id)
        else:
            items = after
    return items


def _close(day: Day, outcome: Outcome, items: pl.DataFrame, decision: Decision) -> pl.DataFrame | None:
    pinned = pl.DataFrame(list(decision.items), schema={name: ITEM.schema[name] for name in IDENTITY}, orient="row")
    members = items.with_row_index("row").join(pinned, on=IDENTITY, how="semi").sort("side", "position")
    if members.height != pinned.height:
        return None
    controls = set(members["control"])
    control = next(name for name in ("settlement", "transfer", "card") if name in controls)
    members = members.with_columns(match_id=pl.lit(f"{day.date}:decision:{decision.id}"), control=pl.lit(control))
    if decision.action == "classify":
        outcome.add_matches(members.with_columns(control=pl.lit("none")), day, "classified")
        outcome.funds.append(fund_movements(members, "bank_entry"))
    else:
        outcome.add_matches(members, day, "by_hand")
        is_posting = pl.col("side") == "ledger"
        found = members.group_by("match_id", "currency").agg(
            subject=pl.col("item_id").sort_by(~is_posting, maintain_order=True).first(),
            amount_minor=total(COUNTS_AS),
            ledger_minor=total(AMOUNT.filter(is_posting)),
        )
        outcome.add_differences(found.filter(AMOUNT != 0), day, control, "AMOUNT_MISMATCH")
    return without_rows(items, members["row"])


def _unmatch(
    day: Day, outcome: Outcome, items: pl.DataFrame, decision: Decision, history: pl.LazyFrame
) -> pl.DataFrame | None:
    members = MATCHES.conform(history.filter(match_id=decision.match_id).collect())
    if members["undone"].any() or sorted(members[IDENTITY].rows()) != sorted(decision.items):
        return None
    outcome.add_matches(members, day, "by_hand", undone=True)
    of_this_match = pl.col("match_id").eq_missing(decision.match_id)
    # What the items sum to and no difference holds went to the program's funds, and now comes back.
    absorbed = members.select(total(COUNTS_AS)).item() - outcome.differences.filter(of_this_match)["amount_minor"].sum()
    outcome.funds.append(fund_movements(members.head(1), "decision", pl.lit(-absorbed, pl.Int64), "match_id"))
    outcome.differences = outcome.differences.filter(~of_this_match)
    side = pl.col("side")
    freed = members.sort(IDENTITY).with_columns(
        control=pl.when(side == "batch").then(pl.lit("settlement"))
        .when((side == "bank") | (pl.col("control") == "settlement")).then(pl.lit("transfer"))
        .when(side == "network").then(pl.lit("card"))
        .otherwise(pl.col("control").replace("none", "card")),
        position=pl.int_range(pl.len()) + (decision.id << 32),
        by_hand=True,
    )  # fmt: skip
    return stack(ITEM, [items, freed])
