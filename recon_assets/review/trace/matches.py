"""Where items ended up: the matches they are or were in, or open, with their nearest candidates."""

from collections.abc import Collection
from datetime import date

import polars as pl

from recon_assets.review.history import History, Record
from recon_assets.review.trace.candidates import nearest, objections
from recon_assets.review.trace.sources import LISTED, is_among
from recon_schemas.money import in_major_units, total
from recon_schemas.snapshot import Snapshot

Item = tuple[str, str, date]
ITEM = ["side", "item_id", "item_date"]

_SHOWN = [*ITEM, "amount_minor", "currency"]
_EXPLAINED = 3
"""For how many of a story's open items candidates are looked for."""


def scan_since(head: Snapshot, table: str, first: date) -> pl.LazyFrame:
    return head.scan(table, [day for day in head.days if day >= first])


def _about(rows: pl.LazyFrame, items: Collection[Item]) -> pl.DataFrame:
    wanted = pl.DataFrame(list(items), rows.select(ITEM).collect_schema(), orient="row")
    near = rows.filter(*(is_among(name, wanted[name].unique()) for name in ("item_date", "item_id")))
    return (near if items else rows.clear()).collect().join(wanted, on=ITEM, how="semi", maintain_order="left")


def match_rows(head: Snapshot, items: Collection[Item]) -> pl.DataFrame:
    """Every row of `matches` that is about one of these items, oldest first."""
    return _about(scan_since(head, "matches", min((day for *_, day in items), default=date.max)), items)


def tell_matches(history: History, match_ids: Collection[str], own: Collection[Item]) -> list[Record]:
    """A large match lists the story's `own` items and a few more. A match's id starts with its day."""
    ids = sorted(match_ids)[-LISTED:]
    if not ids:
        return []
    rows = scan_since(history.head, "matches", date.fromisoformat(ids[0][:10])).filter(is_among("match_id", ids))
    is_own = pl.col("item_id").is_in([item_id for _, item_id, _ in own])
    matches = []
    for (match_id,), group in rows.collect().group_by("match_id", maintain_order=True):
        members, undone = group.filter(~pl.col("undone")), group.filter("undone")
        shown = members.sort("side", ~is_own, maintain_order=True)
        shown = shown.filter(pl.int_range(pl.len()).over("side") < LISTED // 2).sort("side", "matched_on", "item_id")
        sides = members.group_by("side", "currency").agg(total("amount_minor"), items=pl.len()).sort("side")
        matches.append({
            "match_id": match_id,
            **{name: members[name][0] for name in ("control", "rule", "matched_on")},
            "run_id": history.version(members["matched_on"][0]).get("run_id"),
            "undone_on": undone["matched_on"].first(),
            "undone_by": undone["rule"].first(),
            "sides": in_major_units(sides).to_dicts(),
            "items": in_major_units(shown[[*_SHOWN, "rule", "matched_on"]]).to_dicts(),
        })  # fmt: skip
    return matches


def open_rows(head: Snapshot, items: Collection[Item]) -> pl.DataFrame:
    """Those of the items that are open on the newest day."""
    return _about(head.scan("open_items", list(head.days)[-1:]), items)


def tell_open_items(history: History, rows: pl.DataFrame) -> list[Record]:
    """`candidates` is None where none were looked for. A settlement group has them once, for its sum."""
    head, groups = history.head, set()
    shown = [*_SHOWN, "control", "status", "due_on", "waiting_for", "break_id", "duplicate_of"]
    told = in_major_units(rows[shown]).with_columns(candidates=None).to_dicts()
    for item, entry in zip(rows.head(_EXPLAINED).to_dicts(), told, strict=False):
        if (item["side"], item["control"]) == ("ledger", "transfer") and item["reference"]:
            if (group := (item["reference"], item["currency"])) in groups:
                continue
            groups.add(group)
            members = head.scan("open_items", [max(head.days)]).filter(
                side="ledger", reference=item["reference"], currency=item["currency"]
            )
            item["amount_minor"] = members.select(total("amount_minor")).collect().item()
        entry["candidates"] = _candidates(history, item)
    return told


def _candidates(history: History, item: Record) -> list[Record]:
    others = nearest(history.head, item)
    if not others:
        return []
    taken = match_rows(history.head, [(o["side"], o["item_id"], o["item_date"]) for o in others if not o["is_open"]])
    match_of = {tuple(identity): match_id for *identity, match_id in taken[[*ITEM, "match_id"]].rows()}
    settings = history.home.settings.program(history.head.program)
    told = in_major_units(pl.DataFrame(others)[_SHOWN]).to_dicts()
    for entry, other in zip(told, others, strict=True):
        entry["match_id"] = other["match_id"] = match_of.get(tuple(other[name] for name in ITEM))
        entry["why_not"] = objections(item, other, settings)
    return told
