"""Turns entries of the decision log into the decisions that the engine applies."""

from collections.abc import Iterable
from datetime import date
from typing import cast, get_args

from recon_assets.engine.day import Action, Decision
from recon_home.decision_index import LogEntry
from recon_schemas.pinned_items import pinned_items

_ACTIONS = frozenset(get_args(Action))


def engine_decisions(entries_in_force: Iterable[LogEntry]) -> list[Decision]:
    """Decisions about files are left out, as the catalog applies them. So are assignments and notes."""
    return [
        Decision(
            id=entry.id,
            action=cast(Action, entry.action),
            effective_date=date.fromisoformat(entry.body["effective_date"]),
            items=pinned_items(entry.body),
            match_id=entry.body.get("match_id"),
            break_id=entry.body.get("break_id"),
            amount_minor=entry.body.get("amount_minor"),
            until=date.fromisoformat(entry.body["until"]) if entry.body.get("until") else None,
        )
        for entry in entries_in_force
        if entry.action in _ACTIONS
    ]
