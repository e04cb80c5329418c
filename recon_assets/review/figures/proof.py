"""One currency's FBO proof, and the sentence that sums up a day's."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from recon_assets.review.wording import listed, money
from recon_schemas.figures import (
    CUSTOMER_BALANCES,
    FBO_BALANCE,
    FIGURES,
    IN_BREAKS,
    IN_TRANSIT,
    NON_POSTED,
    UNEXPLAINED,
    Figure,
)
from recon_schemas.tables.features import RECEIVABLES

OWED = "owed"
LACKING = "lacking"


class BothWays(NamedTuple):
    """Money in breaks. The net alone would hide two breaks that cancel out."""

    owed: int
    """The positive lines: the account holds this, and owes it to someone."""
    lacking: int
    """The negative lines, so it is zero or less: the account lacks this."""


class CoverTerm(NamedTuple):
    """An amount that the cover takes from the FBO balance, or adds to it."""

    amount: int
    words: str
    figure: Figure | None = None
    """The figure among whose lines it is found."""
    sign: str | None = None
    """`positive` if only such lines count."""
    table: str | None = None
    """Where it is found if no figure has it."""
    is_added: bool = False


@dataclass(frozen=True)
class Proof:
    """A row of `fbo_proof`. Amounts are in minor units, and None if unknown."""

    row: Mapping[str, Any]

    def __getitem__(self, figure: Figure) -> int | None:
        amount = self.row[figure.minor]
        # A day that was stated before a figure existed has none of it.
        return 0 if amount is None and not figure.may_be_unknown else amount

    @property
    def day(self) -> date:
        return self.row["business_date"]

    @property
    def currency(self) -> str:
        return self.row["currency"]

    @property
    def status(self) -> str:
        return self.row["status"]

    @property
    def waiting_for(self) -> str | None:
        return self.row["waiting_for"]

    @property
    def has_run(self) -> bool:
        return self.status != "not_run"

    @property
    def cover(self) -> int | None:
        """What the account has to spare once customers are paid. Negative is a shortfall."""
        return self.row["cover_minor"]

    @property
    def cover_terms(self) -> list[CoverTerm]:
        """What leads from the FBO balance to the cover. Empty unless a reader could add them up to it."""
        row = self.row
        terms = [
            CoverTerm(row["positive_balances_minor"], "of positive balances", CUSTOMER_BALANCES, sign="positive"),
            CoverTerm(row[IN_TRANSIT.minor], "in transit", IN_TRANSIT),
            CoverTerm(self.in_breaks.owed, "owed in breaks", IN_BREAKS, sign="positive"),
            CoverTerm(row[NON_POSTED.minor], "non-posted", NON_POSTED),
            CoverTerm(row["spent_uncollected_minor"], "spent of credits that the bank has not booked", IN_TRANSIT),
            CoverTerm(row["receivables_held_minor"], "lent by the bank", table=RECEIVABLES.name, is_added=True),
        ]
        terms = [term for term in terms if term.amount]
        taken = sum(-term.amount if term.is_added else term.amount for term in terms)
        return terms if self.cover is not None and self.cover + taken == self[FBO_BALANCE] else []

    @property
    def in_breaks(self) -> BothWays:
        owed = self.row["owed_in_breaks_minor"]
        return BothWays(owed=owed, lacking=self.row[IN_BREAKS.minor] - owed)

    def cover_in_words(self) -> str:
        if self.cover is None:
            return "unknown"
        return f"{money(abs(self.cover), self.currency)} {'short' if self.cover < 0 else 'to spare'}"


def figures_in_use(proofs: Iterable[Proof]) -> list[Figure]:
    """In the order declared. Any that not every program uses is left out while it is zero."""
    proofs = list(proofs)
    return [each for each in FIGURES.values() if not each.is_optional or any(proof[each] for proof in proofs)]


def headline(proofs: list[Proof], last_proved: Iterable[Proof] = ()) -> str:
    """The worst news first. `last_proved` are the last proofs that ran, of the currencies whose proof now cannot."""
    ran = [proof for proof in proofs if proof.has_run]

    def amounts(of: Callable[[Proof], int | None]) -> str:
        return listed([money(of(proof), proof.currency) for proof in ran if of(proof)])

    sentences = []
    if short := amounts(lambda proof: max(-(proof.cover or 0), 0)):
        sentences.append(f"The FBO account is {short} short of what customers hold.")
    for earlier in last_proved:
        if (earlier.cover or 0) < 0:
            sentences.append(f"The FBO account was {earlier.cover_in_words()} when last proved, on {earlier.day}.")
    if unexplained := amounts(lambda proof: proof[UNEXPLAINED]):
        sentences.append(f"{unexplained} of the FBO balance is unexplained.")
    if len(ran) < len(proofs) or not proofs:
        waiting = ", ".join(dict.fromkeys(proof.waiting_for for proof in proofs if proof.waiting_for))
        sentences.append(f"The FBO proof could not run without {waiting or 'a statement and balances'}.")
    if not sentences and all(proof.status == "reconciled" for proof in proofs):
        return "The FBO balance ties out to the cent."

    parts = {
        OWED: amounts(lambda proof: proof.in_breaks.owed),
        LACKING: amounts(lambda proof: -proof.in_breaks.lacking),
    }
    if in_breaks := "; ".join(f"{amount} {direction}" for direction, amount in parts.items() if amount):
        return " ".join([*(sentences or ["The FBO balance is explained to the cent."]), f"In breaks: {in_breaks}."])
    return " ".join(sentences) or "The FBO balance is explained to the cent, but a break stands."
