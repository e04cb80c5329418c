"""The nearest partners of an open item, and why each is not its match."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import get_args

import polars as pl

from recon_assets.engine.items import CARD_IDS
from recon_assets.review.history import Record
from recon_assets.review.trace.sources import SIDE_ROWS
from recon_assets.review.wording import money
from recon_home.snapshot import Snapshot
from recon_schemas import controls, sides
from recon_schemas.declared import rows_of
from recon_schemas.money import total
from recon_schemas.rails import RAILS
from recon_schemas.settings.accounts import OUTSIDE_ROLES
from recon_schemas.settings.program import Program
from recon_schemas.settings.rules import Key, Rule

NEAREST = 5
NEAR_DAYS = 3
"""How far either side of an item's date the items that are already matched are looked at."""

_AMOUNT = pl.col("amount_minor")
_WEIGHTS = {"arn": 16, "network_txn_id": 16, "auth_code": 2, "card_id": 4, "reference": 16}
_COLUMNS = ["side", "item_id", "item_date", "amount_minor", "currency", "transaction_date", *get_args(Key)]


def nearest(head: Snapshot, item: Record) -> list[Record]:
    """Open items that resemble it, and matched ones of its amount. Each has `is_open`; a group is one candidate."""
    is_card, own_side = item["control"] == controls.CARD.name, sides.SIDES[item["side"]]
    if is_card:
        opposite = [sides.NETWORK if own_side is sides.LEDGER else sides.LEDGER]
    elif own_side is sides.BANK:
        opposite = [side for side in sides.SIDES.values() if side.sign < 0]
    else:
        opposite = [sides.BANK] if own_side.sign < 0 else [sides.LEDGER]
        opposite += [sides.ACH, sides.RELEASED] if own_side is sides.LEDGER else []
    open_items = head.scan("open_items", [max(head.days)]).filter(rows_of(*opposite), controls.CARD.rows == is_card)
    shared = [
        (pl.col(name) == item[name]).fill_null(False) * weight
        for name, weight in _WEIGHTS.items()
        if item[name] is not None
    ]
    same_size = _AMOUNT.abs() == abs(item["amount_minor"])
    piles = [open_items.select(*_COLUMNS, "reference", "by_hand", "rail", "due_on", is_open=True)]
    if not is_card:
        piles = [_grouped(piles[0])]
    if is_card or opposite[0] is sides.BANK:
        piles.append(_near_rows(head, item, opposite[0].name).filter(same_size))
    likeness = pl.sum_horizontal(same_size * 3, *shared)
    # Among millions of purchases an equal amount alone says little, and among a day's few bank entries a lot.
    is_alike = pl.col("likeness") >= (pl.when("is_open").then(3).otherwise(5) if is_card else 3)
    if not is_card:
        is_alike |= pl.col("currency") == item["currency"]
    rows = pl.concat(piles, how="diagonal_relaxed").with_columns(likeness=likeness).filter(is_alike)
    rows = rows.unique(["side", "item_id", "item_date"], keep="first", maintain_order=True)
    order = (
        -pl.col("likeness"),
        pl.col("currency") != item["currency"],
        (_AMOUNT - item["amount_minor"]).abs(),
        (pl.col("item_date") - item["item_date"]).abs(),
        "item_id",
    )
    return rows.sort(order).head(NEAREST).collect().to_dicts()


def _grouped(items: pl.LazyFrame) -> pl.LazyFrame:
    """A settlement group is matched by its sum."""
    group = pl.when(sides.LEDGER.rows).then("reference")
    units = items.with_columns(item_id=pl.coalesce(group, "item_id"), day=pl.when(group.is_null()).then("item_date"))
    return units.group_by("side", "item_id", "currency", "day").agg(
        total("amount_minor"), pl.exclude("amount_minor").last()
    )


def _near_rows(head: Snapshot, item: Record, side: str) -> pl.LazyFrame:
    kind, key = SIDE_ROWS[side]
    days = [day for day in head.days if abs(day - item["item_date"]) <= timedelta(NEAR_DAYS)]
    is_item = {sides.LEDGER.name: {"transfer_type": "card"}, sides.BANK.name: {"type": "entry"}}.get(side, {})
    rows = head.scan(kind, days).filter(pl.lit(True), **is_item)
    rows = rows.with_columns(side=pl.lit(side), item_id=key, item_date="business_date")
    present = [name for name in (*_COLUMNS, "reference", "account") if name in rows.collect_schema()]
    return rows.select(present).with_columns(is_open=False)


def objections(item: Record, other: Record, settings: Program) -> list[str]:
    """Why the two are not a match. `other` has `match_id` if it is in one."""
    reasons = [f"It is already in match {other['match_id']}."] if other.get("match_id") else []
    if (role := settings.role_of(other.get("account"))) in OUTSIDE_ROLES:
        reasons.append(f"It is in the {role} account, which is outside the proof.")
    if item["by_hand"] or other["by_hand"]:
        reasons.append("One of them was unmatched by hand, so only a person can match it again.")
    gap = other["amount_minor"] - item["amount_minor"]
    if item["currency"] != other["currency"]:
        reasons.append(f"It is in {other['currency']}.")
    elif (item["amount_minor"] < 0) != (other["amount_minor"] < 0):
        reasons.append("It goes in the other direction.")
    elif gap:
        reasons.append(f"The amounts differ by {money(abs(gap), item['currency'])}.")
    if item["control"] == controls.CARD.name:
        reasons += _card_objections(item, other, settings)
        return reasons or ["Another item has as good a claim, and nothing is guessed."]
    if item["rail"] and other["rail"] and item["rail"] != other["rail"]:
        ours, theirs = (RAILS[each["rail"]].label for each in (item, other))
        reasons.append(f"It moved by {theirs} and this item by {ours}, so they are never the same money.")
    later = max(item["item_date"], other["item_date"])
    if not reasons and other["is_open"] and min(item["due_on"], other["due_on"]) < later:
        reasons.append("One came after the other's window, and too little else agrees to outweigh that.")
    return reasons or [
        "An equal amount is not enough here, and nothing is guessed: it is round or others have it too, "
        "or the bank's reference names another item."
    ]


def _card_objections(item: Record, other: Record, settings: Program) -> Iterator[str]:
    for name, ids in (("arn", "ARNs"), ("network_txn_id", "network transaction ids")):
        if item[name] and other[name] and item[name] != other[name]:
            yield f"The {ids} differ, so they are never the same item."
            return
    shares_id = any(item[name] and item[name] == other[name] for name in CARD_IDS)
    codes = {code.upper().lstrip("0") for code in (item["auth_code"], other["auth_code"]) if code}
    if len(codes) == 2 and not shares_id:
        yield "The authorisation codes differ, and no id says that they are the same item."
        return
    failures = {rule.name: _failure(rule, item, other, settings) for rule in settings.rules}
    if all(failures.values()):
        yield f"No rule applies ({'; '.join(f'{name}: {failure}' for name, failure in failures.items())})."


def _failure(rule: Rule, item: Record, other: Record, settings: Program) -> str | None:
    for key in rule.keys:
        if lacking := [each["side"] for each in (item, other) if each[key] is None]:
            return f"no {key} on the {' or '.join(lacking)} side"
        if item[key] != other[key]:
            return f"{key} differs"
    if rule.days is None:
        return None
    dates: list[date] = [each["transaction_date"] or each["item_date"] for each in (item, other)]
    is_undated = not (item["transaction_date"] and other["transaction_date"])
    apart, allowed = abs((dates[0] - dates[1]).days), rule.days + is_undated * (settings.card_window_days + 3)
    return f"{apart} days apart, and it allows {allowed}" if apart > allowed else None
