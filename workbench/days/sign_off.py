"""Signing days off, and deciding on the changes that signed days hold off."""

import time
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from recon_assets.casework.decisions import RecordedDecision
from recon_assets.storage.closed_days import CLOSING_ACTIONS
from recon_home.home import Home
from recon_home.snapshot import Snapshot
from recon_schemas.errors import INVALID_REQUEST, RECORD_CHANGED, RUN_NEEDED
from workbench.catch_up import catch_up, catch_up_of, is_run_under_way, lags
from workbench.days.decisions import list_shown
from workbench.days.summaries import summarise_days, summarise_program
from workbench.web import Analyst, Cases, CurrentHome, Text, Viewer, flash, redirect, render

LISTED_DAYS = 62
"""The most days that one sign-off from this page covers, since each is shown."""
RUN_PATIENCE_SECONDS = 15


router = APIRouter()


@router.get("/programs/{program}/sign-off")
def sign_off_page(request: Request, home: CurrentHome, _: Viewer, casework: Cases, program: str) -> Response:
    head, status = summarise_program(home, program).head, casework.closing_status(program)
    unsigned = [day for day in sorted(head.days) if day > (status.closed_through or date.min)]
    pending = list_shown(home, program, "pending")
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
    wait_for_quiet(request, home, program)
    _require_unchanged(home, program, seen)
    return proposed(request, program, casework.close(program, person.name, through, reason), "sign-off")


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
    return proposed(request, program, decision, "sign-off")


def proposed(request: Request, program: str, decision: RecordedDecision, page: str) -> Response:
    catch_up(request, program)
    state = "waits for a second person to approve it" if decision.needs_approval else "is in force"
    flash(request, f"Decision {decision.entry.id} {state}.")
    return redirect(f"/programs/{program}/{page}")


def wait_for_quiet(request: Request, home: Home, program: str) -> None:
    """For a decision that takes the program's lock and reads new files first, which is no work for the server."""
    patience, runs = time.monotonic() + RUN_PATIENCE_SECONDS, catch_up_of(request.app)
    while is_run_under_way(home, program):
        if time.monotonic() > patience:
            raise RUN_NEEDED.error(f"A run of {program} is under way. Nothing was changed. Try again when it is done.")
        time.sleep(0.2)
    freshness = runs.freshness(home, program, afresh=True)
    if freshness.unread_files or freshness.unread_uploads:
        raise RUN_NEEDED.error(
            "Files have landed that a run must read first. Nothing was changed. Go back, and start one."
        )


def _require_unchanged(home: Home, program: str, seen: str) -> None:
    if seen != Snapshot.open(home.lake, program).version:
        raise RECORD_CHANGED.error(
            "The figures have changed since you loaded the page. Nothing was recorded. Load it again, and look afresh."
        )
