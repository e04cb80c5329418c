"""The files that were expected and those that came, their rows and their problems."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Form, Query, Request, Response

from recon_assets.casework.files import file_to_withdraw, find_file, list_files, scan_kept_rows
from recon_assets.formats.cards import mask
from recon_assets.formats.standard import as_standard
from recon_assets.pipeline.landing import misplaced
from recon_assets.review.figures.program import last_overdue
from recon_assets.storage.arrivals import Arrival, read_arrivals
from recon_assets.storage.decisions import read_log
from recon_home.home import Home
from recon_schemas.errors import RECORD_CHANGED, UNKNOWN_FILE
from recon_schemas.kinds import KINDS
from workbench.days.paging import PAGE_ROWS, PageNumber, page_of
from workbench.days.recording import confirm_on_page, require_files_read
from workbench.downloads import Format, download
from workbench.web import Analyst, Cases, CurrentHome, Text, Viewer, render

GRID_DAYS = 14
TROUBLE = ("rejected", "reader_failed", "missing", "held", "stray")
"""The statuses that someone has to act on, the worst first."""
_COUNTED = ("in_force", "declared_empty")

router = APIRouter()


@router.get("/programs/{program}/files")
def files_page(
    request: Request,
    home: CurrentHome,
    _: Viewer,
    program: str,
    kind: str = "",
    status: str = "",
    day: Annotated[date | Literal[""], Query(alias="date")] = "",
    page: PageNumber = 1,
    format: Format | None = None,
) -> Response:
    settings = home.settings.program(program)
    due = min(last_overdue(settings, datetime.now(UTC)), settings.end_date or date.max)
    every = list_files(home, [program], due).sort("date", "kind", descending=[True, False], maintain_order=True)
    chosen = {"kind": kind, "status": status, "date": day}
    wanted = every.filter(pl.lit(True), **{name: value for name, value in chosen.items() if value})
    if format:
        return download(wanted, f"{program}-files", format)
    trouble = every.filter(pl.col("status").is_in(TROUBLE))
    return render(
        request,
        "days/files.html",
        program=program,
        chosen=chosen,
        kinds=[name for name in KINDS if name in every["kind"]],
        statuses=sorted(set(every["status"])),
        trouble=page_of(trouble.sort(pl.col("file").is_null(), maintain_order=True).lazy(), 1),
        page=page_of(wanted.lazy(), page),
        misplaced=list(map(mask, misplaced(home, program))),
        due=due,
        **_grid(every, settings.start_date),
    )


def _grid(files: pl.DataFrame, start: date) -> dict[str, Any]:
    """For each kind and each of the newest days, the status that matters most."""
    dated = files.filter(pl.col("status") != "stray", pl.col("date") >= start - timedelta(1))
    days = sorted(set(dated["date"]))[-GRID_DAYS:]
    cells: dict[str, dict[date, str]] = {name: {} for name in KINDS}
    for status in reversed((*TROUBLE, *_COUNTED)):
        for kind, day in dated.filter(pl.col("date").is_in(days), status=status).select("kind", "date").iter_rows():
            cells[kind][day] = status
    return {"grid_days": days, "grid": {kind: row for kind, row in cells.items() if row}}


def _own_file(home: Home, program: str, name: str, sha256: str) -> Arrival:
    """A statement in another program's folder is this one's only as far as it has rows for it."""
    arrivals = read_arrivals(home.database, program)
    named = [each for each in arrivals if each.name == name and each.sha256.startswith(sha256)]
    file = named[-1] if named else find_file(home, program, name) if not sha256 else None
    if not file or not (file.days or file.name.startswith((f"{program}/", "_"))):
        raise UNKNOWN_FILE.error(f"{program} has no such file.")
    return file


@router.get("/programs/{program}/files/rows")
def rows_page(
    request: Request,
    home: CurrentHome,
    _: Viewer,
    casework: Cases,
    program: str,
    file: str,
    sha256: str = "",
    line: Annotated[int, Query(ge=0, lt=2**40)] = 0,
    page: PageNumber | None = None,
    format: Format | None = None,
) -> Response:
    arrival = _own_file(home, program, file, sha256)
    rows = scan_kept_rows(home, arrival)
    if format:
        name = arrival.name.rpartition("/")[2].partition(".")[0]
        if arrival.rejected and not arrival.has_rows:
            return download(pl.DataFrame(arrival.rejected.problems), f"{name}-problems", format)
        return download(_as_shown(rows, arrival.kind), name, format)
    place = rows.with_row_index().filter(line=line).select(pl.min("index")).collect().item() if line else None
    shown = page_of(rows, page or (place or 0) // PAGE_ROWS + 1)
    table = _as_shown(shown.rows.lazy(), arrival.kind).collect()
    uses = casework.files([program]).filter(file=arrival.name, sha256=arrival.sha256)
    return render(
        request,
        "days/rows.html",
        program=program,
        file=arrival,
        on_record={"file": arrival.name, "sha256": arrival.sha256},
        uses=uses.to_dicts(),
        page=shown,
        table=table.select(name for name in table.columns if table[name].count()),
        line=line,
        traced=KINDS[arrival.kind].id_column,
        is_found=place is not None,
    )


def _as_shown(rows: pl.LazyFrame, kind: str) -> pl.LazyFrame:
    """In the standard layout, each with its line in the file."""

    def shown(batch: pl.DataFrame) -> pl.DataFrame:
        return as_standard(batch, kind).insert_column(0, batch["line"])

    return rows.map_batches(
        shown,
        schema=shown(KINDS[kind].empty()).schema,
        streamable=True,
        projection_pushdown=False,
        predicate_pushdown=False,
    )


@router.post("/programs/{program}/files/withdraw")
def withdraw(
    request: Request,
    home: CurrentHome,
    person: Analyst,
    casework: Cases,
    program: str,
    file: Text,
    sha256: Text,
    reason: Text = "",
) -> Response:
    name = _own_file(home, program, file, sha256).name
    require_files_read(request, home, program)
    if file_to_withdraw(home, program, name, read_log(home.database, program)).sha256 != sha256:
        raise RECORD_CHANGED.error("A newer version has come under this name. Nothing was withdrawn. Look at that one.")
    return confirm_on_page(request, program, casework.withdraw_file(program, person.name, name, reason), "files")


@router.post("/programs/{program}/files/empty")
def declare_empty(
    request: Request,
    person: Analyst,
    casework: Cases,
    program: str,
    kind: Text,
    day: Annotated[date, Form(alias="date")],
    reason: Text = "",
) -> Response:
    return confirm_on_page(request, program, casework.declare_empty(program, person.name, kind, day, reason), "files")
