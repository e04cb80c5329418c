"""The queue's filters and order, as an address holds them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Self, cast, get_args
from urllib.parse import urlencode

from fastapi import Depends, Request

from recon_assets.casework.comments import awaiting_answer
from recon_assets.casework.typed_ids import as_on_record
from recon_assets.casework.typed_text import mask_search, on_one_line
from recon_home.home import Home
from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.errors import INVALID_REQUEST
from recon_schemas.tables.proof import BREAKS, STANDING
from workbench.access.people import Person
from workbench.ages import limits_of
from workbench.filters import break_link, link
from workbench.index.selection import BreakQuery, Sort
from workbench.refusals import not_found
from workbench.web import flash

ME = "me"
STATUSES = next(column.allowed for column in BREAKS.columns if column.name == "status") or ()
PARTNER = {"waiting": "Awaits an answer", "contested": "Contested"}
MAX_FILTER = 200
"""Characters."""

_NOT_TYPED = ("after", "pick", "break")
"""A long amount in one of these, or a time in an id, may pass for a card number. No page repeats them."""


def typed(text: str) -> str:
    """What was typed into a filter, as a page may repeat it. It is cut only once card numbers are masked."""
    return mask_search(on_one_line(text[:1000]))[:MAX_FILTER]


def without_card_numbers(request: Request, programs: Sequence[str], searches: Collection[str]) -> str | None:
    """Where to go on to if the address has a card number, which also keeps that out of the browser's history."""
    given = request.query_params.multi_items()
    cleaned = [
        (name, searchable(request, programs, value) if name in searches else mask_search(value))
        if name not in _NOT_TYPED and mask_search(value) != value
        else (name, value)
        for name, value in given
    ]
    if cleaned == given:
        return None
    return f"{request.url.path}?{urlencode(cleaned)}"


def searchable(request: Request, programs: Sequence[str], text: str) -> str:
    """An id that passes for a card number has a stand-in in the tables. Anything else that does is masked."""
    text = text.strip()[:1000]
    if mask_search(found := as_on_record(request.state.home, programs, [text])[text]) != found:
        flash(request, "That looked like a card number. Tieout keeps none, so search by the card's id.", "info")
    return mask_search(found)


@dataclass(frozen=True, kw_only=True)
class View:
    program: str = ""
    code: str = ""
    status: str = ""
    currency: str = ""
    assignee: str = ""
    age: str = ""
    min_amount: str = ""
    max_amount: str = ""
    q: str = ""
    partner: str = ""
    sort: str = ""

    @classmethod
    def of(cls, given: Mapping[str, str]) -> Self:
        return cls(**{field.name: typed(given[field.name]) for field in fields(cls) if given.get(field.name)})

    def link(self, path: str = "/queue", **changes: object) -> str:
        return link(path, **{field.name: getattr(self, field.name) for field in fields(self)} | changes)

    def break_link(self, break_id: str) -> str:
        """The break's page keeps the filters, to lead on to the next break and back to the list."""
        return break_link(break_id) + self._query

    @cached_property
    def _query(self) -> str:
        return self.link("")

    @property
    def is_filtered(self) -> bool:
        return replace(self, program="", sort="") != View()

    def programs(self, person: Person) -> list[str]:
        if self.program and not person.may_see(self.program):
            raise not_found()
        return [self.program] if self.program else list(person.programs)

    def query(self, home: Home, person: Person) -> BreakQuery:
        """Raises a UsageError that names the filter that is wrong."""
        for name, allowed in (
            ("code", BREAK_CODES),
            ("status", (*STATUSES, "all")),
            ("partner", PARTNER),
            ("sort", get_args(Sort)),
        ):
            if (value := getattr(self, name)) and value not in allowed:
                raise INVALID_REQUEST.error(f"The filter “{name}” cannot be “{value}”. Choose one from its list.")
        # A partner's question needs an answer even if its break has ended.
        usual = () if self.partner else STANDING
        min_age, max_age = limits_of(self.age)
        return BreakQuery(
            statuses={"": usual, "all": ()}.get(self.status, (self.status,)),
            codes=[self.code] if self.code else [],
            currency=self.currency,
            assignee=person.name if self.assignee == ME else self.assignee,
            min_age=min_age,
            max_age=max_age,
            min_amount=amount(self.min_amount),
            max_amount=amount(self.max_amount),
            text=self.q,
            ids=self._with_partner(home, person) if self.partner else None,
            sort=cast(Sort, self.sort or "oldest"),
        )

    def _with_partner(self, home: Home, person: Person) -> list[str]:
        waiting = (
            each for program in self.programs(person) for each in awaiting_answer(home.database, program).items()
        )
        return [break_id for break_id, kind in waiting if kind == "contest" or self.partner == "waiting"]


def amount(text: str) -> Decimal | None:
    """Its size. A comma must group thousands, since 1,50 could be either of two amounts."""
    if text and not re.fullmatch(r"-?([1-9][0-9]{0,2}(,[0-9]{3})+|[0-9]{1,18})(\.[0-9]{1,4})?", text):
        raise INVALID_REQUEST.error(f"“{text}” is not an amount. Write it like 1250.00 or 1,250.00.")
    return abs(Decimal(text.replace(",", ""))) if text else None


async def _view(request: Request) -> View:
    return View.of(request.query_params)


CurrentView = Annotated[View, Depends(_view)]
