"""Decisions as pages list them. They come from the log's index, and the lake is not read."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from recon_assets.casework.decisions import describe, read_entries
from recon_home.decision_index import LogEntry, decision_index
from recon_home.home import Home

_INDEX = decision_index.c


@dataclass(frozen=True, kw_only=True)
class ListedDecision:
    entry: LogEntry
    status: str
    approved_by: str | None
    target: LogEntry
    """What a revocation is about. For any other decision, the entry itself."""

    @property
    def description(self) -> str:
        own = describe(self.entry.action, self.entry.body)
        return own if self.target is self.entry else f"{own}: {describe(self.target.action, self.target.body)}"


def decisions_numbered(home: Home, program: str, numbers: Sequence[int]) -> list[ListedDecision]:
    """In the order made, without those that are not there."""
    return _listed(home, program, _select(program).where(_INDEX.id.in_(numbers)).order_by(_INDEX.id))


def newest_decisions(
    home: Home, program: str, status: str | None, before: int = 0, limit: int | None = None
) -> list[ListedDecision]:
    """The newest first. Notes and assignments are left out, as they wait for nobody and move nothing."""
    query = _select(program).filter_by(needs_run=True).order_by(_INDEX.id.desc()).limit(limit)
    query = query.filter_by(status=status) if status else query
    return _listed(home, program, query.where(_INDEX.id < before) if before else query)


def count_pending(home: Home, programs: Sequence[str]) -> dict[str, int]:
    query = sa.select(_INDEX.program, sa.func.count()).where(_INDEX.program.in_(programs), _INDEX.status == "pending")
    with home.database.connect() as connection:
        return dict(connection.execute(query.group_by(_INDEX.program)).all())


def _select(program: str) -> sa.Select:
    return sa.select(_INDEX.id, _INDEX.approved_by).filter_by(program=program).where(_INDEX.action != "approve")


def _listed(home: Home, program: str, query: sa.Select) -> list[ListedDecision]:
    with home.database.connect() as connection:
        approvers = {row.id: row.approved_by for row in connection.execute(query)}
    found = {entry.id: (entry, status) for entry, status in read_entries(home.database, program, list(approvers))}
    revoked = [entry.body["decision"] for entry, _ in found.values() if entry.action == "revoke"]
    targets = {entry.id: entry for entry, _ in read_entries(home.database, program, revoked)}
    return [
        ListedDecision(
            entry=entry,
            status=status,
            approved_by=approvers[entry.id],
            target=targets[entry.body["decision"]] if entry.action == "revoke" else entry,
        )
        for entry, status in map(found.__getitem__, approvers)
    ]
