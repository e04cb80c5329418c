"""Signing days off, and deciding on the changes that signed days hold off."""

from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from recon_assets.storage.closed_days import CLOSING_ACTIONS
from recon_home.home import Home
from recon_home.snapshot import Snapshot
from recon_schemas.errors import INVALID_REQUEST, RECORD_CHANGED
from workbench.catch_up import lags
from workbench.days.decisions import newest_decisions
from workbench.days.recording import confirm_on_page, require_files_read
from workbench.days.summaries import summarise_days, summarise_program
from workbench.web import Analyst, Cases, CurrentHome, Text, Viewer, render

LISTED_DAYS = 62
"""The most days that one sign-off from this page covers, since each is shown."""


router = APIRouter()


@router.get("/programs/{program}/sign-off")
def sign_off_page(request: Request, home: CurrentHome, _: Viewer, casework: Cases, program: str) -> Response:
    head, status = summarise_program(home, program).head, casework.closing_status(program)
    unsigned = [day for day in sorted(head.days) if day > (status.closed_through or date.min)]
    pending = newest_decisions(home, program, "pending")
    return render(
        request,
        "days/sign_off.html",
        program=program,
        status=status,
        days=summarise_days(head, unsigned[:LISTED_DAYS]),
        later=len(unsigned[LISTED_DAYS:]),
        proposals=[each for each in pending if each.target.action in CLOSING_ACTIONS],
        others=[each for each in pending if each.target.action not in CLOSING_ACTIONS],
        is_pending=bool(lags(request, [program])),
        seen=head.version,
    )


@router.post("/programs/{program}/sign-off")
def prepare(
    request: Request,
    home: CurrentHome,
    person: Analyst,
    casework: Cases,
    program: str,
    through: Annotated[date, Form()],
    seen: Text,
    reason: Text = "",
) -> Response:
    require_files_read(request, home, program)
    _require_unchanged(home, program, seen)
    return confirm_on_page(request, program, casework.close(program, person.name, through, reason), "sign-off")


@router.post("/programs/{program}/sign-off/held")
def decide_on_held(
    request: Request,
    home: CurrentHome,
    person: Analyst,
    casework: Cases,
    program: str,
    action: Annotated[Literal["let_in", "turn_down", "recheck"], Form()],
    seen: Text,
    change: Annotated[list[str], Form(default_factory=list)],
    reason: Text = "",
) -> Response:
    _require_unchanged(home, program, seen)
    if action == "let_in":
        if {each.name for each in casework.closing_status(program).held.pending} - set(change):
            raise INVALID_REQUEST.error("Changes are let in all together. Turn down the others first.")
        decision = casework.let_in(program, person.name, reason)
    elif action == "recheck":
        decision = casework.recheck_closed_days(program, person.name, reason)
    elif change:
        decision = casework.turn_down(program, person.name, reason, change)
    else:
        raise INVALID_REQUEST.error("Tick the changes to turn down.")
    return confirm_on_page(request, program, decision, "sign-off")


def _require_unchanged(home: Home, program: str, seen: str) -> None:
    if seen != Snapshot.open(home.lake, program).version:
        raise RECORD_CHANGED.error(
            "The figures have changed since you loaded the page. Nothing was recorded. Load it again, and look afresh."
        )
