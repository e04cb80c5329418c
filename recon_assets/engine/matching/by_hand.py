"""Applies the decisions that match, unmatch and classify items. They come after the day's rules."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from itertools import groupby

import polars as pl

from recon_assets.engine.day import Day, Decision
from recon_assets.engine.items import AMOUNT, COUNTS_AS, IDENTITY, ITEM, stack, without_rows
from recon_assets.engine.matching.bank.board import RULES
from recon_assets.engine.matching.result import Matched, as_differences, fund_movements, match_id, match_rows
from recon_schemas import controls, sides
from recon_schemas.break_codes import AMOUNT_MISMATCH
from recon_schemas.figures import PROGRAM_FUNDS
from recon_schemas.money import total

_CONTROLS = (
    *(each for each in controls.CONTROLS.values() if each.feature and each.matches_items),
    *(controls.SETTLEMENT, controls.TRANSFER, controls.CARD),
)
"""A match of items from several controls falls under the first of these."""
_DECIDED = pl.format("Two people agreed on it in decision {}, which gives their reason.", "decision")


def apply_decisions(
    day: Day, items: pl.DataFrame, differences: pl.DataFrame, matches_since: Callable[[date], pl.LazyFrame]
) -> Matched:
    """A decision whose items are no longer as it pinned them is not applied. `matches_since` includes today's."""
    result = Matched(open_items=items, differences=differences)
    for undoes, run in groupby(day.decided_today("match", "unmatch", "classify"), lambda d: d.action == "unmatch"):
        decisions = list(run)
        if not undoes:
            closed = _close(day, decisions, result.open_items, result.differences)
            unfit = [each for each in decisions if each.id in closed.unfit_decisions]
            overtaken = tuple(each.id for each in unfit if not _is_made_by_rule(each, matches_since))
            result = result.followed(replace(closed, unfit_decisions=overtaken))
            continue
        earlier = matches_since(min(item.item_date for decision in decisions for item in decision.items))
        is_named = pl.col("match_id").is_in([decision.match_id for decision in decisions])
        history = pl.concat([earlier, *(rows.lazy() for rows in result.matches)]).filter(is_named).collect()
        for decision in decisions:
            of_this_match = pl.col("match_id") == decision.match_id
            members, history = history.filter(of_this_match), history.filter(~of_this_match)
            result = result.followed(_unmatch(day, decision, members, result.open_items, result.differences))
    return result


def _is_made_by_rule(decision: Decision, matches_since: Callable[[date], pl.LazyFrame]) -> bool:
    """Whether a rule now matches the very items that two people did, so that there is nothing to review."""
    if decision.action != "match":
        return False
    pins = _pinned([decision])[IDENTITY].sort(IDENTITY)
    history = matches_since(min(item.item_date for item in decision.items))
    ids = history.filter(item_id=decision.items[0].item_id).select("match_id").collect().to_series()
    rows = history.filter(pl.col("match_id").is_in(ids.implode())).collect()
    by_rules = rows.filter(~(pl.col("undone") | (pl.col("rule") == "by_hand")).any().over("match_id"))
    return any(members[IDENTITY].sort(IDENTITY).equals(pins) for members in by_rules.partition_by("match_id"))


def _pinned(decisions: list[Decision]) -> pl.DataFrame:
    pins = [
        {name: getattr(item, name) for name in IDENTITY} | {"decision": decision.id, "action": decision.action}
        for decision in decisions
        for item in decision.items
    ]
    return pl.DataFrame(
        pins, {name: ITEM.schema[name] for name in IDENTITY} | {"decision": pl.Int64, "action": pl.String}
    )


def _close(day: Day, decisions: list[Decision], items: pl.DataFrame, differences: pl.DataFrame) -> Matched:
    """Matches and classifications all at once, since a file may bring thousands."""
    members = items.with_row_index("row").join(_pinned(decisions), on=IDENTITY)
    rows_of = {each["decision"]: each["row"] for each in members.group_by("decision").agg("row").iter_rows(named=True)}
    taken: set[int] = set()
    unfit = []
    for decision in decisions:
        rows = rows_of.get(decision.id, [])
        if len(rows) == len(decision.items) and taken.isdisjoint(rows):
            taken.update(rows)
        else:
            unfit.append(decision.id)
    members = members.filter(~pl.col("decision").is_in(unfit)).sort("decision", "side", "position")
    members = members.with_columns(match_id(day.date, "decision", pl.col("decision")))

    classified = members.filter(action="classify").with_columns(control=pl.lit(controls.NO_CONTROL))
    first_control = pl.coalesce(pl.when(each.rows.any().over("decision")).then(each.literal) for each in _CONTROLS)
    matched = members.filter(action="match").with_columns(control=first_control)
    sums = matched.group_by("match_id", "control", "currency", maintain_order=True).agg(
        subject=pl.coalesce(pl.col("item_id").filter(sides.LEDGER.rows).first(), pl.col("item_id").first()),
        amount_minor=total(COUNTS_AS),
        ledger_minor=total(AMOUNT.filter(sides.SIGN < 0)),
    )
    mismatches = [
        as_differences(sums.filter(AMOUNT != 0, each.rows), day.date, each, AMOUNT_MISMATCH) for each in _CONTROLS
    ]
    return Matched(
        open_items=without_rows(items, members["row"]),
        differences=pl.concat([differences, *mismatches]),
        matches=(
            match_rows(classified, day.date, "classified", _DECIDED),
            match_rows(matched, day.date, "by_hand", _DECIDED),
        ),
        fund_movements=(fund_movements(classified, "bank_entry"),),
        unfit_decisions=tuple(unfit),
    )


def _unmatch(
    day: Day, decision: Decision, members: pl.DataFrame, items: pl.DataFrame, differences: pl.DataFrame
) -> Matched:
    """The match's members become open items that no rule will match again."""
    members = members.sort(IDENTITY)
    if members["undone"].any() or not members[IDENTITY].equals(_pinned([decision])[IDENTITY].sort(IDENTITY)):
        return Matched(open_items=items, differences=differences, unfit_decisions=(decision.id,))
    of_this_match = pl.col("match_id").eq_missing(decision.match_id)
    # What the items sum to and no difference holds went to the program's funds or the like, and now comes back.
    rule = RULES.get(members["rule"][0])
    figure = (rule and rule.moves) or PROGRAM_FUNDS
    absorbed = members.select(total(COUNTS_AS)).item() - differences.filter(of_this_match)["amount_minor"].sum()
    freed = members.with_columns(
        control=pl.when(sides.LEDGER.rows & controls.CARD.rows).then(controls.CARD.literal).otherwise(sides.CONTROL),
        position=pl.int_range(pl.len()) + (decision.id << 32),
        by_hand=True,
    )
    return Matched(
        open_items=stack(ITEM, [items, freed]),
        differences=differences.filter(~of_this_match),
        matches=(
            match_rows(members, day.date, "by_hand", f"Two people undid it in decision {decision.id}.", undone=True),
        ),
        fund_movements=(fund_movements(members.head(1), "decision", pl.lit(-absorbed, pl.Int64), "match_id", figure),),
    )
