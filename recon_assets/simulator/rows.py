"""Postings and network records while they are still numbers, and the names that files give them."""

from collections.abc import Sequence
from functools import cache
from zlib import crc32

import polars as pl

from recon_assets.simulator.money import CURRENCIES, digits
from recon_assets.simulator.scenario import Scenario

MERCHANTS = (
    "METRO TRANSIT", "CORNER GROCER", "FUEL 24", "CAFÉ LUMIÈRE", "CITY PHARMACY", "BOOKS, MAPS & MORE", "TOOL DEPOT",
)  # fmt: skip
TYPES = (
    "purchase", "refund", "reversal", "chargeback", "representment", "deposit", "withdrawal", "transfer", "fee",
    "reward",
)  # fmt: skip
PLACEHOLDER = 0
"""An ARN, network id or authorisation code that is written as zeros."""

ROW = pl.Schema(
    {
        "id": pl.Int64(),
        "side": pl.Enum(["ledger", "network"]),
        "day": pl.Date(),  # Whose file it is in.
        "balance": pl.Int32(),  # A card has the number of its balance.
        "amount": pl.Int64(),
        "currency": pl.Enum(list(CURRENCIES)),
        "transfer_type": pl.Enum(["card", "ach", "wire", "check", "internal", "program"]),
        "type": pl.Enum(TYPES),
        "transaction_date": pl.Date(),
        "arn": pl.Int64(),
        "network_txn_id": pl.Int64(),
        "auth_code": pl.Int32(),
        "merchant": pl.Enum(MERCHANTS),
        "network": pl.Enum(["visa", "mastercard"]),
        "interchange": pl.Int64(),
        "settlement_group_id": pl.String(),
        "settlement_date": pl.Date(),
        "trace_number": pl.String(),
        "repeat": pl.Boolean(),  # True if it reuses an earlier row's id, and so moves no money.
        "pair": pl.Int64(),  # Shared by the rows of one true card match.
        "twin": pl.Int64(),  # Shared by the pairs that cannot be told apart.
        "matched_on": pl.Date(),
    }
)

# Odd, so that multiplying by it scatters ids and keeps them distinct.
_SCATTER = 0x9E3779B97F4A7C15
_ID_PREFIX = {"ledger": "txn", "network": "clr", "bank": "ent"}


def as_rows(frame: pl.LazyFrame) -> pl.LazyFrame:
    present = frame.collect_schema()
    return frame.select(
        (pl.col(name) if name in present else pl.lit(None)).cast(dtype).alias(name) for name, dtype in ROW.items()
    )


def draw(seed: int, purpose: str, below: int, key: str = "story") -> pl.Expr:
    """A number from 0 up to `below` that depends only on the seed, the purpose and the row's key."""
    salt = crc32(f"{seed} {purpose}".encode()) << 28
    return ((pl.col(key).cast(pl.Int64) + salt).hash().hash() // 256 % below).cast(pl.Int64)


def pick(options: Sequence[object], index: pl.Expr, dtype: pl.DataType | None = None) -> pl.Expr:
    return pl.lit(pl.Series(options, dtype=dtype)).gather(index % len(options))


def currency_of(scenario: Scenario) -> pl.Expr:
    return pick(scenario.currency_cycle, pl.col("balance"), ROW["currency"])


def network_of(scenario: Scenario) -> pl.Expr:
    return pick(scenario.networks, pl.col("balance") // len(scenario.currency_cycle), ROW["network"])


def item_id(side: str, number: int) -> str:
    return f"{_ID_PREFIX[side]}_{number * _SCATTER % 2**64:016x}"


def scattered() -> pl.Expr:
    return pl.col("id").cast(pl.UInt64) * pl.lit(_SCATTER, pl.UInt64)


def item_ids(side: str) -> pl.Expr:
    quarters = (pl.lit(_hex()).gather(scattered() // 2**shift % 2**16) for shift in (48, 32, 16, 0))
    return pl.concat_str(pl.lit(f"{_ID_PREFIX[side]}_"), *quarters)


@cache
def _hex() -> pl.Series:
    return pl.Series([f"{number:04x}" for number in range(2**16)])


def balance_id(number: int) -> str:
    return f"bal_{number:08d}"


def named(prefix: str) -> pl.Expr:
    """The id of a balance, or of its card, account or holder."""
    return pl.lit(f"{prefix}_") + digits(pl.col("balance"), 8)


def card_number(scenario: Scenario) -> pl.Expr:
    """Made up: in the ranges of the networks' published test cards, with a true check digit."""
    prefix = pl.when(network_of(scenario) == "visa").then(4_111_111).otherwise(5_555_555).cast(pl.Int64)
    body = prefix * 10**8 + pl.col("balance")
    doubled = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)
    luhn = pl.sum_horizontal(body // 10**at % 10 if at % 2 else pick(doubled, body // 10**at) for at in range(15))
    return (body * 10 + (1000 - luhn) % 10).cast(pl.String)
