"""The lines behind a figure, and the breaks and open items behind a day's sums."""

from datetime import date
from functools import partial
from typing import Literal

import polars as pl
from fastapi import APIRouter, Request, Response

from recon_assets.casework.typed_text import mask_search
from recon_assets.review.figures import ProgramFigures
from recon_assets.review.figures.items import AGES, OLDEST
from recon_assets.review.history import History
from recon_assets.review.wording import title
from recon_home.snapshot import Snapshot
from recon_schemas.figures import CUSTOMER_BALANCES, FIGURES, IN_TRANSIT, UNEXPLAINED
from recon_schemas.lake_tables import TABLES
from recon_schemas.money import in_major_units, total
from recon_schemas.sides import SIDES
from recon_schemas.tables.proof import STANDS
from workbench.days.origins import BALANCE, locate_items, locate_lines
from workbench.days.paging import PageNumber, page_of
from workbench.days.summaries import summarise_days, summarise_program
from workbench.downloads import Format, download
from workbench.refusals import not_found
from workbench.web import CurrentHome, Viewer, render

_AMOUNT = pl.col("amount_minor")
_ITEM_COLUMNS = (
    "side", "item_id", "item_date", "amount_minor", "currency", "control", "status", "due_on", "waiting_for",
    "break_id", "description", "reference",
)  # fmt: skip

router = APIRouter()


def proof_lines(head: Snapshot, day: date, figure: str, currency: str) -> pl.LazyFrame:
    """As `proof_items` has them, except that its one line for the customers' balances is each of those."""
    lines = head.scan("proof_items", [day]).filter(figure=figure, currency=currency)
    if figure != CUSTOMER_BALANCES.name:
        return lines
    is_sum = pl.col("source") == "balances"
    is_reported = lines.select(is_sum.any()).collect().item()
    balances = head.scan("roll_forward", [day] if is_reported else []).filter(currency=currency)
    each = balances.drop_nulls("reported_minor").select(
        CUSTOMER_BALANCES.literal,
        source=pl.lit(BALANCE),
        item_id="balance_id",
        amount_minor="reported_minor",
        currency="currency",
    )
    return pl.concat([each, lines.filter(~is_sum).select(each.collect_schema().names())])


@router.get("/programs/{program}/days/{day}/lines")
def lines_page(
    request: Request,
    home: CurrentHome,
    _: Viewer,
    program: str,
    day: date,
    figure: str = UNEXPLAINED.name,
    currency: str = "",
    source: str = "",
    sign: Literal["", "positive", "negative"] = "",
    q: str = "",
    page: PageNumber = 1,
    format: Format | None = None,
) -> Response:
    head = summarise_program(home, program).head
    proofs = summarise_days(head, [head.reconciled_day(day)])[0].proofs
    currency = currency or next(iter(proofs), "")
    if figure not in FIGURES or currency not in proofs:
        raise not_found()
    every = proof_lines(head, day, figure, currency)
    tests = [pl.col("source") == source] if source else []
    tests += [_AMOUNT > 0 if sign == "positive" else _AMOUNT < 0] if sign else []
    tests += [pl.col("item_id").str.contains(q.strip(), literal=True)] if q.strip() else []
    wanted = every.filter(*tests) if tests else every
    if format:
        return download(wanted, f"{program}-{day}-{figure}-{currency}", format)

    shown = page_of(wanted, page, _AMOUNT.abs())
    locate_lines(History(home, head), day, lines := shown.records)
    sources = every.group_by("source").agg(lines=pl.len(), amount_minor=total(_AMOUNT)).sort("source")
    return render(
        request,
        "days/lines.html",
        program=program,
        day=day,
        figure=FIGURES[figure],
        proof=proofs[currency],
        proofs=proofs,
        sources=sources.collect().to_dicts(),
        chosen={"source": source, "sign": sign, "q": mask_search(q)},
        page=shown,
        lines=lines,
        total=wanted.select(total(_AMOUNT)).collect().item(),
        day_before=max((each for each in head.days if each < day), default=None),
        source_name=partial(_source_name, figure),
        sums_of_tables={f"{name}/{day}": name for name in TABLES},
    )


def _source_name(figure: str, source: str) -> str:
    """A movement of funds may have the name of a side, such as `interchange`, and is no open item."""
    return title(SIDES[source].while_open if figure == IN_TRANSIT.name and source in SIDES else source.lower())


@router.get("/programs/{program}/days/{day}/breaks")
def breaks_page(
    request: Request,
    home: CurrentHome,
    _: Viewer,
    program: str,
    day: date,
    code: str = "",
    currency: str = "",
    page: PageNumber = 1,
    format: Format | None = None,
) -> Response:
    head = summarise_program(home, program).head
    chosen = {name: value for name, value in (("code", code), ("currency", currency)) if value}
    wanted = head.scan("breaks", [head.reconciled_day(day)]).filter(STANDS, **chosen)
    if format:
        return download(wanted, f"{program}-{day}-breaks", format)
    return render(request, "days/breaks.html", program=program, day=day, page=page_of(wanted, page))


@router.get("/programs/{program}/days/{day}/items")
def items_page(
    request: Request,
    home: CurrentHome,
    _: Viewer,
    program: str,
    day: date,
    currency: str = "",
    control: str = "",
    side: str = "",
    age: str = "",
    page: PageNumber = 1,
    format: Format | None = None,
) -> Response:
    head = summarise_program(home, program).head
    chosen = {"currency": currency, "control": control, "side": side, "age": age}
    items = ProgramFigures.of(head).on(head.reconciled_day(day)).items.aged
    wanted = items.filter(pl.lit(True), **{name: value for name, value in chosen.items() if value})
    wanted = wanted.select(_ITEM_COLUMNS)
    if format:
        return download(wanted, f"{program}-{day}-open-items", format)
    shown = page_of(wanted, page, _AMOUNT.abs())
    locate_items(History(home, head), rows := shown.records)
    return render(
        request,
        "days/items.html",
        program=program,
        day=day,
        currencies=list(summarise_days(head, [day])[0].proofs),
        ages=[*AGES, OLDEST],
        chosen=chosen,
        page=shown,
        items=rows,
    )


@router.get("/programs/{program}/days/{day}/table")
def table_page(
    request: Request, home: CurrentHome, _: Viewer, program: str, day: date, name: str, page: PageNumber = 1
) -> Response:
    """For a line of the proof that is the sum of a whole table, and is named by it."""
    if name not in TABLES:
        raise not_found()
    head = summarise_program(home, program).head
    shown = page_of(head.scan(name, [head.reconciled_day(day)]), page)
    amounts = [column.removesuffix("_minor") for column in shown.rows.columns if column.endswith("_minor")]
    return render(
        request,
        "days/table.html",
        program=program,
        day=day,
        contract=TABLES[name],
        page=shown,
        table=in_major_units(shown.rows),
        amounts=amounts,
    )
