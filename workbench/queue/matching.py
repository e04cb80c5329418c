"""Matching by hand: two lists of open items, and the difference between those that are ticked."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import ImmutableMultiDict

from recon_assets.casework.validator import Request as Decision
from recon_assets.review.wording import title
from recon_home.home import Home
from recon_schemas.currencies import EXPONENTS
from recon_schemas.errors import INVALID_REQUEST, OVER_LIMIT, STALE, UsageError
from recon_schemas.sides import SIDES
from workbench.filters import link
from workbench.index import BreakQuery, open_index
from workbench.index.from_lake import size_of
from workbench.index.items import Items, Row
from workbench.queue.comparison import left_over
from workbench.queue.picks import Pick, pin
from workbench.queue.shared import confirm, index_for_page, refused_form, typed_date
from workbench.queue.suggestions import closest_pairs, mark_taken, suggestions_for
from workbench.queue.view import View, amount, searchable, typed, without_card_numbers
from workbench.web import Analyst, Cases, CurrentHome, Text, Viewer, redirect, render

MAX_PICKS = 100
LISTED = 25

_LISTS = {"left": -1, "right": 1}
"""Each has the sides of one sign, so that the two lists' amounts should be equal."""
_SEARCHES = [f"{name}_q" for name in _LISTS]

router = APIRouter()


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the page shows, as its address or its form holds it."""

    break_id: str = ""
    """The break that the person came from, and goes back to."""
    currency: str = ""
    picks: list[Pick] = field(default_factory=list)
    searches: dict[str, str] = field(default_factory=dict)
    """`left_q`, `left_side` and `left_amount`, and the same for the right."""

    @classmethod
    def of(cls, given: ImmutableMultiDict[str, Any]) -> "Choice":
        picks = list(dict.fromkeys(Pick.from_text(str(text)) for text in given.getlist("pick")))
        if len(picks) > MAX_PICKS:
            raise OVER_LIMIT.error(f"Tick at most {MAX_PICKS} items or groups. For more, import a sheet of decisions.")
        names = [f"{list_}_{name}" for list_ in _LISTS for name in ("q", "side", "amount")]
        searches = {name: typed(str(given.get(name, ""))) for name in names}
        currency = typed(str(given.get("currency", "")))
        return cls(break_id=str(given.get("break", "")), currency=currency, picks=picks, searches=searches)

    def link(self, program: str) -> str:
        query = {"break": self.break_id, "currency": self.currency, "pick": list(map(str, self.picks))}
        return link(f"/programs/{program}/match", **query, **self.searches)


@dataclass(frozen=True)
class ItemList:
    name: str
    sides: list[str]
    ticked: list[Row]
    others: list[Row]
    has_more: bool

    @property
    def title(self) -> str:
        return title(", ".join(self.sides))

    @property
    def total(self) -> int:
        return sum(unit["amount_minor"] for unit in self.ticked)


@router.get("/programs/{program}/match")
def show_match(request: Request, home: CurrentHome, person: Viewer, program: str) -> Response:
    if address := without_card_numbers(request, [program], _SEARCHES):
        return redirect(address)
    return _page(request, home, program, Choice.of(request.query_params))


def _page(request: Request, home: Home, program: str, choice: Choice, **values: Any) -> Response:
    with index_for_page(home, [program]) as index:
        items = index.items(program)
        ticked = [unit for pick in choice.picks if (unit := pick.find(items))]
        break_ = index.find(choice.break_id)
        if break_ and not choice.currency:  # The page was just opened from the break.
            ticked = _units_of(items, break_)
        breaks_in = index.counts(BreakQuery(), "currency")
        currencies = sorted(items.currencies(), key=lambda currency: -breaks_in[currency])
        wanted = [choice.currency, *(unit["currency"] for unit in ticked), *currencies]
        currency = next((each for each in wanted if each in currencies), "")
        ticked = [unit for unit in ticked if unit["currency"] == currency]
        lists = []
        for name in _LISTS:
            try:
                near = amount(choice.searches[f"{name}_amount"])
            except UsageError as error:
                near, values = None, values | {"error": str(error), "status_code": 422}
            lists.append(_item_list(items, name, currency, ticked, choice, near))
        mark_taken(home, index, program, [unit for each in lists for unit in (*each.ticked, *each.others)])
        is_blank = not (ticked or any(choice.searches.values()))
        pairs = closest_pairs(home, index, program, currency) if is_blank else []
    return render(
        request,
        "queue/match.html",
        pairs=pairs,
        program=program,
        index=index,
        view=View(),
        choice=choice,
        break_=break_,
        currency=currency,
        currencies=currencies,
        places=EXPONENTS.get(currency, 0),
        lists=lists,
        difference=left_over(ticked),
        gone=max(len(choice.picks) - len(ticked), 0) if choice.currency == currency else 0,
        pick_of=Pick.of,
        **values,
    )


def _units_of(items: Items, break_: Row) -> list[Row]:
    """The break's one item, or its whole settlement group."""
    first = [item for item in items.of_break(break_, limit=2) if item["role"] == "open"]
    if len(first) > 1 and (group := items.unit(first[0]["side"], break_["subject"], "", break_["currency"])):
        return [group]
    return first


def _item_list(
    items: Items, name: str, currency: str, ticked: list[Row], choice: Choice, near: Decimal | None
) -> ItemList:
    """Suggestions come first, and then what is nearest in size to the amount that is still lacking."""
    of_sign = [side.name for side in SIDES.values() if side.sign == _LISTS[name]]
    sides = [side for side in of_sign if items.has_open(currency, side)] or of_sign[:1]
    text, side = choice.searches[f"{name}_q"], choice.searches[f"{name}_side"]
    searched = [side] if side in sides else sides
    suggested = []
    if not text and near is None:
        for each in suggestions_for(items, ticked):
            suggested += [each.candidate | {"suggestion": each}] if each.candidate["side"] in searched else []
        near = Decimal(left_over(ticked)).scaleb(-EXPONENTS[currency]) if ticked else None
    limit = LISTED + len(ticked) + 1
    found = items.nearest(currency, searched, size_of(near), text=text, limit=limit)

    # A posting must not be counted both by itself and with its group.
    groups = {(unit["side"], unit["item_id"]) for unit in (*ticked, *suggested) if "members" in unit}
    shown = {Pick.of(unit): unit for unit in ticked}
    for unit in (*suggested, *found):
        if "members" in unit or (unit["side"], unit.get("reference")) not in groups:
            shown.setdefault(Pick.of(unit), unit)
    others = list(shown.values())[len(ticked) :]
    return ItemList(
        name,
        sides,
        [unit for unit in ticked if unit["side"] in sides],
        others[:LISTED],
        len(others) > LISTED or len(found) == limit,
    )


async def _posted_choice(request: Request) -> Choice:
    return Choice.of(await request.form())


PostedChoice = Annotated[Choice, Depends(_posted_choice)]


@router.post("/programs/{program}/match/search")
def search(
    request: Request, person: Viewer, program: str, choice: PostedChoice, left_q: Text = "", right_q: Text = ""
) -> Response:
    """The form holds the CSRF token, which must not reach an address. So it is posted, and its filters are sent on."""
    texts = {
        name: searchable(request, [program], text) for name, text in zip(_SEARCHES, (left_q, right_q), strict=True)
    }
    return redirect(replace(choice, searches=choice.searches | texts).link(program))


@router.post("/programs/{program}/match")
def decide_on_items(
    request: Request,
    home: CurrentHome,
    person: Analyst,
    cases: Cases,
    program: str,
    choice: PostedChoice,
    action: Text = "match",
    difference: Text = "",
    name: Text = "",
    reason: Text = "",
    effective_date: Text = "",
) -> Response:
    """`difference` is the one that the page showed, and `name` is a match to undo or one of its items."""
    try:
        decision = Decision(action, (), reason, day=typed_date(effective_date))
        if action == "unmatch":
            decision = replace(decision, names=(name.strip(),) if name.strip() else ())
        elif action in ("match", "classify"):
            if not choice.picks:
                raise INVALID_REQUEST.error("Tick the items first.")
            with open_index(home, [program]) as index:
                decision = replace(decision, items=pin(index.items(program), choice.picks))
            if action == "match" and difference != str(left_over([item._asdict() for item in decision.items])):
                raise STALE.error("The ticks have changed the difference. Check it, and propose the match again.")
        else:
            raise INVALID_REQUEST.error("The form does not say what to do. Load its page again.")
        confirm(request, cases.decide(program, person.name, [decision])[0])
    except UsageError as error:
        refused = refused_form(error, action=action, name=name, reason=reason, effective_date=effective_date)
        return _page(request, home, program, choice, **refused)
    if choice.break_id and action != "unmatch":
        return redirect(View().break_link(choice.break_id))
    return redirect(replace(choice, picks=[]).link(program))
