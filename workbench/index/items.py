"""What breaks are made of: items, differences, suggestions, and the decisions that name them."""

import heapq
import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from datetime import date
from itertools import islice
from typing import Any

from recon_schemas.break_codes import BALANCE_MISMATCH
from recon_schemas.tables.proof import STANDING
from workbench.index.from_log import decision_name, item_name
from workbench.index.words import Search, among

Row = dict[str, Any]

_COLUMNS = "role, side, item_id, item_date, amount_minor, currency, file, line, details"
_NOT_WRITTEN_OFF = """not exists (
    select 1 from breaks indexed by breaks_by_id where break_id = link and status = 'written_off'
)"""
_IS_OPEN = f"role = 'open' and side = ? and currency = ? and {_NOT_WRITTEN_OFF}"
_ANY: tuple[str, list[object]] = ("true", [])
_OF_A_GROUP = ("role", "side", "currency", "control", "status", "reference", "rail", "break_id")


class Items:
    """An item has `side`, `item_id`, `item_date`, `amount_minor`, `currency`, `file`, `line`, `match_id` and `role`.

    The role is `open`, `matched` (in a match whose sides differ) or `original` (the posting that an open one repeats).
    An item also has those other columns of `open_items` in which it has a value, with dates as text, and a matched
    one has the match's `why`.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def differences(self, break_: Row) -> list[Row]:
        """The rows of the `differences` table that the break is about."""
        rows = self._connection.execute("select details from differences where break_id = ?", [break_["break_id"]])
        return [json.loads(row[0]) for row in rows]

    def balance(self, break_: Row) -> Row | None:
        """The row of `roll_forward` whose difference the break is about, with its `file` and `line`."""
        query = "select details from balances where balance_id = :subject and currency = :currency"
        is_about_it = break_["code"] == BALANCE_MISMATCH.name and break_["status"] != "resolved"
        row = self._connection.execute(query, break_).fetchone() if is_about_it else None
        return json.loads(row[0]) if row else None

    def of_break(self, break_: Row, *, side: str | None = None, offset: int = 0, limit: int = 100) -> list[Row]:
        """By side, date and id. A resolved break has none."""
        condition = "link = ? and side = ?" if side else "link = ?"
        query = f"indexed by items_by_link where {condition} order by side, item_date, item_id limit ? offset ?"
        return self._select(query, [break_["break_id"], *filter(None, [side]), limit, offset])

    def count_by_side(self, break_: Row) -> dict[str, int]:
        query = "select side, count(*) from items where link = ? group by side"
        return dict(self._connection.execute(query, [break_["break_id"]]).fetchall())

    def named(self, side: str, name: str, day: object, currency: str, limit: int = 1000) -> list[Row]:
        """The open item of that id and date, or else the open items of the settlement group of that name."""
        alone = f"indexed by items_by_id where {_IS_OPEN} and item_id = ? and item_date = ?"
        group = f"indexed by items_by_group where {_IS_OPEN} and grouped_as = ? limit ?"
        return self._select(alone, [side, currency, name, str(day)]) or self._select(
            group, [side, currency, name, limit]
        )

    def unit(self, side: str, name: str, day: object, currency: str) -> Row | None:
        """The same as one row. A group has its items' sum, their number as `members`, and the last one's date."""
        rows = self.named(side, name, day, currency, limit=1)
        if not rows or (rows[0]["item_id"], str(rows[0]["item_date"])) == (name, str(day)):
            return rows[0] if rows else None
        query = f"""select count(*), sum(amount_minor), max(item_date) from items indexed by items_by_group
            where {_IS_OPEN} and grouped_as = ?"""
        members, total, last = self._connection.execute(query, [side, currency, name]).fetchone()
        shared = {key: value for key, value in rows[0].items() if key in _OF_A_GROUP}
        return shared | {
            "item_id": name,
            "item_date": date.fromisoformat(last),
            "amount_minor": total,
            "members": members,
        }

    def suggestions(self, items: Sequence[Row]) -> list[Row]:
        """The rows of the `suggestions` table for these open items or their settlement groups, best first."""
        names = {(item["side"], item["item_id"], str(item["item_date"])) for item in items}
        groups = {(item["side"], item["reference"]) for item in items if item.get("reference")}
        condition, values = among("item_id", [key[1] for key in (*names, *groups)])
        rows = self._connection.execute(f"select * from suggestions where {condition} order by rank, item_id", values)
        currencies = {item["currency"] for item in items}
        return [
            dict(row)
            for row in rows
            if row["currency"] in currencies
            and ((row["side"], row["item_id"], row["item_date"]) in names or (row["side"], row["item_id"]) in groups)
        ]

    def closest_suggestions(self, currency: str, limit: int) -> list[Row]:
        """First choices, those that differ least first. A pair that choose each other is there twice."""
        query = "select * from suggestions where rank = 1 and currency = ? order by abs(difference_minor) limit ?"
        return list(map(dict, self._connection.execute(query, [currency, limit])))

    def best_evidence(self, breaks: Sequence[Row]) -> dict[str, str]:
        """By break, the evidence for the best suggestion for its item or group."""
        condition, values = among("breaks.break_id", [each["break_id"] for each in breaks])
        stands, statuses = among("status", STANDING)
        query = f"""select break_id, evidence from breaks indexed by breaks_by_id cross join suggestions as suggested
            on suggested.item_id = subject and suggested.currency = breaks.currency and rank = 1
            where {condition} and {stands} and exists (
                select 1 from items where link = break_id and side = suggested.side and item_date = suggested.item_date
                and role = 'open'
            )"""
        return dict(self._connection.execute(query, [*values, *statuses]).fetchall())

    def currencies(self) -> list[str]:
        """Those in which something is open."""
        found = [""]
        following = "select min(currency) from items where role = 'open' and currency > ?"
        while currency := self._connection.execute(following, found[-1:]).fetchone()[0]:
            found.append(currency)
        return found[1:]

    def has_open(self, currency: str, side: str) -> bool:
        query = "select 1 from items where role = 'open' and currency = ? and side = ? limit 1"
        return bool(self._connection.execute(query, [currency, side]).fetchone())

    def nearest(self, currency: str, sides: Iterable[str], size: int, *, text: str = "", limit: int = 25) -> list[Row]:
        """The open items of these sides that have the words, nearest in size first. See `layout` for sizes."""
        search = Search(self._connection, text) if text else None
        with ExitStack() as stack:
            lists = []
            for side in sides:
                source, (condition, values) = "indexed by items_by_size", search.condition("words") if search else _ANY
                if search and (hits := search.hits("items", side)) is not None:
                    source, (condition, values) = "not indexed", among("rowid", hits)
                for reach in (">= ? order by size", "< ? order by size desc"):
                    query = f"""select {_COLUMNS}, size from items {source}
                        where role = 'open' and currency = ? and side = ? and {condition} and {_NOT_WRITTEN_OFF}
                        and size {reach} limit {limit}"""
                    rows = self._connection.execute(query, [currency, side, *values, size])
                    lists.append(stack.enter_context(closing(rows)))
            return list(map(_as_item, islice(heapq.merge(*lists, key=lambda row: abs(row["size"] - size)), limit)))

    def mentions(self, names: Iterable[str]) -> list[tuple[str, int]]:
        """Each of these names with the number of each entry of the log that has it. `from_log` says how."""
        condition, values = among("name", list(names))
        return list(
            map(tuple, self._connection.execute(f"select name, decision from mentions where {condition}", values))
        )

    def decisions(self, names: Iterable[str], items: Iterable[Row] = (), also: Iterable[int] = ()) -> list[int]:
        """The numbers of entries that name these breaks, matches or items, with their approvals and revocations."""
        found = set(also)
        wanted = [*names, *(item_name(item["side"], item["item_id"], item["item_date"]) for item in items)]
        wanted += map(decision_name, found)
        while wanted:
            found |= (new := {number for _, number in self.mentions(wanted)} - found)
            wanted = list(map(decision_name, new))
        return sorted(found)

    def _select(self, rest: str, values: Sequence[object]) -> list[Row]:
        return list(map(_as_item, self._connection.execute(f"select {_COLUMNS} from items {rest}", values)))


def _as_item(row: sqlite3.Row) -> Row:
    item = {name: value for name, value in json.loads(row["details"]).items() if value is not None}
    item |= {name: row[name] for name in ("role", "side", "item_id", "amount_minor", "currency", "file", "line")}
    return item | {"item_date": date.fromisoformat(row["item_date"]), "match_id": item.get("match_id")}
