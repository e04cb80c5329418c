"""Gathers all that one program knows of an id."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

import polars as pl

from recon_assets.engine.items import CARD_IDS
from recon_assets.review.history import History, Record
from recon_assets.review.trace.matches import ITEM, Item, find_matches, open_rows, tell_matches, tell_open_items
from recon_assets.review.trace.sources import LISTED, SIDE_ROWS, Sources, is_among
from recon_assets.storage.decisions import read_log, statuses
from recon_home.assignments import with_assignees
from recon_home.home import Home
from recon_schemas import sides
from recon_schemas.break_codes import BREAK_CODES, FBO_MISMATCH, FBO_SHORTFALL
from recon_schemas.declared import rows_of
from recon_schemas.kinds import KINDS
from recon_schemas.money import in_major_units

TRACE_FORMAT = 1

_Columns = Collection[tuple[str, str]]
_IDS = [(kind.name, kind.id_column) for kind in KINDS.values() if kind.id_column]
_GROUPS = (
    ("transactions", "settlement_group_id"),
    ("fbo", "reference"),
    ("non_posted", "reference"),
    ("sales", "reference"),
    ("ach", "batch_id"),
    ("ach", "ach_file_id"),
)
_TRACE_NUMBERS = (("ach", "trace_number"), ("ach", "original_trace_number"), ("transactions", "trace_number"))
_ARNS, _NETWORK_IDS = (
    [(kind, name) for kind in ("transactions", "network", "opening_items")] for name in ("arn", "network_txn_id")
)
_UNREPORTED_BALANCES = (("transactions", "balance_id"),)
_BALANCE_DAYS = 7
_AFTER_LAST_LISTING = timedelta(31)
"""How long after its last listing a row of non-posted cash is looked for."""


@dataclass(frozen=True)
class Deliveries:
    """The webhook ledger, which belongs to another package."""

    of_event: Callable[[str], Record | None]
    of_break: Callable[[str], list[Record]]


def trace_id(home: Home, programs: Sequence[str], id_: str, deliveries: Deliveries) -> list[Record]:
    """A story for each program that knows the id."""
    event = deliveries.of_event(id_)
    stories = [_Story(History.open(home, p), deliveries) for p in programs if not event or event["program"] == p]
    for story in stories:
        if event:
            story.follow_event(event)
        else:
            story.follow(id_)
    # These columns have no index, so each is read only if all before it gave nothing. An ARN has 23 digits.
    card_ids = [_ARNS, _NETWORK_IDS] if len(id_) == 23 else [_NETWORK_IDS, _ARNS]
    for columns in (_GROUPS, _TRACE_NUMBERS, *card_ids, _UNREPORTED_BALANCES):
        if not any(story.known_as for story in stories):
            for story in stories:
                story.known_as += story.add_rows(columns, [id_])
    return [story.tell() for story in stories if story.known_as]


def as_json(id_: str, stories: list[Record]) -> str:
    return json.dumps({"format": TRACE_FORMAT, "id": id_, "stories": stories}, indent=2, default=str)


class _Story:
    """First follows the id to its rows, items, matches and breaks. Then tells what became of those."""

    def __init__(self, history: History, deliveries: Deliveries) -> None:
        self.history, self.head, self.deliveries = history, history.head, deliveries
        self.sources = Sources(history)
        self.known_as: list[str] = []
        self.rows: dict[str, pl.DataFrame] = {}
        self.items: set[Item] = set()
        self.match_ids: set[str] = set()
        self.break_ids: set[str] = set()
        self.subjects: set[str] = set()
        """Ids whose breaks belong to the story."""
        self.events: dict[str, Record] = {}

    def follow_event(self, event: Record) -> None:
        self.known_as.append("event_id")
        self.events[event["event_id"]] = event
        if break_id := event["data"].get("break_id"):
            self._follow_break(break_id)

    def follow(self, id_: str) -> None:
        if id_.startswith(f"{self.head.program}:") and self._follow_break(id_):
            self.known_as.append("break_id")
        elif self._is_match(id_):
            self.known_as.append("match_id")
            self.match_ids.add(id_)
        else:
            self.known_as += self.add_rows(_IDS, [id_]) + self._add_batches(id_)

    def _is_match(self, id_: str) -> bool:
        days = [day for day in self.head.days if id_.startswith(f"{day}:")]
        return self.head.scan("matches", days).filter(match_id=id_).head(1).collect().height > 0

    def add_rows(self, columns: _Columns, ids: Collection[str], days: Collection[date] | None = None) -> list[str]:
        """Returns the columns that have one of the ids."""
        known_as = []
        for kind, column in columns:
            is_daily = KINDS[kind].lists in ("balances", "register") and column == KINDS[kind].id_column
            rows = self._latest_rows(kind, column, ids) if is_daily else self.sources.find(kind, column, ids, days)
            if rows.is_empty():
                continue
            known_as.append(column)
            self.subjects.update(ids)
            self.rows[kind] = pl.concat([self.rows.get(kind, rows), rows]).unique(maintain_order=True)
            if kind == "opening_items":
                self.items.update(rows[ITEM].tail(LISTED).rows())
            if kind == "non_posted":
                self._add_list_changes()
                continue
            for side, key in ((side, key) for side, (of, key) in SIDE_ROWS.items() if of == kind):
                newest = rows.select(key, "business_date").drop_nulls().tail(LISTED)
                self.items.update((side, item_id, day) for item_id, day in newest.rows())
        return list(dict.fromkeys(known_as))

    def _add_list_changes(self) -> None:
        """A row of non-posted cash is listed daily, and is an item only when it joins the list or leaves it."""
        days = self.rows["non_posted"]["business_date"].unique().to_list()
        days = [day for day in self.head.days if min(days) <= day <= max(days) + _AFTER_LAST_LISTING]
        is_change = rows_of(sides.LISTED, sides.RELEASED) & is_among(
            "item_id", set(self.rows["non_posted"]["transaction_id"])
        )
        made = (self.head.scan(table, days).filter(is_change).select(ITEM) for table in ("open_items", "matches"))
        self.items.update(pl.concat(made).unique().sort(ITEM).tail(LISTED).collect().rows())

    def _latest_rows(self, kind: str, column: str, ids: Collection[str]) -> pl.DataFrame:
        """Of something that is sent each day. It is usually in the newest files, which spares reading the others."""
        rows = self.sources.find(kind, column, ids, list(self.head.days)[-1:])
        rows = rows if rows.height else self.sources.find(kind, column, ids)
        return rows.filter(business_date=pl.max("business_date"))

    def _add_batches(self, id_: str) -> list[str]:
        """A batch, its interchange and a network's total are named by network and date."""
        days = [day for day in self.head.days if id_.removesuffix("/interchange").endswith(f"/{day}")]
        made = pl.concat(self.head.scan(table, days).select(ITEM) for table in ("open_items", "matches"))
        items = made.filter(item_id=id_).collect().rows()
        self.items.update(items)
        return ["batch"] if items else []

    def _follow_break(self, break_id: str) -> bool:
        life = self._break_days(pl.col("break_id") == break_id)
        # A correction can erase a break that was announced.
        states = life.to_dicts() or [event["data"] for event in self.deliveries.of_break(break_id)]
        if not states:
            return False
        self.break_ids.add(break_id)
        code, subject = states[-1]["code"], states[-1]["subject"]
        last_stood = life.filter(pl.col("status") != "resolved")["date"].tail(1).to_list()
        items = self.head.scan("open_items", last_stood).filter(break_id=break_id).select(ITEM).head(LISTED).collect()
        differences = self.head.scan("differences", last_stood).filter(code=code, subject=subject).collect()
        self.items.update(items.rows())
        self.match_ids.update(differences["match_id"].drop_nulls())
        for (side,), of_side in items.group_by("side"):
            if side in SIDE_ROWS:
                self.add_rows([SIDE_ROWS[side]], set(of_side["item_id"]), set(of_side["item_date"]))
        if items.is_empty():
            self.add_rows([(kind, column) for kind, column in _IDS if column in BREAK_CODES[code].subject], [subject])
            self._add_batches(subject)
        return True

    def _by_day(self, table: str, days: Iterable[date], wanted: pl.Expr) -> pl.DataFrame:
        dated = [self.head.scan(table, [day]).filter(wanted).with_columns(date=day) for day in sorted(days)]
        return pl.concat(dated or [self.head.scan(table, []).with_columns(date=date.min)]).collect()

    def _break_days(self, wanted: pl.Expr) -> pl.DataFrame:
        """One row per break and day on which it stood or was resolved."""
        opened = (
            self.head.scan("breaks", list(self.head.days)).filter(wanted).select(pl.min("opened_on")).collect().item()
        )
        return self._by_day("breaks", (day for day in self.head.days if opened and day >= opened), wanted)

    def tell(self) -> Record:
        still_open = open_rows(self.head, self.items)
        self.match_ids.update(find_matches(self.head, self.items)["match_id"])
        matches = tell_matches(self.history, self.match_ids, self.items)
        open_items = tell_open_items(self.history, still_open)
        self.sources.locate([*open_items, *(item for match in matches for item in match["items"])])

        self.break_ids.update(still_open["break_id"].drop_nulls())
        self.subjects.update(item_id for _, item_id, _ in self.items)
        if "transactions" in self.rows:
            self.subjects.update(self.rows["transactions"]["settlement_group_id"].drop_nulls().unique())
        match_days = {match["matched_on"] for match in matches}
        differences = self._by_day("differences", match_days, pl.col("match_id").is_in(self.match_ids))
        self.subjects.update(differences["subject"])
        breaks = self._break_days(pl.col("break_id").is_in(self.break_ids) | pl.col("subject").is_in(self.subjects))
        self.break_ids.update(breaks["break_id"])
        for break_id in sorted(self.break_ids):
            self.events |= {event["event_id"]: event for event in self.deliveries.of_break(break_id)}
        item_days = {day for *_, day in self.items if day in self.head.days}
        named = [*(item_id for _, item_id, _ in self.items), *self.match_ids]
        funds = self._by_day("fund_movements", item_days | match_days, pl.col("item_id").is_in(named))
        return {
            "program": self.head.program,
            "as_of": self.head.newest,
            "known_as": self.known_as,
            "rows_found": sum(rows.height for rows in self.rows.values()),
            "rows": [row for kind, rows in self.rows.items() for row in self.sources.describe(kind, rows)],
            **self._balance(breaks),
            "matches": matches,
            "open_items": open_items,
            "relatives": self._relatives([item for match in matches for item in match["items"]]),
            "ach_returns": self._ach_returns(),
            "program_funds": in_major_units(funds.head(LISTED)).to_dicts(),
            "breaks": [self._break(life) for life in breaks.partition_by("break_id")],
            "decisions": self._decisions(),
            "events": sorted(self.events.values(), key=lambda event: event["timestamp"]),
        }

    def _relatives(self, matched: list[Record]) -> list[Record]:
        """The other rows of the same purchase, such as its refund, its dispute or its reversal."""
        # An item may have its ids only through its partner.
        told = [row for rows in self.rows.values() for row in rows.tail(LISTED).to_dicts()]
        told += [item["source"] | item["source"]["values"] for item in matched if item["source"]]
        ids = {name: {row[name] for row in told if row.get(name)} for name in CARD_IDS}
        places = {(row["file"], row["line"]) for row in told}
        relatives = []
        for kind in (name for name, kind in KINDS.items() if set(CARD_IDS) <= set(kind.schema)):
            rows = pl.concat(self.sources.find(kind, name, values) for name, values in ids.items())
            rows = rows.unique(maintain_order=True).sort("business_date", "line", maintain_order=True)
            relatives += [row for row in self.sources.describe(kind, rows) if (row["file"], row["line"]) not in places]
        return sorted(relatives, key=lambda row: row["business_date"])

    def _ach_returns(self) -> list[Record]:
        """The returns and notices of change that are among the story's ACH entries, or are about one."""
        if not (entries := [item for item in self.items if item[0] == sides.ACH.name]):
            return []
        ids, first = [item_id for _, item_id, _ in entries], min(day for *_, day in entries)
        days = (day for day, entry in self.head.days.items() if day >= first and "ach_returns" in entry.tables)
        is_about = pl.col("entry_id").is_in(ids) | pl.col("original_entry_id").is_in(ids)
        return in_major_units(self._by_day("ach_returns", days, is_about).head(LISTED)).to_dicts()

    def _balance(self, breaks: pl.DataFrame) -> Record:
        """Its last days, and those around each change in its difference."""
        if "balances" not in self.rows:
            return {"balance": [], "postings": [], "debt": []}
        ids, amount = set(self.rows["balances"]["balance_id"]), pl.col("amount_minor")
        changes = breaks.filter(amount.ne_missing(amount.shift().over("break_id")))["date"].tail(3)
        near = {day - timedelta(back) for day in changes for back in (0, 1)}
        days = {*list(self.head.days)[-_BALANCE_DAYS:], *near.intersection(self.head.days)}
        postings = self.sources.find("transactions", "balance_id", ids, days)
        return {
            "balance": in_major_units(self._by_day("roll_forward", days, is_among("balance_id", ids))).to_dicts(),
            "postings": self.sources.describe("transactions", postings),
            "debt": in_major_units(self._by_day("receivables", days, is_among("balance_id", ids))).to_dicts(),
        }

    def _break(self, life: pl.DataFrame) -> Record:
        life = with_assignees(life, self.history.home.database, self.head.program, pl.col("date"))
        days = in_major_units(life).to_dicts()
        changes = groupby(days, key=lambda day: (day["status"], day["amount"], day["assignee"]))
        steps = [{name: day[name] for name in ("date", "status", "amount", "assignee")} for _, (day, *_) in changes]
        state, day = days[-1], days[-1].pop("date")
        # A break of the proof as a whole is made of the other breaks.
        lines = self.head.scan(
            "proof_items", [day] if BREAK_CODES[state["code"]] in (FBO_MISMATCH, FBO_SHORTFALL) else []
        )
        lines = lines.filter(figure="in_breaks", currency=state["currency"] or "")
        largest = lines.sort(-pl.col("amount_minor").abs(), "item_id").select("item_id", "amount_minor", "currency")
        return state | {"history": steps, "largest_items": in_major_units(largest.head(LISTED).collect()).to_dicts()}

    def _decisions(self) -> list[Record]:
        """Those about the story's breaks, matches, items or files, with their approvals and revocations."""
        log = read_log(self.history.home.database, self.head.program)
        hashes = {sha256 for rows in self.rows.values() for sha256 in rows["sha256"].unique()}
        items = {(side, item_id) for side, item_id, _ in self.items}
        status, told = statuses(log), dict[int, Record]()
        for entry in log:
            body = entry.body
            if (
                body.get("break_id") in self.break_ids
                or body.get("match_id") in self.match_ids
                or body.get("sha256") in hashes
                or body.get("decision") in told
                or any((side, item_id) in items for side, item_id, *_ in body.get("items", ()))
                or any(match_id.endswith(f":decision:{entry.id}") for match_id in self.match_ids)
                or f"{self.head.program}:DECISION_REVIEW:{entry.id}" in self.break_ids
            ):
                told[entry.id] = vars(entry) | {"status": status[entry.id]}
        return list(told.values())
