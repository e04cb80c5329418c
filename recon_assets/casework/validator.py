"""Checks what someone decides against the reconciled days and the decision log."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from functools import cache, cached_property
from typing import Any

from recon_assets.casework import closing, upload_decisions
from recon_assets.casework.decisions import under_review
from recon_assets.casework.lookup import DayLookup, Row
from recon_assets.casework.seen import SeenBreak
from recon_assets.casework.typed_text import as_logged, quoted
from recon_assets.pipeline.catalog import FILE_ACTIONS
from recon_assets.storage.attachments import ATTACHMENT, Attachment
from recon_assets.storage.damage import REBUILD
from recon_assets.storage.decisions import Draft
from recon_assets.storage.uploads import UPLOAD
from recon_home.decision_index import MOVES_A_FIGURE, NEEDS_APPROVAL, LogEntry, statuses, target_of
from recon_home.home import Home
from recon_home.snapshot import Snapshot
from recon_schemas import sides
from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.errors import (
    ACTION_NOT_ALLOWED,
    ALREADY_DECIDED,
    INVALID_REQUEST,
    ITEMS_CHANGED,
    OVER_LIMIT,
    OWN_DECISION,
    STALE,
    UNKNOWN_DECISION,
    DecisionsRefused,
    Refusal,
    UsageError,
)
from recon_schemas.pinned_items import PinnedItem, pinned_items

ACTIONS = ("assign", "note", "match", "unmatch", "classify", "write_off", "accept", "approve", "revoke")
NOBODY = "nobody"
MAX_ITEMS = 100_000
"""In one decision."""

_Claim = PinnedItem | str
"""An item, a break or a match that a decision has taken."""


@dataclass(frozen=True)
class Request:
    """A decision as someone put it."""

    action: str
    names: tuple[str, ...]
    """Any number of items for `match`; otherwise one break, item, match or decision."""
    reason: str = ""
    _: KW_ONLY
    assignee: str | None = None
    until: date | None = None
    day: date | None = None
    """The effective date; by default the newest reconciled day."""
    place: str | None = None
    """Its file and line, for messages."""
    items: tuple[PinnedItem, ...] = ()
    """For `match` and `classify`, in place of names: the items exactly as the person saw them."""
    seen: SeenBreak | None = None
    """The break as the person saw it. If it is no longer so, the request is refused."""
    attachment: Attachment | None = None
    """For `note`."""


class DecisionValidator:
    """Turns requests into drafts, each checked against those before it."""

    def __init__(
        self, home: Home, snapshot: Snapshot, log: list[LogEntry], actor: str, requests: Sequence[Request]
    ) -> None:
        self.home = home
        self.snapshot, self.log, self.actor, self.requests = snapshot, log, actor, requests
        self.status = statuses(log)
        names = [name for request in requests for name in request.names]
        names += [item.item_id for request in requests for item in request.items]
        names += [request.seen.break_id for request in requests if request.seen]
        for entry in log:
            if self.status[entry.id] == "pending":
                names += [claim if isinstance(claim, str) else claim.item_id for claim in _claims_of(entry.body)]
        self.lookup_on = cache(lambda day: DayLookup(snapshot, day, names))
        self.reviewed: set[int] = set()
        """The decisions that these requests approve or revoke."""
        self.claims: dict[_Claim, str] = {}
        """Which decision has taken each, in words."""
        self._read_claims()

    def _read_claims(self) -> None:
        """Results show a decision only after its approval and a run. Until then, nothing else may take its items."""
        live = [e for e in self.log if e.action in MOVES_A_FIGURE and self.status[e.id] != "revoked"]
        to_review = under_review(self.snapshot) if live else set()
        written_off = self.snapshot.scan("write_offs", list(self.snapshot.days) if live else [])
        applied = set(written_off.select("decision_id").unique().collect().to_series())
        for entry in live:
            # If a break has grown since an earlier day's write-off, the rest of it can be decided on again.
            if entry.id in to_review or (
                entry.id in applied and entry.body["effective_date"] < str(self.snapshot.newest)
            ):
                continue
            self.claims |= dict.fromkeys(_claims_of(entry.body), f"decision {entry.id}")
            if entry.action == "unmatch" and self.status[entry.id] == "in_force":
                for item in pinned_items(entry.body):
                    self.claims.pop(item, None)

    def drafts(self) -> list[Draft]:
        """One for each request. Raises DecisionsRefused, with every refusal, unless all are valid."""
        drafts, refusals = [], []
        for position, request in enumerate(self.requests):
            try:
                drafts.append(self._draft(request))
            except UsageError as error:
                code = error.code or INVALID_REQUEST
                refusals.append(Refusal(position=position, place=request.place, code=code, message=str(error)))
        if refusals:
            raise DecisionsRefused(refusals, requested=len(self.requests))
        return drafts

    def _draft(self, request: Request) -> Draft:
        action, reason = request.action, as_logged(request.reason)
        if action not in ACTIONS:
            raise INVALID_REQUEST.error(f"There is no action {quoted(action)}. There are: {', '.join(ACTIONS)}.")
        if not reason and action not in ("assign", "approve"):
            message = "A note needs its text." if action == "note" else "Give a reason, for the record."
            raise INVALID_REQUEST.error(message)
        has_items = bool(request.items) and action in ("match", "classify")
        if not (request.names or has_items) or (len(request.names) > 1 and action != "match"):
            raise INVALID_REQUEST.error(f"Name what to {action.replace('_', ' ')}, and only one.")
        if action in ("approve", "revoke"):
            decision = self._decision_to_review(action, request.names[0])
            # Whoever made it, a decision in force about a file is taken back only by two people.
            takes_two = decision.action in FILE_ACTIONS and self.status[decision.id] == "in_force"
            body: dict[str, Any] = {"decision": decision.id} | ({NEEDS_APPROVAL: True} if takes_two else {})
            return Draft(action=action, reason=reason, body=body)
        lookup = self.lookup_on(self.snapshot.reconciled_day(request.day))
        if request.seen:
            self._check_as_seen(request.seen, action, lookup)
        make_body = {
            "assign": self._assign,
            "note": self._note,
            "match": self._match,
            "unmatch": self._unmatch,
            "classify": self._classify,
            "write_off": self._write_off,
            "accept": self._accept,
        }[action]
        body = make_body(lookup, request) | {"effective_date": lookup.day}
        if action in MOVES_A_FIGURE:
            self._check_items_unchanged(action, body)
            self.claims |= dict.fromkeys(_claims_of(body), request.place or "another of these decisions")
        return Draft(action=action, reason=reason, body=body)

    def _check_as_seen(self, seen: SeenBreak, action: str, effective: DayLookup) -> None:
        now = self.lookup_on(self.snapshot.reconciled_day(None)).any_break(seen.break_id)
        seen.check(now | {"assignee": self._assignees.get(now["break_id"])}, with_assignee=action == "assign")
        if (
            action in ("write_off", "accept")
            and effective.any_break(seen.break_id)["amount_minor"] != now["amount_minor"]
        ):
            raise ITEMS_CHANGED.error(f"On {effective.day} it stood at another amount. Choose a later effective date.")

    @cached_property
    def _assignees(self) -> dict[str, str | None]:
        assignments = (e for e in self.log if e.action == "assign" and self.status[e.id] == "in_force")
        return {entry.body["break_id"]: entry.body["assignee"] for entry in assignments}

    @cached_property
    def _revocations(self) -> dict[int, int]:
        """By the decision that each is about. One that was turned down does not count."""
        return {e.body["decision"]: e.id for e in self.log if e.action == "revoke" and self.status[e.id] != "revoked"}

    @cached_property
    def _undated(self) -> set[str]:
        return set(self.snapshot.undated_breaks()["break_id"])

    def _assign(self, lookup: DayLookup, request: Request) -> dict[str, Any]:
        if not (assignee := as_logged(request.assignee or "")):
            raise INVALID_REQUEST.error(f"Name an assignee, or `{NOBODY}`.")
        break_id = lookup.standing_break(request.names[0])["break_id"]
        return {"break_id": break_id, "assignee": None if assignee.lower() == NOBODY else assignee}

    def _note(self, lookup: DayLookup, request: Request) -> dict[str, Any]:
        file = {ATTACHMENT: request.attachment.as_logged()} if request.attachment else {}
        return {"break_id": lookup.any_break(request.names[0])["break_id"]} | file

    def _accept(self, lookup: DayLookup, request: Request) -> dict[str, Any]:
        if not request.until or request.until < lookup.day:
            raise INVALID_REQUEST.error(f"Say until when it is accepted: {lookup.day} or later.")
        row = lookup.standing_break(request.names[0])
        if row["break_id"] in self._undated:
            raise ACTION_NOT_ALLOWED.error(
                f"{row['break_id']} is about no day, so it cannot be accepted. {row['remedy']}"
            )
        return _pin_break(row) | {"until": request.until}

    def _write_off(self, lookup: DayLookup, request: Request) -> dict[str, Any]:
        row = lookup.standing_break(request.names[0])
        meaning = BREAK_CODES[row["code"]]
        if not meaning.holds_money:
            raise ACTION_NOT_ALLOWED.error(
                f"{row['code']} cannot be written off: it holds no money of its own in the proof, so that would be a "
                f"plug. {meaning.remedy}"
            )
        for claim in (row["break_id"], *map(PinnedItem.from_row, lookup.items_of(row["break_id"]))):
            self._check_not_taken(claim, row["break_id"])
        return _pin_break(row)

    def _match(self, lookup: DayLookup, request: Request) -> dict[str, Any]:
        rows = _open_rows(lookup, request)
        if len(rows) < 2:
            raise INVALID_REQUEST.error("A match needs at least two items.")
        if len(currencies := sorted({row["currency"] for row in rows})) > 1:
            raise ACTION_NOT_ALLOWED.error(f"The items are in {' and '.join(currencies)}. A match has one currency.")
        if len({row["side"] for row in rows}) == 1 and sum(row["amount_minor"] for row in rows):
            raise ACTION_NOT_ALLOWED.error(
                f"All the items are on the {rows[0]['side']} side, and they do not cancel out."
            )
        return self._pin_items(rows)

    def _classify(self, lookup: DayLookup, request: Request) -> dict[str, Any]:
        rows = _open_rows(lookup, request)
        if others := [row["item_id"] for row in rows if row["side"] != sides.BANK.name]:
            raise ACTION_NOT_ALLOWED.error(f"{quoted(others[0])} is not a bank entry, so it cannot be program funds.")
        return self._pin_items(rows)

    def _unmatch(self, lookup: DayLookup, request: Request) -> dict[str, Any]:
        rows = lookup.match(request.names[0])
        if rows[0]["rule"] == "no_money":
            raise ACTION_NOT_ALLOWED.error(f"{quoted(request.names[0])} has no amount, so it needs no partner.")
        self._check_not_taken(rows[0]["match_id"], rows[0]["match_id"])
        breaks = {"breaks": [request.seen.break_id]} if request.seen else {}
        return {"match_id": rows[0]["match_id"], "items": _pin_all(rows)} | breaks

    def _pin_items(self, rows: list[Row]) -> dict[str, Any]:
        for row in rows:
            self._check_not_taken(PinnedItem.from_row(row), row["item_id"])
            self._check_not_taken(row["break_id"], row["item_id"])
        # The items' breaks are named too, so that the decision stays on their timelines once they are resolved.
        breaks = sorted({row["break_id"] for row in rows} - {None})
        return {"items": _pin_all(rows)} | ({"breaks": breaks} if breaks else {})

    def _check_not_taken(self, claim: _Claim, name: str) -> None:
        if claim in self.claims:
            raise ALREADY_DECIDED.error(
                f"{name} is already taken by {self.claims[claim]}. Revoke that to decide otherwise."
            )

    def _check_items_unchanged(self, action: str, body: dict[str, Any]) -> None:
        """The items must be as the decision says on its effective date, or it would at once be sent back for review.

        They must also be so on the newest day, or the decision would undo later matches.
        """
        effective, items = date.fromisoformat(str(body["effective_date"])), pinned_items(body)
        for day in sorted({effective, self.snapshot.reconciled_day(None)}):
            lookup = self.lookup_on(self.snapshot.reconciled_day(day))
            if action == "write_off":
                is_unchanged = (
                    _pin_break(lookup.standing_break(body["break_id"])).items() <= body.items() or day > effective
                )
            elif action == "unmatch":
                is_unchanged = sorted(map(PinnedItem.from_row, lookup.match(body["match_id"]))) == sorted(items)
            else:
                is_unchanged = all(map(lookup.open_row, items))
            if not is_unchanged:
                raise ITEMS_CHANGED.error(f"On {day} its items have changed or are no longer open. Decide afresh.")

    def _decision_to_review(self, action: str, number: str) -> LogEntry:
        if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= len(self.log)):
            raise UNKNOWN_DECISION.error(f"{self.snapshot.program} has no decision {quoted(number)}.")
        entry = self.log[int(number) - 1]
        status = self.status[entry.id]
        if entry.id in self.reviewed:
            raise INVALID_REQUEST.error(f"Decision {entry.id} is named twice.")
        self.reviewed.add(entry.id)
        if status == "revoked":
            raise ALREADY_DECIDED.error(f"Decision {entry.id} has been revoked.")
        if action == "revoke":
            return self._decision_to_revoke(entry)
        if status != "pending":
            raise ALREADY_DECIDED.error(f"Decision {entry.id} is in force, and waits for no approval.")
        if entry.actor.casefold() == self.actor.casefold():
            raise OWN_DECISION.error(f"Decision {entry.id} is your own. A second person must approve it.")
        if closing.bears_on_closing(entry, self.log):
            if sum(closing.bears_on_closing(self.log[number - 1], self.log) for number in self.reviewed) > 1:
                raise INVALID_REQUEST.error("Approve one decision about closed days at a time.")
            closing.check_approval(self.home.database, self.snapshot, self.log, entry)
        elif entry.action == UPLOAD:
            upload_decisions.check_approval(self.home, self.log, entry)
        elif (target := target_of(entry, self.log)).action == UPLOAD:
            upload_decisions.check_revocation(self.home, target)
        elif entry.action in MOVES_A_FIGURE:
            try:
                self._check_items_unchanged(entry.action, entry.body)
            except UsageError as change:
                raise ITEMS_CHANGED.error(f"Decision {entry.id} no longer fits, so revoke it. {change}") from None
        return entry

    def _decision_to_revoke(self, entry: LogEntry) -> LogEntry:
        if entry.action == "revoke" and self.status[entry.id] == "pending":
            return entry
        if entry.action in ("approve", "revoke"):
            raise ACTION_NOT_ALLOWED.error(
                f"Entry {entry.id} is about decision {entry.body['decision']}, and cannot be revoked."
            )
        if entry.action == REBUILD:
            raise ACTION_NOT_ALLOWED.error(f"Entry {entry.id} records a rebuild, which cannot be undone.")
        if closing.bears_on_closing(entry, self.log):
            closing.check_revocation(self.log, entry)
        if entry.action == UPLOAD and self.status[entry.id] == "in_force":
            upload_decisions.check_revocation(self.home, entry)
        if other := self._revocations.get(entry.id):
            raise ALREADY_DECIDED.error(f"Decision {other} revokes it already, and waits for approval.")
        if self.status[entry.id] == "pending":
            for claim in _claims_of(entry.body):
                self.claims.pop(claim, None)
        return entry


def _open_rows(lookup: DayLookup, request: Request) -> list[Row]:
    found = [row for name in request.names for row in lookup.open_items(name)]
    for item in request.items:
        if not (row := lookup.open_row(item)):
            raise STALE.error(f"{quoted(item.item_id)} has changed since you saw it, or is no longer open.")
        found.append(row)
    return list({PinnedItem.from_row(row): row for row in found}.values())


def _claims_of(body: dict[str, Any]) -> list[_Claim]:
    if name := body.get("match_id") or body.get("break_id"):
        return [name]
    return list(pinned_items(body))


def _pin_break(row: Row) -> dict[str, Any]:
    return {name: row[name] for name in ("break_id", "amount_minor", "currency")}


def _pin_all(rows: list[Row]) -> list[PinnedItem]:
    if len(rows) > MAX_ITEMS:
        raise OVER_LIMIT.error(f"A decision has at most {MAX_ITEMS:,} items.")
    return sorted(map(PinnedItem.from_row, rows))
