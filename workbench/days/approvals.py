"""What waits for a second person, and what approving it would move."""

import threading
from concurrent.futures import Future
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Form, Query, Request, Response

from recon_assets.casework.freshness import head_mark, inputs_mark
from recon_assets.casework.preview import Preview, preview_approval
from recon_assets.casework.validator import Request as Decision
from recon_assets.storage.closed_days import CLOSE
from recon_assets.storage.digests import digest
from recon_assets.storage.uploads import UPLOAD, state_of, unread_uploads
from recon_home.home import Home
from recon_schemas.errors import INVALID_REQUEST, OVER_LIMIT, RECORD_CHANGED, UNKNOWN_DECISION, Refusal
from recon_schemas.pinned_items import pinned_items
from workbench.access.names import look_of
from workbench.catch_up import catch_up, lags
from workbench.days.decisions import ListedDecision, count_pending, decisions_numbered, newest_decisions
from workbench.days.paging import PAGE_ROWS
from workbench.days.summaries import summarise_days, summarise_program
from workbench.downloads import Format, download
from workbench.refusals import as_refusal, not_found
from workbench.web import Analyst, Cases, CurrentHome, Viewer, flash, redirect, render
from workbench.worker import result_of, worker

MAX_AT_ONCE = 500
TRIAL_PATIENCE_SECONDS = 8
"""A trial that takes longer goes on, and its page asks again."""
_MAX_TRIALS = 100

router = APIRouter()
_trials: dict[str, Future[Preview]] = {}
_trials_lock = threading.Lock()


@router.get("/approvals")
def approvals_page(
    request: Request,
    home: CurrentHome,
    person: Viewer,
    program: str = "",
    status: Literal["pending", "in_force", "revoked", "any"] = "pending",
    before: Annotated[int, Query(ge=0, lt=10**9)] = 0,
    format: Format | None = None,
) -> Response:
    if program and not person.may_see(program):
        raise not_found()
    programs, wanted = [program] if program else person.programs, None if status == "any" else status
    if format:
        return download(
            _as_list([d for each in programs for d in newest_decisions(home, each, wanted)]), "decisions", format
        )
    lists = {each: newest_decisions(home, each, wanted, before, PAGE_ROWS + 1) for each in programs}
    return render(
        request,
        "days/approvals.html",
        program=program,
        status=status,
        lists={each: shown for each, shown in lists.items() if shown},
        waiting=count_pending(home, programs),
        page_rows=PAGE_ROWS,
        most=MAX_AT_ONCE,
    )


def _as_list(decisions: list[ListedDecision]) -> pl.DataFrame:
    columns = ("program", "id", "made_at", "made_by", "decision", "status", "approved_by", "reason")
    rows = [
        vars(each.entry) | vars(each) | {"made_by": each.entry.actor, "decision": each.description}
        for each in decisions
    ]
    schema = {name: pl.Int64 if name == "id" else pl.String for name in columns}
    return pl.DataFrame([{name: row[name] for name in columns} for row in rows], schema)


@router.get("/programs/{program}/approvals")
def review_page(
    request: Request,
    home: CurrentHome,
    person: Viewer,
    casework: Cases,
    program: str,
    decision: Annotated[list[int], Query(default_factory=list)],
    every: bool = False,
) -> Response:
    if every:
        decision = casework.decisions(program, status="pending", limit=MAX_AT_ONCE)["id"].to_list()
    if not (numbers := _checked(decision)):
        flash(request, "No decision is ticked, or none waits.", "wait")
        return redirect(f"/approvals?program={program}")
    seen, shown = _basis(home, program), decisions_numbered(home, program, numbers)
    if len(shown) < len(numbers):
        raise UNKNOWN_DECISION.error(f"{program} has no such decision.")
    waiting = [each for each in shown if each.status == "pending"]
    own = [each.entry.id for each in waiting if look_of(each.entry.actor) == look_of(person.name)]
    to_approve = [each.entry.id for each in waiting if each.entry.id not in own and person.can("approver")]
    trial = _try(home, program, to_approve or [each.entry.id for each in waiting], seen) if waiting else {}
    head = summarise_program(home, program).head
    closes = [each.entry.body for each in waiting if each.entry.action == CLOSE]
    to_sign = [day for day in sorted(head.days) if any(b["first"] <= str(day) <= b["through"] for b in closes)]
    is_approved_upload = len(shown) == 1 and (shown[0].entry.action, shown[0].status) == (UPLOAD, "in_force")
    return render(
        request,
        "days/review.html",
        program=program,
        decisions=shown,
        waiting=waiting,
        own=own,
        to_approve=to_approve,
        seen=seen,
        newest=head.newest,
        to_sign=summarise_days(head, to_sign),
        is_pending=bool(lags(request, [program])),
        items_of=pinned_items,
        upload_state=state_of(home, shown[0].entry) if is_approved_upload else None,
        is_read=is_approved_upload and shown[0].entry not in unread_uploads(home.database, program),
        **trial,
    )


def _checked(numbers: list[int]) -> list[int]:
    if len(numbers) > MAX_AT_ONCE:
        raise OVER_LIMIT.error(f"At most {MAX_AT_ONCE} decisions are reviewed at once.")
    if not all(0 < number < 10**9 for number in numbers):
        raise UNKNOWN_DECISION.error("There is no decision of that number.")
    return sorted(set(numbers))


def _basis(home: Home, program: str) -> str:
    """A trial holds for as long as this does. A run that only catches up with the same inputs leaves it alone."""
    return digest(inputs_mark(home, program), summarise_program(home, program).head.newest)


def _try(home: Home, program: str, numbers: list[int], basis: str) -> dict[str, Any]:
    """Gives the page a `preview`, a `failure`, or neither while the trial goes on."""
    # Whether a decision can be approved at all depends on the figures as they stand.
    key = digest(str(home.path), program, numbers, basis, head_mark(home, program))
    with _trials_lock:
        if key not in _trials:
            _trials[key] = worker.start(preview_approval, home, program, numbers)
            if len(_trials) > _MAX_TRIALS:
                del _trials[next(iter(_trials))]
        trial = _trials[key]
    try:
        return {"preview": result_of(trial, TRIAL_PATIENCE_SECONDS)}
    except Exception as error:
        if not trial.done():
            return {}
        _trials.pop(key, None)
        return {"failure": as_refusal(error).message}


@router.post("/programs/{program}/approvals")
def decide(
    request: Request,
    home: CurrentHome,
    person: Analyst,
    casework: Cases,
    program: str,
    action: Annotated[Literal["approve", "revoke"], Form()],
    decision: Annotated[list[int], Form()],
    seen: Annotated[str, Form()],
    reason: Annotated[str, Form()] = "",
) -> Response:
    """To refuse a proposal is to revoke it. Revoking a decision that is in force is itself a proposal."""
    numbers = _checked(decision)
    chosen = decisions_numbered(home, program, numbers)
    if action == "revoke" and not reason.strip():
        raise INVALID_REQUEST.error("Give a reason, for the record. Nothing was changed.")
    if seen != _basis(home, program):
        raise RECORD_CHANGED.error(
            "A file, a setting or another decision has come since you loaded the page, so what it showed may no longer "
            "be what would happen. Nothing was changed. Load the page again."
        )
    outcomes = casework.decide_each(program, person.name, [Decision(action, (str(n),), reason) for n in numbers])
    catch_up(request, program)
    if len(outcomes) == 1:
        if isinstance(only := outcomes[0], Refusal):
            raise only.code.error(only.message)
        is_own = look_of(chosen[0].entry.actor) == look_of(person.name)
        revoked = "revoked" if chosen[0].status != "pending" else "taken back" if is_own else "refused"
        done = "approved" if action == "approve" else revoked
        asked = f"Revoking decision {numbers[0]} waits for a second person, as decision {only.entry.id}."
        flash(request, asked if only.needs_approval else f"Decision {numbers[0]} is {done}.")
        return redirect(f"/programs/{program}/approvals?decision={numbers[0]}")
    described = {each.entry.id: each.description for each in chosen}
    results = [
        {"number": n, "description": described.get(n, "")}
        | ({"refusal": each} if isinstance(each, Refusal) else {"waits": each.needs_approval})
        for n, each in zip(numbers, outcomes, strict=True)
    ]
    return render(request, "days/decided.html", program=program, action=action, results=results)
