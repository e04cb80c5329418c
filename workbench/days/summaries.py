"""The few figures of a day, and of a program, that lists and charts show. Each is read once for each version."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from recon_assets.casework.freshness import head_mark
from recon_assets.review.figures import DayFigures, ProgramFigures
from recon_assets.review.figures.program import last_overdue
from recon_assets.review.figures.proof import Proof
from recon_assets.review.history import History, Record
from recon_assets.review.restatements import Restatements
from recon_assets.storage.digests import digest
from recon_home.home import Home
from recon_home.snapshot import Snapshot
from recon_schemas.figures import UNEXPLAINED
from recon_schemas.tables.proof import STANDS
from workbench.ages import count_by_band
from workbench.catch_up import Lag

LISTED_RESTATEMENTS = 5
_SEARCHED_COMMITS = 50
_MAX_REMEMBERED = 20_000


@dataclass(frozen=True, kw_only=True)
class DaySummary:
    day: date
    status: str
    proofs: dict[str, Proof]
    ages: dict[str, int]
    """The standing breaks in each band of age."""
    oldest: int
    """The age of the oldest of them, in days."""

    @property
    def breaks(self) -> int:
        return sum(self.ages.values())


_days: dict[str, DaySummary] = {}


def summarise_days(head: Snapshot, days: list[date]) -> list[DaySummary]:
    figures, found = ProgramFigures.of(head), []
    if len(_days) > _MAX_REMEMBERED:
        _days.clear()
    for day in days:
        undated = head.undated.tables if head.undated and day == head.newest else None
        key = digest(day, head.days[day].tables, undated)
        found.append(_days.get(key) or _days.setdefault(key, _summarise(figures.on(day))))
    return found


def _summarise(day: DayFigures) -> DaySummary:
    opened = day.scan("breaks").filter(STANDS).group_by("opened_on").len().collect()
    by_age = {(day.day - opened_on).days: breaks for opened_on, breaks in opened.iter_rows()}
    proofs = {proof.currency: proof for proof in day.proofs}
    return DaySummary(
        day=day.day, status=day.status, proofs=proofs, ages=count_by_band(by_age), oldest=max([0, *by_age])
    )


class Restated(NamedTuple):
    """The days that one run restated, from the first on which a figure or a status moved."""

    first: date
    last: date
    at: str
    why: list[str]


@dataclass(frozen=True, kw_only=True)
class ProgramSummary:
    name: str
    head: Snapshot
    newest: DaySummary | None = None
    headline: str = ""
    currencies: tuple[str, ...] = ()
    """The one with the most customers comes first."""
    last_proved: tuple[Proof, ...] = ()
    gaps: tuple[Record, ...] = ()
    """The files, of any day, that are still missing, rejected or unread."""
    restated: tuple[Restated, ...] = ()
    """The newest first."""

    @property
    def is_short(self) -> bool:
        proofs = [*self.newest.proofs.values(), *self.last_proved] if self.newest else []
        return any((proof.cover or 0) < 0 for proof in proofs)


def summarise_program(home: Home, program: str) -> ProgramSummary:
    mark, known = head_mark(home, program), _programs(home)
    if program not in known or known[program][0] != mark:
        known[program] = mark, _summarise_program(home, Snapshot.open(home.lake, program))
    return known[program][1]


@lru_cache(maxsize=2)
def _programs(_: Home) -> dict[str, tuple[str, ProgramSummary]]:
    return {}


def _summarise_program(home: Home, head: Snapshot) -> ProgramSummary:
    if not head.newest:
        return ProgramSummary(name=head.program, head=head)
    day = ProgramFigures.of(head).on(head.newest)
    commits = sorted(Restatements(History(home, head)).of_commit.items(), reverse=True)[:_SEARCHED_COMMITS]
    restated = (
        Restated(first.day, together[-1].day, at, together[-1].why_in_brief)
        for at, together in commits
        if (first := next((each for each in together if each.moves), None))
    )
    return ProgramSummary(
        name=head.program,
        head=head,
        newest=summarise_days(head, [head.newest])[0],
        headline=day.headline,
        currencies=tuple(proof.currency for proof in day.proofs_by_size),
        last_proved=tuple(day.last_proved),
        gaps=tuple(day.scan("file_gaps").collect().to_dicts()),
        restated=tuple(islice(restated, LISTED_RESTATEMENTS)),
    )


@dataclass(frozen=True, kw_only=True)
class ProgramState:
    """How a program stands now, which also depends on the clock and on what has come since its last run."""

    summary: ProgramSummary
    lag: Lag | None
    days_behind: int
    """The days whose cutoff has passed and that are not reconciled."""

    @classmethod
    def of(cls, home: Home, program: str, lag: Lag | None) -> "ProgramState":
        summary, settings = summarise_program(home, program), home.settings.program(program)
        due = last_overdue(settings, datetime.now(UTC))
        return cls(summary=summary, lag=lag, days_behind=ProgramFigures.of(summary.head).days_behind(settings, due))

    @property
    def status(self) -> str:
        """`reconciled` only if the newest day is, no later day is overdue, and nothing is pending."""
        status = self.summary.newest.status if self.summary.newest else "not_run"
        if status != "reconciled":
            return status
        return "late" if self.days_behind else "pending" if self.lag else status

    @property
    def urgency(self) -> tuple[int, ...]:
        """Of two programs, the one with the greater needs attention first."""
        newest = self.summary.newest
        return (
            self.summary.is_short,
            bool(newest and any(proof[UNEXPLAINED] for proof in newest.proofs.values())),
            bool(self.lag and self.lag.state == "failed"),
            self.status == "not_run" or self.days_behind > 0,
            self.status != "reconciled",
            newest.oldest if newest else 0,
            newest.breaks if newest else 0,
        )
