"""Visa's settlement summary, VSS-110: its arithmetic, which of its copies to count, and its form as TC46 records."""

from dataclasses import dataclass, field
from datetime import date
from itertools import product
from typing import NamedTuple

import polars as pl

from recon_assets.formats import limits
from recon_assets.formats.networks.base2_drafts import DECIMALS_UNCONFIRMED, FINER_THAN_CURRENCY, SET_DECIMALS
from recon_assets.formats.networks.fields import fault, julian
from recon_assets.formats.networks.totals import Total, as_rows
from recon_schemas.currencies import BY_NUMBER, EXPONENTS
from recon_schemas.problems import Rejected
from recon_schemas.settings.networks import Visa

MAX_REPORTS = 100_000

VALUE, REIMBURSEMENT, CHARGES, ALL_TYPES = "IFCT"
ACQUIRER, ISSUER, OTHER, ALL_MODES = "1239"


class Heading(NamedTuple):
    """What a report is about."""

    entity: str
    rolls_up_to: str
    funds_entity: str
    service: str
    currency: str
    day: date


@dataclass
class Report:
    line: int
    heading: Heading
    nets: dict[tuple[str, str], int] = field(default_factory=dict)
    """Credits less debits, by amount type and business mode. Empty if the entity had no activity."""

    def add(self, cell: tuple[str, str], credits: int, debits: int, net: int, mark: str, line: int) -> None:
        if mark not in ("CR", "DB") and (mark or net):
            raise fault("BAD_VALUE", "The net amount is marked neither CR nor DB.", line)
        if credits - debits != (-net if mark == "DB" else net):
            raise fault("CONTROL_TOTAL", "The net amount is not the credits less the debits.", line)
        if cell in self.nets:
            raise fault("BAD_ROW", "The report has this row twice.", line)
        self.nets[cell] = credits - debits

    def net(self, amount_type: str, mode: str = ALL_MODES) -> int:
        """A total that the report leaves out is the sum of its parts."""
        if (amount_type, mode) in self.nets:
            return self.nets[amount_type, mode]
        return sum(self.net(amount_type, part) for part in (ACQUIRER, ISSUER, OTHER)) if mode == ALL_MODES else 0

    def check(self) -> None:
        if self.nets and (ALL_TYPES, ALL_MODES) not in self.nets:
            raise fault("CONTROL_TOTAL", "The report has no net settlement amount, so it is incomplete.", self.line)
        types, modes = (VALUE, REIMBURSEMENT, CHARGES), (ACQUIRER, ISSUER, OTHER)
        for amount_type, mode in self.nets:
            across = list(product([amount_type], modes)) if mode == ALL_MODES else []
            if any(cell in self.nets for cell in across) and self.net(amount_type) != sum(self.net(*c) for c in across):
                raise fault("CONTROL_TOTAL", "A total of the report is not acquirer + issuer + other.", self.line)
            if amount_type == ALL_TYPES and self.net(ALL_TYPES, mode) != sum(self.net(part, mode) for part in types):
                raise fault("CONTROL_TOTAL", "A total of the report is not value + fees + charges.", self.line)


def not_detail() -> Rejected:
    message = "The file holds Visa's settlement reports, not cleared records."
    return fault("UNSUPPORTED", message, 1, "Put it in the network_totals folder.")


def begin(reports: list[Report], line: int, heading: Heading) -> None:
    if len(reports) >= MAX_REPORTS:
        raise limits.exceeded("The number of reports", f"{MAX_REPORTS:,}", line)
    reports.append(Report(line, heading))


def _amount(text: str, currency: str, settings: Visa, line: int) -> int:
    if not (text := text.strip() or "0").isdecimal():
        raise fault("BAD_AMOUNT", "An amount of the report is not a number.", line)
    if settings.amount_decimals == "unconfirmed" and EXPONENTS[currency] != 2:
        raise fault("AMBIGUOUS", DECIMALS_UNCONFIRMED, line, SET_DECIMALS)
    if settings.amount_decimals != "two":
        return int(text)
    minor, finer = divmod(int(text) * 10 ** EXPONENTS[currency], 100)
    if finer:
        raise fault("TOO_MANY_DECIMALS", FINER_THAN_CURRENCY, line, SET_DECIMALS)
    return minor


def add_record(
    reports: list[Report], line: int, text: str, dated_as: dict[date | None, date | None], settings: Visa
) -> None:
    """Takes a TC46 record of VSS-110. A blank amount type, with no amounts, is an entity without activity."""
    text = text.ljust(168)
    if text[63:65].strip() == "M":  # The month's report repeats its days.
        return
    cell, figures = (text[93], text[94]), (text[110:125], text[125:140], text[140:155])
    has_row = cell[0] in "IFCT" and cell[1] in "1239"
    if not has_row and "".join(figures).strip("0 "):
        raise fault("BAD_VALUE", "The amount type is not I, F, C or T, or the business mode not 1, 2, 3 or 9.", line)
    if not (day := julian(text[65:72]) or julian(text[72:79])):
        raise fault("BAD_DATE", "The settlement date is not a day written as YYYYDDD.", line)
    if (currency := BY_NUMBER.get(text[49:52], "")) == "" and has_row:
        raise fault("BAD_CURRENCY", "The settlement currency is not an ISO 4217 number.", line)
    heading = Heading(text[16:26], text[26:36], text[36:46], text[46:49], currency, dated_as.get(day) or day)
    if not reports or reports[-1].heading != heading or cell in reports[-1].nets:
        begin(reports, line, heading)
    if has_row:
        credits, debits, net = (_amount(figure, currency, settings, line) for figure in figures)
        reports[-1].add(cell, credits, debits, net, text[155:157].strip(), line)


def _counted(reports: list[Report]) -> list[Report]:
    """The highest reports of each hierarchy: the funds-transfer entity's, or failing that those rolled up into none.

    A program on a shared BIN is sent only its own entity's report, which is then all there is to count.
    """
    by_heading: dict[Heading, Report] = {}
    for report in reports:
        if by_heading.setdefault(report.heading, report).nets != report.nets:
            raise fault("AMBIGUOUS", "An earlier report on this entity and day has other figures.", report.line)
    present = {(heading.entity, *heading[3:]) for heading in by_heading}
    funded = {(heading.rolls_up_to, *heading[3:]) for heading in by_heading if heading.entity == heading.funds_entity}
    with_funds = {heading[3:] for heading in by_heading if heading.entity == heading.funds_entity}

    def counts(heading: Heading) -> bool:
        scope = heading[3:]
        if heading.entity == heading.funds_entity:
            return True
        if (heading.entity, *scope) in funded or (not heading.funds_entity.strip("0 ") and scope in with_funds):
            return False  # Above the entities that are paid.
        above = {heading.funds_entity, heading.rolls_up_to} - {heading.entity}
        return not any((entity, *scope) in present for entity in above)

    return [report for heading, report in by_heading.items() if counts(heading)]


def totals(reports: list[Report], settings: Visa, layout_version: str) -> pl.DataFrame:
    if not reports:
        raise fault("UNSUPPORTED", "The file holds no daily VSS-110 report.", 1, "Ask Visa to include that report.")
    for report in reports:
        report.check()
    sign = 1 if settings.totals_received == "CR" else -1
    rows = []
    for report in _counted(reports):
        # "Other" value is fee collections and disbursements, which the records also carry as interchange.
        collections = report.net(VALUE, OTHER)
        if report.heading.currency:
            total = Total(
                line=report.line,
                business_date=report.heading.day,
                currency=report.heading.currency,
                amount_minor=sign * (report.net(VALUE) - collections),
                interchange_minor=sign * (report.net(REIMBURSEMENT) + collections),
                fees_minor=sign * report.net(CHARGES),
            )
            rows.append(total)
    return as_rows(rows, "visa", layout_version)
