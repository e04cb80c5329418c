"""One break: both sides' rows, what to do about it, and all that was decided and said."""

from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Form, Path, Request, Response, UploadFile

from recon_assets.casework import attachments
from recon_assets.casework.comments import add_comment, comments_on
from recon_assets.casework.seen import SeenBreak
from recon_assets.casework.validator import Request as Decision
from recon_home.home import Home
from recon_schemas import sides
from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.errors import INVALID_REQUEST, UsageError
from recon_schemas.pinned_items import PinnedItem
from recon_schemas.tables.proof import STANDING
from workbench.access.log import record
from workbench.access.pages.common import actor_of
from workbench.access.people import Person
from workbench.index import BreakIndex, open_index
from workbench.index.breaks import cursor_after
from workbench.index.items import Row
from workbench.queue.comparison import compare
from workbench.queue.picks import Pick, pin
from workbench.queue.shared import colleagues, confirm, index_for_page, refused_form, typed_date
from workbench.queue.suggestions import mark_taken, suggestions_for
from workbench.queue.timeline import Decided, timeline
from workbench.queue.view import CurrentView, View
from workbench.refusals import Refused, not_found
from workbench.web import Analyst, Cases, CurrentHome, Text, Viewer, flash, redirect, render

ITEMS_OF_A_SIDE = 50

router = APIRouter()


def program_of(break_id: str, person: Person) -> str:
    if not person.may_see(program := break_id.partition(":")[0]):
        raise not_found()
    return program


def no_such_break() -> Refused:
    message = "There is no such break. A corrected file may have taken its cause away, so that it never opened."
    return Refused(404, "UNKNOWN_BREAK", message)


@router.get("/breaks/{break_id:path}")
def show_break(request: Request, home: CurrentHome, person: Viewer, view: CurrentView, break_id: str) -> Response:
    return _page(request, home, person, view, break_id)


def _page(request: Request, home: Home, person: Person, view: View, break_id: str, **values: Any) -> Response:
    program = program_of(break_id, person)
    with index_for_page(home, [program]) as index:
        values |= {"view": view, "program": program, "index": index}
        if not (break_ := index.find(break_id)):
            # A correction can erase a break. What was said about it is still to be read, and answered.
            erased = {"program": program, "break_id": break_id, "code": None}
            if not (events := timeline(home, index, erased, [])):
                raise no_such_break()
            return render(request, "queue/erased.html", break_=erased, events=events, **values)
        values |= _about(home, index, break_)
    return render(request, "queue/break.html", following=_next_break(home, person, view, break_), **values)


def _about(home: Home, index: BreakIndex, break_: Row) -> dict[str, Any]:
    program, stands = break_["program"], break_["status"] in STANDING
    of_program = index.items(program)
    counts = of_program.count_by_side(break_)
    by_side = {
        side: of_program.of_break(break_, side=side, limit=ITEMS_OF_A_SIDE) for side in sides.SIDES if side in counts
    }
    items = [item for of_side in by_side.values() for item in of_side]
    still_open = [item for item in items if item["role"] == "open"]
    suggestions = suggestions_for(of_program, still_open) if stands else []
    mark_taken(home, index, program, [each.candidate for each in suggestions])
    events = timeline(home, index, break_, items)
    # A lone item is shown beside its likeliest partner.
    compared = [*items, suggestions[0].candidate] if len(items) == 1 and suggestions else items
    # Items of one side add up, and need not agree. A duplicate and its original are the exception.
    is_few = bool(compared) and len({(item["side"], item["role"]) for item in compared}) == len(compared)
    return {
        "break_": break_,
        "seen": SeenBreak.of(break_).state,
        "code": BREAK_CODES[break_["code"]],
        "stands": stands,
        "by_side": by_side,
        "counts": counts,
        "compared": compared if is_few else [],
        "fields": compare(compared) if is_few else [],
        "still_open": still_open,
        "is_bank_entry": bool(still_open) and set(by_side) == {sides.BANK.name},
        "match_id": next(filter(None, (item["match_id"] for item in items)), None),
        "differences": of_program.differences(break_),
        "balance": None if items else of_program.balance(break_),
        "suggestions": suggestions,
        "events": events,
        "proposal": next((each for each in events if isinstance(each, Decided) and each.status == "pending"), None),
        "colleagues": colleagues(home, [program]),
        "attachable": attachments.TYPES,
        "max_mib": attachments.MAX_BYTES // 2**20,
    }


def _next_break(home: Home, person: Person, view: View, break_: Row) -> Row | None:
    """The one after it in the list that the person came from."""
    with suppress(UsageError), index_for_page(home, view.programs(person)) as index:
        query = view.query(home, person)
        return next(iter(index.page(query, cursor=cursor_after(break_, query.sort), limit=1).rows), None)
    return None


@router.post("/breaks/{break_id:path}", max_body_size=attachments.MAX_BYTES + 2**16)
def decide_on_break(
    request: Request,
    home: CurrentHome,
    person: Analyst,
    cases: Cases,
    view: CurrentView,
    break_id: str,
    pick: Annotated[list[str], Form(default_factory=list)],
    action: Text = "",
    seen: Text = "",
    name: Text = "",
    reason: Text = "",
    assignee: Text = "",
    until: Text = "",
    effective_date: Text = "",
    file: UploadFile | None = None,
) -> Response:
    """`name` is the match to undo or the decision to revoke, and `pick` has the items of a suggestion."""
    program = program_of(break_id, person)
    try:
        if action == "answer":
            with index_for_page(home, [program]) as index:
                if not (index.find(break_id) or comments_on(home.database, program, break_id)):
                    raise no_such_break()
            add_comment(home.database, program, break_id, kind="answer", author=person.name, text=reason)
            flash(request, "The partner can now read your answer.")
        elif action == "note" and file and file.filename:
            confirm(request, cases.attach(program, person.name, break_id, file.filename, file.file.read(), reason))
        elif action in ("note", "revoke"):
            decision = Decision(action, (name if action == "revoke" else break_id,), reason)
            confirm(request, cases.decide(program, person.name, [decision])[0])
        elif action in ("assign", "accept", "write_off", "classify", "unmatch", "match"):
            decision = Decision(
                action,
                {"match": (), "unmatch": (name,)}.get(action, (break_id,)),
                reason,
                assignee=assignee,
                until=typed_date(until),
                day=typed_date(effective_date),
                items=_pinned(home, program, pick) if action == "match" else (),
                seen=SeenBreak.from_text(f"{seen} {break_id}"),
            )
            confirm(request, cases.decide(program, person.name, [decision])[0])
        else:
            raise INVALID_REQUEST.error("The form does not say what to do. Load its page again.")
    except UsageError as error:
        refused = refused_form(
            error, action=action, name=name, reason=reason, until=until, effective_date=effective_date
        )
        return _page(request, home, person, view, break_id, **refused)
    return redirect(view.break_link(break_id))


def _pinned(home: Home, program: str, picks: list[str]) -> tuple[PinnedItem, ...]:
    with open_index(home, [program]) as index:
        return pin(index.items(program), list(map(Pick.from_text, picks)))


@router.get("/programs/{program}/attachments/{decision}")
def download_attachment(
    request: Request, person: Analyst, cases: Cases, program: str, decision: Annotated[int, Path(ge=1, lt=2**31)]
) -> Response:
    """Only ever as a download, and as bytes of no type, so that no browser shows or runs it under this site's name."""
    name, content = cases.attachment(program, decision)
    actor = actor_of(request, person)
    with cases.home.database.begin() as connection:
        record(connection, "attachment downloaded", person.name, actor, f"{program}, decision {decision}: {name}")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, headers=headers, media_type="application/octet-stream")
