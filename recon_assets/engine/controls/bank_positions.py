"""Where each bank account stands at the end of a day, and which accounts the bank's files leave out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date

import polars as pl

from recon_assets.engine.calendar import is_expected
from recon_assets.engine.controls.statements import Statement, statements_by_account, unchained_openings
from recon_assets.engine.day import Day, Gap
from recon_assets.engine.findings import Assessment, about_currencies, as_proof_lines
from recon_schemas import figures, kinds
from recon_schemas.break_codes import STATEMENT_GAP
from recon_schemas.settings.accounts import OUTSIDE_ROLES, is_same_account, tidy_account
from recon_schemas.tables.balances import BANK_POSITIONS

_SHOWN_DIGITS = 4
"""An account number is shown by its end alone, as it goes into webhooks and reports."""
ACCOUNT_LABEL = pl.concat_str("currency", pl.col("account").str.tail(_SHOWN_DIGITS), separator="-").str.strip_suffix(
    "-"
)
IS_IN_PROOF = ~pl.col("role").is_in(OUTSIDE_ROLES).fill_null(False)


@dataclass(frozen=True, kw_only=True)
class _Position:
    """A row of `bank_positions`."""

    account: str
    currency: str
    closing_minor: int
    stated_on: date
    gap_minor: int = 0
    unseen_minor: int = 0
    absent_since: date | None = None
    role: str | None = None


_Positions = dict[tuple[str, str], _Position]
"""By account and currency."""


def bank_positions(day: Day, before: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """One row per account and currency. Where there is no statement, the last closing balance stands."""
    positions: _Positions = {(row["account"], row["currency"]): _Position(**row) for row in before.to_dicts()}
    stated = statements_by_account(lines) if lines.height else {}
    for (account, currency), statements in stated.items():
        last = positions.pop((account, currency), None) or _pop_renamed(positions, stated, account, currency)
        positions[account, currency] = _follow(day, last, statements)
    for key, position in positions.items():
        position = positions[key] = replace(position, role=day.settings.role_of(position.account))
        if key in stated:
            continue
        if not _is_awaited(day, position):
            positions[key] = replace(position, absent_since=None)
        elif _is_delivery_complete(day, lines):
            positions[key] = replace(position, absent_since=position.absent_since or day.date)
    return BANK_POSITIONS.from_rows([asdict(positions[key]) for key in sorted(positions)])


def _follow(day: Day, last: _Position | None, statements: list[Statement]) -> _Position:
    opening = sum(unchained_openings(statements))
    closing = opening + sum(statement.closing - statement.opening for statement in statements)
    position = _Position(
        account=statements[0].account, currency=statements[0].currency, closing_minor=closing, stated_on=day.date
    )
    if last is None:
        return position
    jump = opening - last.closing_minor
    if any(gap.kind == kinds.FBO.name and gap.file_date >= last.stated_on for gap in day.gaps):
        return replace(position, gap_minor=last.gap_minor, unseen_minor=last.unseen_minor + jump)
    return replace(position, gap_minor=last.gap_minor + jump, unseen_minor=last.unseen_minor)


def _pop_renamed(
    positions: _Positions, stated: dict[tuple[str, str], list[Statement]], account: str, currency: str
) -> _Position | None:
    """A bank that changes format starts or stops giving the number of a currency's only account."""
    known = [each for each in positions.values() if each.currency == currency and each.role is None]
    is_only_one_stated = sum(of == currency for _, of in stated) == 1
    if len(known) == 1 and "" in (account, known[0].account) and is_only_one_stated:
        return positions.pop((known[0].account, currency))
    return None


def _is_delivery_complete(day: Day, lines: pl.DataFrame) -> bool:
    """Whether the bank's files for the day have come, so that an account which is not in them is left out."""
    return lines.height > 0 and is_expected(day.settings, kinds.FBO, day.date) and not day.lacks(kinds.FBO)


def _is_awaited(day: Day, position: _Position) -> bool:
    """An account that holds money needs a statement. So does an empty one that the settings list as open."""
    if position.role in OUTSIDE_ROLES:
        return False
    listed = day.settings.accounts_open_on(day.date)
    return position.closing_minor != 0 or any(is_same_account(each, position.account) for each in listed)


def accounts_left_out(day: Day, positions: pl.DataFrame, lines: pl.DataFrame, before: Sequence[Gap]) -> list[Gap]:
    """A gap for each account that lacks its statement though others have theirs. `before` are the previous day's."""
    absent = positions.drop_nulls("absent_since").with_columns(label=ACCOUNT_LABEL).to_dicts()
    gaps = [_account_gap(row["label"], row["absent_since"], row["currency"]) for row in absent]
    stated = positions["account"].to_list()
    if "" in stated:  # A statement that gives no number could be any account's.
        return gaps
    missing_since = {gap.account: gap.file_date for gap in before}
    for account in day.settings.accounts_open_on(day.date):
        label = tidy_account(account)[-_SHOWN_DIGITS:]
        has_come = any(is_same_account(account, each) for each in stated)
        if not has_come and (label in missing_since or _is_delivery_complete(day, lines)):
            gaps.append(_account_gap(label, missing_since.get(label, day.date), currency=None))
    return gaps


def _account_gap(label: str, since: date, currency: str | None) -> Gap:
    subject = f"{kinds.FBO.name}/{since}/{label}"
    return Gap(kind=kinds.FBO.name, file_date=since, subject=subject, account=label, currency=currency)


def assess_positions(day: Day, positions: pl.DataFrame) -> Assessment:
    gap, unseen = pl.col("gap_minor"), pl.col("unseen_minor")
    positions = positions.filter(IS_IN_PROOF)
    source = pl.coalesce(pl.col("role") + "_account", pl.lit("statement"))
    gaps = positions.filter(gap != 0).select("currency", amount_minor=gap)
    closings = as_proof_lines(
        positions, figures.FBO_BALANCE, source=source, item_id=ACCOUNT_LABEL, amount=pl.col("closing_minor")
    )
    in_missing_statements = as_proof_lines(
        positions.filter(unseen != 0),
        figures.IN_TRANSIT,
        source=pl.lit("missing_statement"),
        item_id=ACCOUNT_LABEL,
        amount=unseen,
    )
    return Assessment(
        findings=[about_currencies(day, STATEMENT_GAP, gaps)], proof_lines=[closings, in_missing_statements]
    )
