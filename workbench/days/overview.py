"""Today, a program over time, and one of its days."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Form, Query, Request, Response

from recon_assets.casework.closing import closed_through
from recon_assets.casework.service import Casework
from recon_assets.exports import EXPORTS
from recon_assets.review.figures import ProgramFigures
from recon_assets.review.figures.items import AGES, OLDEST
from recon_assets.review.history import History
from recon_assets.review.report.charts import waterfall
from recon_assets.review.restatements import Restatements
from recon_home.home import Home
from recon_schemas import figures
from recon_schemas.currencies import EXPONENTS
from recon_schemas.errors import TieoutError
from workbench.catch_up import catch_up_of
from workbench.days.charts import columns_chart
from workbench.days.decisions import count_pending
from workbench.days.summaries import LISTED_RESTATEMENTS, ProgramState, summarise_days, summarise_program
from workbench.downloads import Format, as_download, download, scratch_file, write_list
from workbench.refusals import Refused, not_found
from workbench.web import Analyst, CurrentHome, Viewer, redirect, render
from workbench.worker import worker

SPANS = (14, 30, 90, 365)
"""The numbers of days that a program's page offers to show."""
RECENT = timedelta(7)
"""For how long Today mentions a restatement."""

router = APIRouter()


def _state_of(request: Request, home: Home, program: str) -> ProgramState:
    return ProgramState.of(home, program, catch_up_of(request.app).lag(home, program))


@router.get("/")
def today(request: Request, home: CurrentHome, person: Viewer, format: Format | None = None) -> Response:
    states, unreadable = [], {}
    for program in person.programs:
        try:
            states.append(_state_of(request, home, program))
        except TieoutError as error:  # One program's damage must not hide the others.
            unreadable[program] = str(error)
    states.sort(key=lambda state: state.urgency, reverse=True)
    if format:
        if unreadable:
            raise TieoutError(next(iter(unreadable.values())))
        return download(_as_list(states), "today", format)
    return render(
        request,
        "days/today.html",
        states=states,
        unreadable=unreadable,
        waiting=count_pending(home, person.programs),
        closed={program: closed_through(home.database, program) for program in person.programs},
        recently=(datetime.now(UTC) - RECENT).isoformat(),
    )


def _as_list(states: list[ProgramState]) -> pl.DataFrame:
    amounts = [*(figure.minor for figure in figures.FIGURES.values()), "cover_minor"]
    texts = pl.Schema({"program": pl.String, "status": pl.String, "business_date": pl.Date, "currency": pl.String})
    schema = texts | pl.Schema(dict.fromkeys([*amounts, "breaks", "late_files", "days_behind"], pl.Int64))
    rows = []
    for state in states:
        it, newest = state.summary, state.summary.newest
        facts = {"program": it.name, "status": state.status, "days_behind": state.days_behind}
        facts |= {"breaks": newest and newest.breaks, "late_files": len(it.gaps)}
        rows += [{**proof.row, **facts} for proof in (newest.proofs.values() if newest else ())] or [facts]
    return pl.DataFrame([{name: row.get(name) for name in schema} for row in rows], schema)


@router.get("/programs/{program}")
def program_page(
    request: Request,
    home: CurrentHome,
    _: Viewer,
    program: str,
    currency: str = "",
    days: Annotated[int, Query(ge=1, le=max(SPANS))] = 30,
    through: date | None = None,
) -> Response:
    state = _state_of(request, home, program)
    head = state.summary.head
    known = sorted(head.through(through or date.max))
    shown = summarise_days(head, known[-days:])
    currencies = list(dict.fromkeys([*state.summary.currencies, *(c for day in shown for c in day.proofs)]))
    currency = currency if currency in currencies else next(iter(currencies), "")
    covers = {day.day: day.proofs[currency].cover if currency in day.proofs else None for day in shown}
    return render(
        request,
        "days/program.html",
        program=program,
        state=state,
        shown=shown,
        earlier=known[-days - 1] if len(known) > days else None,
        span=days,
        spans=SPANS,
        currency=currency,
        currencies=currencies,
        cover=columns_chart(
            {
                day: None if cover is None else {"short" if cover < 0 else "spare": cover}
                for day, cover in covers.items()
            },
            EXPONENTS.get(currency, 0),
        ),
        ageing=columns_chart({day.day: dict(reversed(day.ages.items())) for day in shown}),
        closed=closed_through(home.database, program),
    )


@router.get("/programs/{program}/days/{day}")
def day_page(request: Request, home: CurrentHome, _: Viewer, program: str, day: date) -> Response:
    state = _state_of(request, home, program)
    head = state.summary.head
    it = ProgramFigures.of(head).on(head.reconciled_day(day))
    closed = closed_through(home.database, program)
    return render(
        request,
        "days/day.html",
        program=program,
        day=day,
        it=it,
        head=head,
        state=state,
        is_signed=bool(closed and day <= closed),
        neighbours=[each if each in head.days else None for each in (day - timedelta(1), day + timedelta(1))],
        restatements=Restatements(History(home, head)).of_day[day][::-1],
        most_restatements=LISTED_RESTATEMENTS,
        waterfall=waterfall,
        ages=[*AGES, OLDEST],
        exports=sorted(EXPORTS),
    )


@router.get("/programs/{program}/days/{day}/export")
def export(home: CurrentHome, _: Viewer, program: str, day: date, table: str, format: Format = "csv") -> Response:
    if table not in EXPORTS:
        raise not_found()
    summarise_program(home, program).head.reconciled_day(day)
    with scratch_file() as path:
        worker.call(_write_export, home, program, table, day, path, format)
        return as_download(path, f"{program}-{table}-{day}", format)


def _write_export(home: Home, program: str, table: str, day: date, path: Path, format_: Format) -> None:
    write_list(Casework(home).export(program, table, day), path, format_)


@router.get("/programs/{program}/pending")
def pending(request: Request, home: CurrentHome, _: Viewer, program: str) -> dict[str, str]:
    """A page that says that figures are pending asks this, to know when to load itself again."""
    lag = catch_up_of(request.app).lag(home, program)
    return {"state": lag.state if lag else "current"}


@router.post("/programs/{program}/run")
def run(request: Request, home: CurrentHome, _: Analyst, program: str, back: Annotated[str, Form()] = "") -> Response:
    if not home.settings.workbench.catch_up:
        raise Refused(409, "NO_CATCH_UP", "This workbench starts no runs. Dagster's sensor does, or `tieout run`.")
    catch_up_of(request.app).run_now(program)
    return redirect(back)
