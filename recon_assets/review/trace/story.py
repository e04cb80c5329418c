"""Gathers all that one program knows of an id."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

import polars as pl

from recon_assets.review.history import History, Record
from recon_assets.review.trace.candidates import nearest, objections
from recon_assets.review.trace.sources import LISTED, SIDE_ROWS, Sources, is_among
from recon_schemas.home import Home
from recon_schemas.money import in_major_units, total

TRACE_FORMAT = 1

_IDS = (*SIDE_ROWS.values(), ("opening_items", "item_id"), ("balances", "balance_id"))
_REFERENCE_IDS = (("cards", "card_id"), ("accounts", "account_id"), ("entities", "entity_id"))
_SHARED_IDS = (
    (("transactions", "arn"), ("network", "arn"), ("opening_items", "arn")),
    (("transactions", "settlement_group_id"), ("fbo", "reference")),
    (("transactions", "network_txn_id"), ("network", "network_txn_id"), ("opening_items", "network_txn_id")),
    (("transactions", "balance_id"),),
)
"""Ids without an index. Each group is searched only if those before it gave nothing."""

_ITEM = ["side", "item_id", "item_date"]
_ITEM_SHOWN = [*_ITEM, "amount_minor", "currency"]
_BALANCE_DAYS = 7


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
    for columns in _SHARED_IDS:
        if not any(story.known_as for story in stories):
            for story in stories:
                story.follow_columns(columns, id_)
    return [story.tell() for story in stories if story.known_as]


class _Story:
    def __init__(self, history: History, deliveries: Deliveries) -> None:
        self.history, self.head, self.deliveries = history, history.head, deliveries
        self.sources = Sources(history)
        self.known_as: list[str] = []
        self.rows: dict[str, pl.DataFrame] = {}
        self.items: set[tuple[str, str, date]] = set()
        self.match_ids: set[str] = set()
        self.break_ids: set[str] = set()
        self.subjects: set[str] = set()
        """Ids whose breaks belong to the story."""
        self.balance: list[Record] = []
        self.events: dict[str, Record] = {}

    def follow_event(self, event: Record) -> None:
        self.known_as.append("event_id")
        self.events[event["event_id"]] = event
        if break_id := event["data"].get("break_id"):
            self._follow_break(break_id)

    def follow(self, id_: str) -> None:
        if id_.startswith(f"{self.head.program}:") and self._follow_break(id_):
            self.known_as.append("break_id")
        elif re.match(r"\d{4}-\d\d-\d\d:", id_) and self._scan("matches").filter(match_id=id_).head(1).collect().height:
            self.known_as.append("match_id")
            self.match_ids.add(id_)
        else:
            self.known_as += self._follow_subject(id_)

    def follow_columns(self, columns: Collection[tuple[str, str]], id_: str) -> None:
        self.known_as += self._add_rows(columns, id_)

    def _follow_subject(self, id_: str) -> list[str]:
        known_as = self._add_rows(_IDS + _REFERENCE_IDS, id_)
        if "balance_id" in known_as:
            self._follow_balance(id_)
        # A batch, and a network's total, are named by network and date.
        if re.search(r"/\d{4}-\d\d-\d\d$", id_) and (days := [d for d in self.head.days if id_.endswith(str(d))]):
            made = (self.head.scan(table, days).select(_ITEM) for table in ("open_items", "matches"))
            if items := pl.concat(made).filter(item_id=id_).collect().rows():
                self.items.update(items)
                self.subjects.add(id_)
                known_as.append("batch")
        return known_as

    def _add_rows(self, columns: Collection[tuple[str, str]], id_: str, days: list[date] | None = None) -> list[str]:
        """Returns the columns in which the id is."""
        known_as = []
        for kind, column in columns:
            rows = self.sources.find(kind, column, [id_], days)
            if rows.is_empty():
                continue
            known_as.append(column)
            self.subjects.add(id_)
            is_daily = kind == "balances" or (kind, column) in _REFERENCE_IDS
            rows = rows.filter(business_date=pl.max("business_date")) if is_daily else rows
            self.rows[kind] = pl.concat([self.rows.get(kind, rows), rows]).unique(maintain_order=True)
            if kind == "opening_items":
                self.items.update(rows[_ITEM].tail(LISTED).rows())
            for side, key in ((side, key) for side, (of, key) in SIDE_ROWS.items() if of == kind):
                self.items.update((side, *row) for row in rows[key, "business_date"].drop_nulls().tail(LISTED).rows())
        return list(dict.fromkeys(known_as))

    def _follow_break(self, break_id: str) -> bool:
        days = self._break_days(pl.col("break_id") == break_id)
        if days.is_empty():  # A correction can erase a break that was announced, or decided on.
            events = self.deliveries.of_break(break_id)
            if events:
                self.break_ids.add(break_id)
                self._follow_subject(events[-1]["data"]["subject"])
            return bool(events)
        self.break_ids.add(break_id)
        last = days.row(-1, named=True)
        standing = [day for day, status in days["date", "status"].rows() if status != "resolved"][-1:]
        items = self.head.scan("open_items", standing).filter(break_id=break_id).select(_ITEM).head(LISTED).collect()
        differences = self.head.scan("differences", standing).filter(code=last["code"], subject=last["subject"])
        self.items.update(items.rows())
        self.match_ids.update(differences.collect()["match_id"].drop_nulls())
        if not items.height and last["subject"] != last["currency"]:
            self._follow_subject(last["subject"])
        for side, (kind, key) in SIDE_ROWS.items():
            for _, item_id, day in items.filter(side=side).rows():
                self._add_rows(
                    [(kind, key) if day in self.head.days else ("opening_items", "item_id")],
                    item_id,
                    [day] if day in self.head.days else None,
                )
        return True

    def _follow_balance(self, balance_id: str) -> None:
        """Its last days, and the days around each change in its difference."""
        changes = self._break_days(pl.col("subject") == balance_id)
        changes = changes.filter(pl.col("amount_minor").ne_missing(pl.col("amount_minor").shift().over("break_id")))
        near = {day - timedelta(back) for day in changes["date"].tail(3) for back in (0, 1)}
        days = sorted({*list(self.head.days)[-_BALANCE_DAYS:], *near.intersection(self.head.days)})
        self.balance = in_major_units(self._by_day("roll_forward", days, pl.col("balance_id") == balance_id)).to_dicts()
        self.rows["transactions"] = self.sources.find("transactions", "balance_id", [balance_id], days)

    def _scan(self, table: str, since: date = date.min) -> pl.LazyFrame:
        return self.head.scan(table, [day for day in self.head.days if day >= since])

    def _by_day(self, table: str, days: list[date], wanted: pl.Expr) -> pl.DataFrame:
        dated = [self.head.scan(table, [day]).filter(wanted).with_columns(date=day) for day in days]
        return pl.concat(dated or [self.head.scan(table, []).with_columns(date=date.min)]).collect()

    def _break_days(self, wanted: pl.Expr) -> pl.DataFrame:
        """One row per break and day on which it stood or was resolved."""
        opened = self._scan("breaks").filter(wanted).select(pl.min("opened_on")).collect().item()
        return self._by_day("breaks", [day for day in self.head.days if opened and day >= opened], wanted)

    def _match_rows(self, items: Collection[tuple[str, str, date]]) -> pl.DataFrame:
        """Every row of `matches` that is about one of these items."""
        wanted = pl.DataFrame(
            list(items), {"side": pl.String, "item_id": pl.String, "item_date": pl.Date}, orient="row"
        )
        if wanted.is_empty():
            return self.head.scan("matches", []).collect()
        dates = set(wanted["item_date"])
        rows = self._scan("matches", min(dates)).filter(is_among("item_date", dates))
        rows = rows.filter(is_among("item_id", set(wanted["item_id"]))).collect()
        return rows.join(wanted, on=_ITEM, how="semi", maintain_order="left")

    def tell(self) -> Record:
        self.match_ids.update(self._match_rows(self.items)["match_id"])
        matches, open_items = self._matches(), self._open_items()
        self.subjects.update(item_id for _, item_id, _ in self.items)
        breaks = self._breaks()
        for break_id in sorted(self.break_ids):
            self.events |= {event["event_id"]: event for event in self.deliveries.of_break(break_id)}
        funds = self._by_day(
            "fund_movements",
            sorted({day for _, _, day in self.items} & self.head.days.keys() | {m["matched_on"] for m in matches}),
            pl.col("item_id").is_in([*self.subjects, *self.match_ids]),
        )
        return {
            "program": self.head.program,
            "as_of": self.head.newest,
            "known_as": self.known_as,
            "rows_found": sum(rows.height for rows in self.rows.values()),
            "rows": [row for kind, rows in self.rows.items() for row in self.sources.describe(kind, rows)],
            "balance": self.balance,
            "matches": matches,
            "open_items": open_items,
            "program_funds": in_major_units(funds.head(LISTED)).to_dicts(),
            "breaks": breaks,
            "decisions": self._decisions(),
            "events": sorted(self.events.values(), key=lambda event: event["timestamp"]),
        }

    def _matches(self) -> list[Record]:
        if not self.match_ids:
            return []
        ids = sorted(self.match_ids)[-LISTED:]
        rows = self._scan("matches", date.fromisoformat(ids[0][:10])).filter(is_among("match_id", ids)).collect()
        of_matches = self._scan("differences", rows["matched_on"].min()).filter(is_among("match_id", ids))  # type: ignore[arg-type]
        self.subjects.update(of_matches.select("subject").unique().collect().to_series())
        matches = []
        for (match_id,), group in rows.group_by("match_id", maintain_order=True):
            members, undone = group.filter(~pl.col("undone")), group.filter("undone")
            is_ours = pl.col("item_id").is_in([item_id for _, item_id, _ in self.items])
            shown = members.sort("side", ~is_ours, maintain_order=True).filter(
                pl.int_range(pl.len()).over("side") < LISTED // 2
            )
            sides = members.group_by("side", "currency").agg(total("amount_minor"), items=pl.len()).sort("side")
            matches.append({
                "match_id": match_id,
                **{name: members[name][0] for name in ("control", "rule", "matched_on")},
                "run_id": self.history.version(members["matched_on"][0]).get("run_id"),
                "undone_on": undone["matched_on"].first(),
                "undone_by": undone["rule"].first(),
                "sides": in_major_units(sides).to_dicts(),
                "items": in_major_units(shown[[*_ITEM_SHOWN, "rule", "matched_on"]]).to_dicts(),
            })  # fmt: skip
        self._locate([item for match in matches for item in match["items"]])
        return matches

    def _open_items(self) -> list[Record]:
        if not self.items or self.head.newest is None:
            return []
        rows = self.head.scan("open_items", [self.head.newest])
        mine = rows.filter(is_among("item_id", {item_id for _, item_id, _ in self.items})).collect()
        mine = mine.filter(pl.Series([row in self.items for row in mine[_ITEM].rows()], dtype=pl.Boolean))
        shown = ["control", "status", "due_on", "waiting_for", "break_id", "duplicate_of"]
        told = in_major_units(mine[_ITEM_SHOWN + shown]).to_dicts()
        for number, (item, entry) in enumerate(zip(mine.to_dicts(), told, strict=True)):
            is_grouped = item["side"] == "ledger" and item["control"] == "transfer" and item["reference"]
            if is_grouped:
                group = rows.filter(side="ledger", reference=item["reference"], currency=item["currency"])
                item["amount_minor"] = group.select(total("amount_minor")).collect().item()
                self.subjects.add(item["reference"])
            is_explained = number >= 3 or (is_grouped and item["reference"] in mine["reference"][:number])
            entry["candidates"] = None if is_explained else self._candidates(item)
        self._locate(told)
        self.break_ids.update(mine["break_id"].drop_nulls())
        return told

    def _candidates(self, item: Record) -> list[Record]:
        others = nearest(self.head, item)
        taken = self._match_rows([(o["side"], o["item_id"], o["item_date"]) for o in others if not o["is_open"]])
        match_of = {tuple(identity): match_id for *identity, match_id in taken[[*_ITEM, "match_id"]].rows()}
        settings = self.history.home.settings.program(self.head.program)
        for other in others:
            other["match_id"] = match_of.get(tuple(other[name] for name in _ITEM))
        told = in_major_units(pl.DataFrame(others)[_ITEM_SHOWN]).to_dicts() if others else []
        for entry, other in zip(told, others, strict=True):
            entry |= {"match_id": other["match_id"], "why_not": objections(item, other, settings)}
        return told

    def _locate(self, items: list[Record]) -> None:
        """Gives each item the row in force that it came from. A batch has none."""
        for item in items:
            item["source"] = None
        for side, (kind, key) in SIDE_ROWS.items():
            ours = [item for item in items if item["side"] == side]
            ids, days = {item["item_id"] for item in ours}, {item["item_date"] for item in ours}
            piles = [(kind, key, "business_date", days)]
            if days - self.head.days.keys():
                piles.append(("opening_items", "item_id", "item_date", None))  # type: ignore[arg-type]
            for table, id_, dated, within in piles:
                rows = self.sources.find(table, id_, ids, within)
                for item in ours:
                    own = rows.filter(**{id_: item["item_id"], dated: item["item_date"]})
                    in_force = (row for row in self.sources.describe(table, own) if row["status"] == "in_force")
                    item["source"] = item["source"] or next(in_force, None)

    def _breaks(self) -> list[Record]:
        days = self._break_days(pl.col("break_id").is_in(self.break_ids) | pl.col("subject").is_in(self.subjects))
        breaks = []
        for (break_id,), group in days.group_by("break_id", maintain_order=True):
            self.break_ids.add(break_id)
            life = in_major_units(group).to_dicts()
            changes = groupby(life, key=lambda day: (day["status"], day["amount"], day["assignee"]))
            steps = [{name: day[name] for name in ("date", "status", "amount", "assignee")} for _, (day, *_) in changes]
            now = {name: value for name, value in life[-1].items() if name != "date"}
            breaks.append(now | {"history": steps, "largest_items": self._behind(life[-1])})
        return breaks

    def _behind(self, state: Record) -> list[Record]:
        """A break of the proof as a whole is made of the other breaks."""
        if state["code"] not in ("FBO_MISMATCH", "FBO_SHORTFALL"):
            return []
        lines = self.head.scan("proof_items", [state["date"]]).filter(figure="in_breaks", currency=state["currency"])
        largest = lines.sort(-pl.col("amount_minor").abs(), "item_id").head(LISTED)
        return in_major_units(largest.select("item_id", "amount_minor", "currency").collect()).to_dicts()

    def _decisions(self) -> list[Record]:
        """Those about the story's breaks, matches, items or files, with their approvals and revocations."""
        from recon_assets.storage.decisions import read_log, statuses

        log = read_log(self.history.home.database, self.head.program)
        hashes = {sha256 for rows in self.rows.values() for sha256 in rows["sha256"].unique()}
        items = {(side, item_id) for side, item_id, _ in self.items}
        status, told = statuses(log), {}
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


def as_json(id_: str, stories: list[Record]) -> str:
    return json.dumps({"format": TRACE_FORMAT, "id": id_, "stories": stories}, indent=2, default=str)
