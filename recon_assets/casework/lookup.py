"""Finds the break, open item or match that someone means, as it was at the end of a reconciled day."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

from recon_assets.casework.typed_text import quoted
from recon_home.snapshot import Snapshot
from recon_schemas import sides
from recon_schemas.controls import TRANSFER
from recon_schemas.errors import AMBIGUOUS_NAME, BREAK_ENDED, ITEM_NOT_OPEN, UNKNOWN_BREAK, UNKNOWN_MATCH, TieoutError
from recon_schemas.pinned_items import PinnedItem
from recon_schemas.tables.proof import STANDING

Row = dict[str, Any]

_LISTED = 6


class DayLookup:
    """Holds only the rows that `names` can mean, so that a file of decisions reads each table once."""

    def __init__(self, snapshot: Snapshot, day: date, names: Iterable[str]) -> None:
        self.snapshot, self.day = snapshot, day
        self._names = list({stem for name in names for stem in (name, _stem(name))})

    def _index(self, rows: pl.LazyFrame, *columns: str, also: Iterable[str] = ()) -> dict[tuple[str, str], list[Row]]:
        index = defaultdict(list)
        for row in rows.filter(pl.any_horizontal(pl.col(columns).is_in([*self._names, *also]))).collect().to_dicts():
            for column in columns:
                index[column, row[column]].append(row)
        return index

    @cached_property
    def _breaks(self) -> dict[tuple[str, str], list[Row]]:
        return self._index(self.snapshot.scan("breaks", [self.day]), "break_id", "subject")

    @cached_property
    def _past_breaks(self) -> dict[tuple[str, str], list[Row]]:
        return self._index(self.snapshot.scan("breaks", self.snapshot.through(self.day)), "break_id", "subject")

    @cached_property
    def _items(self) -> dict[tuple[str, str], list[Row]]:
        group = pl.when(sides.LEDGER.rows, TRANSFER.rows).then("reference")
        items = self.snapshot.scan("open_items", [self.day]).with_columns(group=group)
        named_breaks = [row["break_id"] for rows in self._breaks.values() for row in rows]
        return self._index(items, "item_id", "break_id", "group", also=named_breaks)

    @cached_property
    def _matches(self) -> dict[tuple[str, str], list[Row]]:
        rows = self.snapshot.scan("matches", self.snapshot.through(self.day))
        named = rows.filter(pl.any_horizontal(pl.col("match_id", "item_id").is_in(self._names))).select("match_id")
        members = rows.filter(pl.col("match_id").is_in(named.collect().to_series().implode())).collect()
        index = defaultdict(list)
        for row in members.filter(~pl.col("undone").any().over("match_id")).to_dicts():
            index["match_id", row["match_id"]].append(row)
            index["item_id", row["item_id"]].append(row)
        return index

    def any_break(self, name: str) -> Row:
        """By its id or its subject, whatever has become of it."""
        rows = self._breaks["break_id", name] or self._breaks["subject", name]
        rows = rows or self._past_breaks["break_id", name] or self._past_breaks["subject", name]
        newest = list({row["break_id"]: row for row in rows}.values())
        found = [row for row in newest if row["status"] != "resolved"] or newest
        if len(found) > 1:
            raise _ambiguous(name, [row["break_id"] for row in found])
        if not found:
            raise UNKNOWN_BREAK.error(f"{self.snapshot.program} has no break {quoted(name)} by {self.day}.")
        return found[0]

    def standing_break(self, name: str) -> Row:
        row = self.any_break(name)
        if row["status"] not in STANDING:
            raise BREAK_ENDED.error(f"{row['break_id']} was {row['status'].replace('_', ' ')} on {row['resolved_on']}.")
        return row

    def items_of(self, break_id: str) -> list[Row]:
        """The open items of a break that was among the names."""
        return self._items["break_id", break_id]

    def open_items(self, name: str) -> list[Row]:
        """One item by its id, or all those of a break or a settlement group."""
        for stem, qualifiers in ((name, []), (_stem(name), _qualifiers(name))):
            for column in ("item_id", "break_id", "group"):
                rows = _qualified(self._items[column, stem], qualifiers)
                if column == "item_id" and len(rows) > 1:
                    raise _ambiguous(name, map(_full_name, rows))
                if rows:
                    return rows
        if matched := self._matches["item_id", _stem(name)]:
            match_id = matched[-1]["match_id"]
            raise ITEM_NOT_OPEN.error(f"{quoted(name)} is not open on {self.day}: it is in match {match_id}.")
        raise ITEM_NOT_OPEN.error(f"{quoted(name)} is not an open item on {self.day}.")

    def open_row(self, item: PinnedItem) -> Row | None:
        """The item's row, if it is open and is still exactly so."""
        return next((row for row in self._items["item_id", item.item_id] if PinnedItem.from_row(row) == item), None)

    def match(self, name: str) -> list[Row]:
        """The members of a match, by its id or by one of theirs."""
        stem, qualifiers = _stem(name), _qualifiers(name)
        rows = self._matches["match_id", name] or self._matches["item_id", name]
        ids = sorted({row["match_id"] for row in rows or _qualified(self._matches["item_id", stem], qualifiers)})
        if len(ids) > 1:
            raise _ambiguous(name, ids)
        if not ids:
            raise UNKNOWN_MATCH.error(f"{quoted(name)} is in no match on {self.day}.")
        return self._matches["match_id", ids[0]]


def _stem(name: str) -> str:
    return name.partition("@")[0]


def _qualifiers(name: str) -> list[str]:
    """`ID@bank@2026-11-02@USD` tells apart items that share an id. Any of the three will do, if it is enough."""
    return name.split("@")[1:]


def _qualified(rows: list[Row], qualifiers: list[str]) -> list[Row]:
    wanted = {qualifier.lower() for qualifier in qualifiers}
    return [row for row in rows if wanted <= {row["side"], str(row["item_date"]), row["currency"].lower()}]


def _full_name(row: Row) -> str:
    return f"{row['item_id']}@{row['side']}@{row['item_date']}@{row['currency']}"


def _ambiguous(name: str, meanings: Iterable[str]) -> TieoutError:
    listed = sorted(meanings)
    more = f" and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
    return AMBIGUOUS_NAME.error(
        f"{quoted(name)} could be any of {', '.join(listed[:_LISTED])}{more}. Name one of those."
    )
