"""Which breaks a list has, and how to read them without reading the others.

Breaks are kept in groups of one status, code, currency and assignee, each in order of age and of size. A page merges
the first rows of the groups that the filters leave, and a count adds up the groups' own counts. Where a range or a
search leaves few of a group's breaks, those are fetched and sorted. Where it leaves many, the group is read in order
until the page is full, which is soon unless they all stand near its end.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Literal

from recon_assets.casework.validator import NOBODY
from recon_schemas.tables.proof import STANDING
from workbench.index import words
from workbench.index.freshness import ProgramIndex
from workbench.index.from_lake import size_of
from workbench.index.words import Search, among

Sort = Literal["oldest", "newest", "largest", "smallest"]
Condition = tuple[str, list[object]]

_GROUP = "status = ? and code = ? and currency = ? and owner = ?"
_BY_AGE, _BY_SIZE, _BY_ID = "breaks_by_age", "breaks_by_size", "breaks_by_id"


@dataclass(frozen=True, kw_only=True)
class BreakQuery:
    """A break must pass every filter that is set, and any one value of each."""

    statuses: Sequence[str] = STANDING
    codes: Sequence[str] = ()
    without_codes: Sequence[str] = ()
    currency: str | None = None
    assignee: str | None = None
    """A name in any letter case, or `nobody`."""
    min_age: int | None = None
    max_age: int | None = None
    """In days from its opening to the program's newest reconciled day."""
    opened_from: date | None = None
    opened_through: date | None = None
    min_amount: Decimal | None = None
    max_amount: Decimal | None = None
    """Sizes in major units, whatever the sign. Decimals after the fourth are dropped."""
    text: str = ""
    """Words of its id, cause or amount, or of one of its items."""
    ids: Collection[str] | None = None
    sort: Sort = "oldest"

    @property
    def has_amount(self) -> bool:
        return self.min_amount is not None or self.max_amount is not None

    @property
    def is_counted(self) -> bool:
        """Whether the groups' counts say how many breaks it finds."""
        return not (self.text or self.ids is not None or self.has_amount)


class Selection:
    """A query as SQL, for one program."""

    def __init__(self, index: ProgramIndex, query: BreakQuery) -> None:
        self._connection, self._query = index.connection, query
        listed = {"status": query.statuses, "code": query.codes, "code not": query.without_codes}
        self._of_groups = [among(column, list(values)) for column, values in listed.items() if values]
        if query.currency:
            self._of_groups.append(("currency = ?", [query.currency.upper()]))
        if owner := (query.assignee or "").lower():
            self._of_groups.append(("owner = ?", ["" if owner == NOBODY else owner]))

        def ago(days: int | None) -> date | None:
            return index.day - timedelta(min(days, 100_000)) if index.day and days is not None else None

        limits = [(">=", query.opened_from), (">=", ago(query.max_age))]
        limits += [("<=", query.opened_through), ("<=", ago(query.min_age))]
        self._of_dates: list[Condition] = [(f"opened_on {test} ?", [str(day)]) for test, day in limits if day]
        sizes: list[object] = [size_of(query.min_amount or Decimal(0)), size_of(query.max_amount)]
        self._of_sizes: list[Condition] = [("size between ? and ?", sizes)] if query.has_amount else []
        self.of_counts = _all([*self._of_groups, *self._of_dates])
        """For the table of the groups' counts."""

    def sources(self, order: str, more: Sequence[Condition] = ()) -> Iterator[Condition]:
        """Selections that share no break, each of which is cheap to read in the order of this column."""
        query, conditions = self._query, [*more, *self._of_dates, *self._of_sizes]
        if query.ids is not None:
            has_words = [self._has_words()] if query.text else []
            yield _source(_BY_ID, [among("break_id", list(query.ids)), *self._of_groups, *conditions, *has_words])
            return
        if query.text and (hits := self._hits(None)):
            yield _source(_BY_ID, [hits, *self._of_groups, *conditions])
            return
        of_counts, values = self.of_counts
        listing = f"select status, code, currency, owner, sum(breaks) from groups where {of_counts} group by 1, 2, 3, 4"
        by_code: dict[str, list[tuple[Condition, int]]] = {}
        for *group, count in self._connection.execute(listing, values).fetchall():
            by_code.setdefault(group[1], []).append(((_GROUP, group), count))
        for code, groups in by_code.items():
            if query.text and (hits := self._hits(code)):
                yield _source(_BY_ID, [hits, ("code = ?", [code]), *self._of_groups, *conditions])
                continue
            has_words = [self._has_words()] if query.text else []
            for is_in_group, count in groups:
                yield _source(self._lookup(order, is_in_group, count), [is_in_group, *conditions, *has_words])

    def _lookup(self, order: str, is_in_group: Condition, count: int) -> str:
        """`count` is how many of the group's breaks are within the dates."""
        if order == "size":
            return _BY_AGE if self._of_dates and count <= words.FEW else _BY_SIZE
        if not self._of_sizes:
            return _BY_AGE
        source, values = _source(_BY_SIZE, [is_in_group, *self._of_sizes])
        has_many = self._connection.execute(f"select 1 from {source} limit 1 offset {words.FEW}", values).fetchone()
        return _BY_AGE if has_many else _BY_SIZE

    @cached_property
    def _search(self) -> Search:
        return Search(self._connection, self._query.text)

    def _has_words(self) -> Condition:
        (own, values), (of_items, _) = self._search.condition("breaks.words"), self._search.condition("items.words")
        return f"({own} or exists (select 1 from items where link = breaks.break_id and {of_items}))", values * 2

    def _hits(self, code: str | None) -> Condition | None:
        """None if many breaks of this code have the words."""
        own, of_items = self._search.hits("breaks", code), self._search.hits("items", code)
        if own is None or of_items is None:
            return None
        (listed, breaks), (_, items) = among("rowid", own), among("rowid", of_items)
        ids = f"select break_id from breaks where {listed} union select link from items where {listed}"
        return f"break_id in ({ids})", [*breaks, *items]


def _source(lookup: str, conditions: Sequence[Condition]) -> Condition:
    condition, values = _all(conditions)
    return f"breaks indexed by {lookup} where {condition}", values


def _all(conditions: Sequence[Condition]) -> Condition:
    return " and ".join(text for text, _ in conditions) or "true", [each for _, values in conditions for each in values]
