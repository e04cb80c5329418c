"""What the pages of the queue have in common."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import date
from typing import Any

from fastapi import Request

from recon_assets.casework.decisions import RecordedDecision, pending_actions
from recon_assets.casework.typed_text import MAX_TEXT, quoted
from recon_assets.formats.cards import mask
from recon_home.home import Home
from recon_schemas.errors import INVALID_REQUEST, UsageError
from workbench.access.users import list_users
from workbench.catch_up import catch_up
from workbench.index import BreakIndex, BreakQuery, open_index
from workbench.index.items import Row
from workbench.refusals import as_refusal
from workbench.web import flash

_WAIT_SECONDS = 3.0
_ROWS_AT_A_TIME = 1000


def index_for_page(home: Home, programs: Sequence[str]) -> AbstractContextManager[BreakIndex]:
    """Sooner than keep people waiting, a page shows an older state, under the notice in `parts.html`."""
    return open_index(home, programs, wait=_WAIT_SECONDS, allow_behind=True)


def in_batches(index: BreakIndex, query: BreakQuery) -> Iterator[list[Row]]:
    page = index.page(query, limit=_ROWS_AT_A_TIME)
    yield page.rows
    while page.next:
        page = index.page(query, cursor=page.next, limit=_ROWS_AT_A_TIME)
        yield page.rows


def proposals(home: Home, index: BreakIndex, program: str, names: Iterable[str]) -> dict[str, tuple[int, str]]:
    """For each of these breaks or items that a pending decision names, that decision's number and action."""
    mentions = index.items(program).mentions(names)
    pending = pending_actions(home.database, program, [number for _, number in mentions]) if mentions else {}
    return {name: (number, pending[number]) for name, number in mentions if number in pending}


def colleagues(home: Home, programs: Sequence[str]) -> list[str]:
    people = (user.as_person(home) for user in list_users(home))
    return [person.name for person in people if person.can("analyst") and any(map(person.may_see, programs))]


def typed_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text.strip()) if text.strip() else None
    except ValueError:
        raise INVALID_REQUEST.error(f"{quoted(text)} is not a date. Write it as YYYY-MM-DD.") from None


def refused_form(error: UsageError, **typed: str) -> dict[str, Any]:
    """What a page needs to show its form again, with why it was refused and what was typed into it."""
    refusal = as_refusal(error)
    again = {name: mask(text[: 2 * MAX_TEXT])[:MAX_TEXT] for name, text in typed.items()}
    return {"status_code": refusal.status_code, "error": refusal.message, "again": again}


def follow_up(request: Request, recorded: Iterable[RecordedDecision]) -> None:
    """Has the figures follow those of the decisions that are in force."""
    for program in {each.entry.program for each in recorded if each.needs_run and not each.needs_approval}:
        catch_up(request, program)


def confirm(request: Request, recorded: RecordedDecision) -> None:
    follow_up(request, [recorded])
    said = f"Decision {recorded.entry.id}: {recorded.description}."
    if recorded.needs_approval:
        flash(request, f"{said} It counts once a second person approves it.", "wait")
    else:
        flash(request, said)
