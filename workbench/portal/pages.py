"""A partner's days, breaks and files."""

import shutil
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Form, Request, Response, UploadFile

from recon_assets.casework.comments import awaiting_answer
from recon_assets.casework.typed_text import MAX_TEXT, mask_search
from recon_assets.formats.limits import MIB
from recon_assets.review.wording import title
from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.figures import FBO_BALANCE, SHARES
from recon_schemas.kinds import KINDS
from recon_schemas.tables.proof import STANDING
from workbench.filters import portal_link
from workbench.index import BreakQuery
from workbench.partners import days, file_check, files
from workbench.partners.breaks import Breaks
from workbench.partners.errors import INVALID_REQUEST
from workbench.partners.models import FILE_STATUSES, BreakStatus, NewComment
from workbench.partners.rates import FILE_CHECKS
from workbench.portal.visitors import Partner
from workbench.refusals import Refused
from workbench.web import CurrentHome, flash, redirect, render

router = APIRouter()

PAGE = 50


def _options(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, title(name)) for name in names]


@router.get("")
def overview(request: Request, home: CurrentHome, person: Partner, cursor: str = "") -> Response:
    newest = days.list_days(home, person.program, None, 7)
    return render(
        request,
        "portal/overview.html",
        day=newest.data[0] if newest.data else None,
        days=days.list_days(home, person.program, cursor, 7) if cursor else newest,
        cursor=cursor,
        comments=Breaks(home, person.program).newest_comments(5),
        unanswered=len(awaiting_answer(home.database, person.program)),
        files_to_mend=files.count_to_mend(home, person.program),
        codes=BREAK_CODES,
    )


@router.get("/days/{day}")
def one_day(request: Request, home: CurrentHome, person: Partner, day: date) -> Response:
    found = days.find_day(home, person.program, day)
    of_day = files.files_page(home, person.program, None, 1000, day=day).data
    return render(request, "portal/day.html", day=found, files=of_day, balance=FBO_BALANCE, shares=SHARES)


@router.get("/breaks")
def list_breaks(
    request: Request,
    home: CurrentHome,
    person: Partner,
    q: str = "",
    code: str = "",
    status: BreakStatus | Literal["", "any"] = "",
    cursor: str = "",
) -> Response:
    statuses = {"": STANDING, "any": ()}.get(status, (status,))
    query, breaks = (
        BreakQuery(statuses=statuses, codes=[code] if code else [], text=q[:200]),
        Breaks(home, person.program),
    )
    return render(
        request,
        "portal/breaks.html",
        page=breaks.page(query, cursor, PAGE),
        count=breaks.count(query),
        unanswered=awaiting_answer(home.database, person.program),
        filters={"q": mask_search(q), "code": code, "status": status},
        cursor=cursor,
        statuses=_options(get_args(BreakStatus)),
        codes={name: each for name, each in BREAK_CODES.items() if each.tells_partner},
    )


@router.get("/breaks/{break_id:path}")
def one_break(request: Request, home: CurrentHome, person: Partner, break_id: str) -> Response:
    breaks = Breaks(home, person.program)
    found, comments = breaks.one(break_id), breaks.comments_on(break_id)
    code, stands = BREAK_CODES[found.code], found.status in STANDING
    return render(
        request, "portal/break.html", it=found, stands=stands, comments=comments, code=code, max_text=MAX_TEXT
    )


@router.post("/comments")
def add_comment(
    request: Request,
    home: CurrentHome,
    person: Partner,
    break_id: Annotated[str, Form()],
    text: Annotated[str, Form()],
    kind: Annotated[Literal["comment", "contest"], Form()] = "comment",
) -> Response:
    # The text is checked where it is stored, after a browser's line ends have been made single characters.
    new = NewComment.model_construct(break_id=break_id, kind=kind, text=text)
    Breaks(home, person.program).comment(new, person.name)
    flash(request, f"Your {kind} is with the bank's analysts. Their answer will appear here.")
    return redirect(portal_link(break_id))


@router.get("/files")
def list_files(
    request: Request, home: CurrentHome, person: Partner, kind: str = "", status: str = "", cursor: str = ""
) -> Response:
    statuses = files.TO_MEND if status == "to_mend" else [status] if status else []
    return render(
        request,
        "portal/files.html",
        page=files.files_page(home, person.program, cursor, PAGE, kind=kind or None, statuses=statuses),
        filters={"kind": kind, "status": status},
        cursor=cursor,
        kinds=_options(KINDS),
        statuses=_options(FILE_STATUSES),
    )


@router.get("/check")
def check_form(request: Request, person: Partner) -> Response:
    return _check_page(request)


@router.post("/check", max_body_size=file_check.MAX_FILE_BYTES + MIB)
def check_file(
    request: Request, home: CurrentHome, person: Partner, kind: Annotated[str, Form()], file: UploadFile
) -> Response:
    try:
        FILE_CHECKS.count(request, person.program)
        if not file.filename:
            raise INVALID_REQUEST.refusal("Choose a file.")
        with file_check.scratch_file() as copy:
            shutil.copyfileobj(file.file, copy)
            result = file_check.check_file(home, person.program, kind, file.filename, copy)
    except Refused as refused:
        if refused.status_code >= 500:
            raise
        return _check_page(request, status_code=refused.status_code, kind=kind, problem=refused.message)
    return _check_page(request, kind=kind, result=result)


def _check_page(request: Request, **values: Any) -> Response:
    return render(
        request, "portal/check.html", kinds=_options(KINDS), max_mib=file_check.MAX_FILE_BYTES // MIB, **values
    )
