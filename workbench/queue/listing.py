"""The queue: one page of the breaks that the filters leave."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from fastapi import APIRouter, Request, Response

from recon_assets.casework.breaks import newest_notes
from recon_assets.casework.comments import awaiting_answer
from recon_assets.casework.validator import NOBODY
from recon_home.home import Home
from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.errors import UsageError
from workbench.access.people import Person
from workbench.ages import count_by_band
from workbench.index import BreakIndex, BreakQuery
from workbench.index.items import Row
from workbench.queue.bulk import ACTIONS, MAX_BREAKS
from workbench.queue.saved_views import remove_view, save_view, views_of
from workbench.queue.shared import colleagues, index_for_page, proposals
from workbench.queue.view import ME, PARTNER, STATUSES, CurrentView, View, without_card_numbers
from workbench.web import CurrentHome, Text, Viewer, redirect, render

PAGE_ROWS = 50

router = APIRouter()


@router.get("/queue")
def queue(request: Request, home: CurrentHome, person: Viewer, view: CurrentView, after: str = "") -> Response:
    programs = view.programs(person)
    if address := without_card_numbers(request, programs, ["q"]):
        return redirect(address)
    with index_for_page(home, programs) as index:
        waiting = {id_: kind for program in programs for id_, kind in awaiting_answer(home.database, program).items()}
        values = _frame(home, person, view, index, len(waiting))
        try:
            query = view.query(home, person)
            page = index.page(query, cursor=after or None, limit=PAGE_ROWS)
        except UsageError as error:
            return render(request, "queue/queue.html", status_code=422, error=str(error), **values)
        for program in programs:
            _add_news(home, index, program, [row for row in page.rows if row["program"] == program], waiting)
        values |= _counts(index, query)
        values["erased"] = list(islice((id_ for id_ in query.ids or () if not index.find(id_)), PAGE_ROWS))
        return render(request, "queue/queue.html", page=page, is_first=not after, count=index.count(query), **values)


def _add_news(home: Home, index: BreakIndex, program: str, rows: list[Row], waiting: Mapping[str, str]) -> None:
    """Gives each row its newest `note`, its pending `proposal`, its best suggestion and what the `partner` has said."""
    if ids := [row["break_id"] for row in rows]:
        news: dict[str, Mapping[str, object]] = {
            "note": dict(newest_notes(home.database, program, ids).rows()),
            "proposal": proposals(home, index, program, ids),
            "suggested": index.items(program).best_evidence(rows),
            "partner": waiting,
        }
        for row in rows:
            row |= {name: by_break.get(row["break_id"]) for name, by_break in news.items()}


def _frame(home: Home, person: Person, view: View, index: BreakIndex, awaiting: int) -> dict[str, Any]:
    """What the page has whatever the filters find."""
    assignees, whole = index.counts(BreakQuery(), "assignee"), View(program=view.program)
    names = colleagues(home, list(index.days))
    known = {name: name for name in assignees if name != NOBODY} | {name.lower(): name for name in names}
    return {
        "view": view,
        "program": view.program,
        "index": index,
        "tabs": [
            ("All", assignees.total(), whole.link()),
            ("Mine", assignees[person.name.lower()], whole.link(assignee=ME)),
            ("Unassigned", assignees[NOBODY], whole.link(assignee=NOBODY)),
            ("Partner is waiting", awaiting, whole.link(partner="waiting")),
        ],
        "saved": views_of(home.database, person.name),
        "colleagues": names,
        "assignees": sorted(known.values(), key=str.lower),
        "currencies": sorted(filter(None, index.counts(BreakQuery(), "currency"))),
        "codes": dict.fromkeys(BREAK_CODES),
        "break_codes": BREAK_CODES,
        "statuses": STATUSES,
        "partner_states": PARTNER,
        "actions": ACTIONS,
        "max_breaks": MAX_BREAKS,
    }


def _counts(index: BreakIndex, query: BreakQuery) -> dict[str, Any]:
    """By code and by age, each under all the other filters. They are left out where they would mean reading breaks."""
    if not query.is_counted:
        return {}
    by_code = index.counts(replace(query, codes=()), "code")
    by_age = index.counts(replace(query, min_age=None, max_age=None), "age_days")
    return {
        "codes": {code: by_code[code] for code in BREAK_CODES if by_code[code] or code in query.codes},
        "by_age": count_by_band(by_age),
    }


@router.post("/queue/views")
def keep_view(home: CurrentHome, person: Viewer, view: CurrentView, name: Text = "", remove: Text = "") -> Response:
    if remove:
        remove_view(home.database, person.name, remove)
    else:
        view.programs(person)
        save_view(home.database, person.name, name, view.link())
    return redirect(view.link())
