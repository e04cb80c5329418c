"""The card matching rules of a program."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from recon_schemas.currencies import to_minor
from recon_schemas.settings.base import Section

Key = Literal["arn", "network_txn_id", "card_id", "auth_code", "description"]


def _exact_amounts(amounts: object) -> object:
    if isinstance(amounts, dict):
        for currency, amount in amounts.items():
            if not isinstance(amount, str | int | Decimal):
                raise ValueError('write amounts as text, such as "25.00"')
            to_minor(amount, currency)
    return amounts


Amounts = Annotated[dict[str, Decimal], BeforeValidator(_exact_amounts)]


class Rule(Section):
    """Pairs a posting with a network record of the same currency, direction and amount."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")
    """Recorded on each match that the rule makes."""
    keys: tuple[Key, ...] = Field(min_length=1)
    """The columns that must be present and equal on both sides."""
    days: int | None = Field(None, ge=0, le=366)
    """How many days apart the transaction dates may be; any number if not set."""
    tolerance: Amounts = Field(default_factory=dict)
    """By how much amounts may differ, per currency. The program's funds take the difference, and it is listed."""

    @model_validator(mode="after")
    def _tolerance_is_not_negative(self) -> Self:
        if any(amount < 0 for amount in self.tolerance.values()):
            raise ValueError("a tolerance cannot be negative")
        return self

    @property
    def identifies(self) -> bool:
        """Whether equal keys prove that two items are the same purchase."""
        return "arn" in self.keys or "network_txn_id" in self.keys

    @property
    def is_provisional(self) -> bool:
        """Whether it uses no id at all, so that its matches give way to stronger evidence."""
        return not self.identifies and "auth_code" not in self.keys


DEFAULT_RULES = (
    Rule(name="arn", keys=("arn",)),
    Rule(name="network_txn_id", keys=("network_txn_id",)),
    Rule(name="card_auth_code", keys=("card_id", "auth_code"), days=30),
    Rule(name="card_amount_date", keys=("card_id",), days=1),
)
