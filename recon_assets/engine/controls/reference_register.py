"""A program's entities, accounts, cards and balances, and where they contradict each other."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import polars as pl

from recon_assets.engine.items import AMOUNT
from recon_schemas.break_codes import (
    ACCOUNT_REOPENED,
    CARDHOLDER_NOT_ON_ACCOUNT,
    CLOSED_ACCOUNT_NOT_EMPTY,
    UNKNOWN_ACCOUNT,
    UNKNOWN_BALANCE,
    UNKNOWN_ENTITY,
    BreakCode,
)
from recon_schemas.money import total

_IS_CLOSED = pl.col("status") == "closed"


def finding(rows: pl.DataFrame, code: BreakCode, subject: str | pl.Expr, cause: pl.Expr) -> pl.DataFrame:
    """One row per subject, with the cause of its first row."""
    if rows.is_empty():
        return rows
    rows = rows.select(code.literal, subject=subject, cause=cause)
    return rows.unique("subject", keep="first", maintain_order=True)


def money_finding(rows: pl.DataFrame, code: BreakCode, subject: str | pl.Expr, cause: pl.Expr) -> pl.DataFrame:
    """One row per subject and currency, with the sum of its rows."""
    if rows.is_empty():
        return rows
    rows = rows.select("currency", AMOUNT, code.literal, subject=subject, cause=cause)
    return rows.group_by("code", "subject", "currency", maintain_order=True).agg(total(AMOUNT), pl.first("cause"))


def not_among(rows: pl.DataFrame, known: pl.DataFrame, *key: str) -> pl.DataFrame:
    """The rows that name something unknown. A blank names nothing."""
    if rows.is_empty():
        return rows
    return rows.drop_nulls(key).join(known.select(key), on=key, how="anti", maintain_order="left")


@dataclass(frozen=True)
class Register:
    """What is in force at the end of a day. A kind that is not sent is empty, and nothing is checked against it."""

    date: date
    entities: pl.DataFrame
    accounts: pl.DataFrame
    cards: pl.DataFrame
    reported: pl.DataFrame
    """The balances last reported."""
    reported_before: pl.LazyFrame
    """Those of the report before it, since a program may leave a balance out once it is spent."""

    @cached_property
    def balances(self) -> pl.DataFrame:
        """Where the balances file names no account, the balance's card may."""
        if not self.reported["account_id"].has_nulls():
            return self.reported
        through_card = (
            self.cards.select("balance_id", "account_id").drop_nulls().unique().unique("balance_id", keep="none")
        )
        both = self.reported.join(through_card, on="balance_id", how="left", validate="m:1", maintain_order="left")
        return both.with_columns(account_id=pl.coalesce("account_id", "account_id_right")).drop("account_id_right")

    @cached_property
    def open_cards(self) -> pl.DataFrame:
        return self.cards.filter(~_IS_CLOSED)

    @cached_property
    def open_accounts(self) -> pl.DataFrame:
        """A row for each holder."""
        return self.accounts.filter(~_IS_CLOSED)

    @cached_property
    def closed_accounts(self) -> pl.DataFrame:
        """A joint account that one holder has left is still open."""
        closed = not_among(self.accounts.filter(_IS_CLOSED), self.open_accounts, "account_id")
        closed = closed.group_by("account_id", maintain_order=True).agg(account_closed_on=pl.max("closed_on"))
        return closed.filter(pl.col("account_closed_on") <= self.date)

    @cached_property
    def unverified(self) -> pl.DataFrame:
        return self.entities.filter(pl.col("kyc_status") != "passed").select("entity_id", "kyc_status")

    def known_balances(self, ids: pl.Series) -> pl.DataFrame:
        """`balance_id` and `currency` of those of these balances that are reported."""
        reports = (rows.select("balance_id", "currency") for rows in (self.reported.lazy(), self.reported_before))
        return pl.concat(reports).filter(pl.col("balance_id").is_in(ids.implode())).collect()


def find_contradictions(register: Register) -> Iterator[pl.DataFrame]:
    """Findings that the day's own data shows afresh each day."""
    cards, accounts, entities = register.open_cards, register.accounts, register.entities
    if accounts.height:
        named = pl.format("Balance {} belongs to it.", "balance_id")
        yield finding(not_among(register.reported, accounts, "account_id"), UNKNOWN_ACCOUNT, "account_id", named)
        # Nearly every card's holder is on its account, which settles both questions about the card at once.
        odd = cards.drop_nulls("account_id").join(
            register.open_accounts, on=["account_id", "entity_id"], how="anti", maintain_order="left"
        )
        lost = not_among(odd, accounts, "account_id")
        yield finding(lost, UNKNOWN_ACCOUNT, "account_id", pl.format("Card {} draws on it.", "card_id"))
        strangers = not_among(odd, lost, "account_id").drop_nulls("entity_id")
        if strangers.height:
            former = accounts.join(register.closed_accounts, on="account_id", how="semi")
            cause = pl.format("Its holder {} is not on account {}.", "entity_id", "account_id")
            strangers = not_among(strangers, former, "account_id", "entity_id")
            yield finding(strangers, CARDHOLDER_NOT_ON_ACCOUNT, "card_id", cause)
        if register.closed_accounts.height:
            yield _find_money_left(register)
    if entities.height:
        for rows, what, name in ((register.open_accounts, "account", "account_id"), (cards, "card", "card_id")):
            cause = pl.format(f"It holds {what} {{}}.", name)
            yield finding(not_among(rows, entities, "entity_id"), UNKNOWN_ENTITY, "entity_id", cause)


def _find_money_left(register: Register) -> pl.DataFrame:
    held = register.balances.rename({"balance_minor": "amount_minor"}).filter(AMOUNT != 0)
    held = held.join(register.closed_accounts, on="account_id", validate="m:1", maintain_order="left")
    cause = pl.format("It closed on {}, and balance {} is not zero.", "account_closed_on", "balance_id")
    return money_finding(held, CLOSED_ACCOUNT_NOT_EMPTY, "account_id", cause)


def find_reopened(register: Register, accounts_before: pl.LazyFrame) -> pl.DataFrame:
    """A closure that was called off before its date is no reopening."""
    was_closed = _IS_CLOSED & (pl.col("closed_on") < register.date)
    closed = accounts_before.filter(was_closed).select("account_id", "closed_on").collect()
    if closed.height:
        closed = closed.join(register.open_accounts, on="account_id", how="semi", maintain_order="left")
    if closed.height:
        closed = not_among(closed, accounts_before.filter(~_IS_CLOSED).select("account_id").collect(), "account_id")
    cause = pl.format(f"It closed on {{}}, and was reported open on {register.date}.", "closed_on")
    return finding(closed, ACCOUNT_REOPENED, "account_id", cause)


def find_cards_without_balance(register: Register, cards_before: pl.LazyFrame) -> pl.DataFrame:
    """Of the cards that are new, or newly on their balance. An older one's balance may just be spent."""
    cards = not_among(register.open_cards, register.reported, "balance_id")
    if cards.height:
        cards = not_among(cards, register.known_balances(cards["balance_id"]), "balance_id")
        cards = not_among(cards, cards_before.select("card_id", "balance_id").collect(), "card_id", "balance_id")
    return finding(cards, UNKNOWN_BALANCE, "balance_id", pl.format("Card {} draws on it.", "card_id"))
