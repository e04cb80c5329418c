"""The log of what people decided about a program. Entries are only ever added, and each hashes the one before."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, get_args

import sqlalchemy as sa

from recon_assets.engine.day import Action, Decision, PinnedItem
from recon_assets.storage.digests import canonical, digest
from recon_assets.storage.tables import decisions
from recon_schemas.database.base import now
from recon_schemas.database.locks import exclusive
from recon_schemas.errors import TieoutError

MOVES_A_FIGURE = ("match", "unmatch", "classify", "write_off")
"""These count only once a second person approves them, and so does revoking one."""


@dataclass(frozen=True)
class Draft:
    """`approve` and `revoke` name a `decision`; `withdraw` a `file` and `sha256`; `declare_empty` a `kind` and `day`.

    The other actions hold the fields of a `Decision`.
    """

    action: str
    reason: str
    body: dict[str, Any]


@dataclass(frozen=True)
class Entry:
    program: str
    id: int
    made_at: str
    actor: str
    action: str
    reason: str
    body: dict[str, Any]
    previous_hash: str
    hash: str

    def expected_hash(self) -> str:
        return digest({name: value for name, value in vars(self).items() if name != "hash"})


def read_log(database: sa.Engine, program: str) -> list[Entry]:
    """Every entry in order. Raises if one was altered or taken out."""
    with database.connect() as connection:
        rows = connection.execute(sa.select(decisions).filter_by(program=program).order_by(decisions.c.id)).mappings()
        log = [Entry(**{**row, "body": json.loads(row["body"])}) for row in rows]
    check_chain(log)
    return log


def check_chain(log: Iterable[Entry]) -> None:
    previous = ""
    for number, entry in enumerate(log, 1):
        if (entry.id, entry.previous_hash, entry.hash) != (number, previous, entry.expected_hash()):
            raise TieoutError(
                f"The decision log of {entry.program} was altered at entry {number}. Restore the database."
            )
        previous = entry.hash


def append(database: sa.Engine, program: str, actor: str, drafts: Sequence[Draft]) -> list[Entry]:
    """Adds all the drafts or none."""
    with exclusive(database, f"decisions-{program}"):
        log = read_log(database, program)
        known = len(log)
        for draft in drafts:
            body = json.loads(canonical(draft.body))
            fields = (
                program,
                len(log) + 1,
                now(),
                actor,
                draft.action,
                draft.reason,
                body,
                log[-1].hash if log else "",
            )
            log.append(Entry(*fields, hash=Entry(*fields, hash="").expected_hash()))
        if drafts:
            with database.begin() as connection:
                connection.execute(decisions.insert(), [vars(e) | {"body": canonical(e.body)} for e in log[known:]])
    return log[known:]


def statuses(log: Sequence[Entry]) -> dict[int, str]:
    """`pending`, `in_force` or `revoked`, for every entry."""
    approvers: dict[int, set[str]] = {}
    for entry in log:
        if entry.action == "approve":
            approvers.setdefault(entry.body["decision"], set()).add(entry.actor.casefold())
    status: dict[int, str] = {}
    for entry in log:
        target = log[entry.body["decision"] - 1] if entry.action == "revoke" else entry
        # Taking back a decision that never came into force moves nothing.
        approved_first = any(
            e.action == "approve" and e.body["decision"] == target.id for e in log[target.id : entry.id - 1]
        )
        needs_approval = target.action in MOVES_A_FIGURE and (target is entry or approved_first)
        is_approved = bool(approvers.get(entry.id, set()) - {entry.actor.casefold()})
        status[entry.id] = "pending" if needs_approval and not is_approved else "in_force"
        if target is not entry and status[entry.id] == "in_force":
            status[target.id] = "revoked"
    return status


def in_force(log: Sequence[Entry]) -> list[Entry]:
    status = statuses(log)
    return [entry for entry in log if status[entry.id] == "in_force" and entry.action not in ("approve", "revoke")]


def for_the_engine(entries: Iterable[Entry]) -> list[Decision]:
    """The entries that change results. A note changes none."""

    def decision(entry: Entry) -> Decision:
        body = entry.body
        items = (
            PinnedItem(side, id_, date.fromisoformat(day), *rest) for side, id_, day, *rest in body.get("items", ())
        )
        return Decision(
            entry.id,
            entry.action,  # type: ignore[arg-type]
            date.fromisoformat(body["effective_date"]),
            tuple(items),
            until=date.fromisoformat(body["until"]) if body.get("until") else None,
            **{name: body.get(name) for name in ("match_id", "break_id", "amount_minor", "assignee")},
        )

    return [decision(entry) for entry in entries if entry.action in get_args(Action)]
