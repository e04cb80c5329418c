"""What comes before and after a decision about files or closed days."""

import time

from fastapi import Request, Response

from recon_assets.casework.decisions import RecordedDecision
from recon_home.home import Home
from recon_schemas.errors import RUN_NEEDED
from workbench.catch_up import catch_up, catch_up_of, is_run_under_way
from workbench.web import flash, redirect

RUN_PATIENCE_SECONDS = 15


def confirm_on_page(request: Request, program: str, decision: RecordedDecision, page: str) -> Response:
    catch_up(request, program)
    state = "waits for a second person to approve it" if decision.needs_approval else "is in force"
    flash(request, f"Decision {decision.entry.id} {state}.")
    return redirect(f"/programs/{program}/{page}")


def require_files_read(request: Request, home: Home, program: str) -> None:
    """Waits for a run to end, and refuses if files are still unread.

    Closing days and withdrawing a file take the program's lock and read any new files, which is too much for a request.
    """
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
