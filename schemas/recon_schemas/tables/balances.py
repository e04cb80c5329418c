"""The tables of what each customer's balance and each bank account holds at the end of a day."""

from typing import get_args

import polars as pl

from recon_schemas.settings.accounts import Role
from recon_schemas.tables.contract import Column, Contract
from recon_schemas.tables.lineage import column_of, currency_of, money_column

ROLL_FORWARD = Contract(
    name="roll_forward",
    grain="One balance: Tieout's running figure beside the reported one.",
    version=2,
    unique=("balance_id", "currency"),
    columns=(
        Column(
            "balance_id", "The balance.", required=True, sources=column_of("balance_id", "balances", "transactions")
        ),
        currency_of("balances", "transactions"),
        money_column("postings", "The day's postings.", "transactions.amount_minor"),
        money_column(
            "running",
            "The opening plus every posting since; null if a missing file hides it.",
            "balances.balance_minor",
            "transactions.amount_minor",
            required=False,
        ),
        money_column("reported", "What the program reports.", "balances.balance_minor", required=False),
        money_column(
            "difference",
            "Running minus reported, when last compared.",
            "balances.balance_minor",
            "transactions.amount_minor",
        ),
        Column(
            "left_out",
            "Whether the last balances reported left it out.",
            pl.Boolean,
            required=True,
            sources=("balances.balance_id",),
        ),
        Column(
            "opening_remainder",
            "The remainder at the start of the day.",
            pl.Int64,
            sources=column_of("remainder", "balances", "transactions"),
        ),
        money_column(
            "rounding",
            "What the day's remainders added to the running figure; null if nothing.",
            "transactions.remainder",
            required=False,
        ),
        Column(
            "remainder",
            "What the running figure has beyond its minor units, in millionths of the major unit; null if nothing.",
            pl.Int64,
            sources=column_of("remainder", "balances", "transactions"),
        ),
    ),
)

BANK_POSITIONS = Contract(
    name="bank_positions",
    grain="One bank account in one currency at the end of the day.",
    version=2,
    unique=("account", "currency"),
    columns=(
        Column(
            "account", "The account's number; empty if statements give none.", required=True, sources=("fbo.account",)
        ),
        currency_of("fbo"),
        money_column("closing", "Its last closing balance.", "fbo.amount_minor"),
        Column("stated_on", "The date of that statement.", pl.Date, required=True, sources=("fbo.business_date",)),
        money_column("gap", "The sum, to date, of each opening minus the closing before it.", "fbo.amount_minor"),
        money_column(
            "unseen", "The same, across statements that are still missing.", "fbo.amount_minor", "file_gaps.file_date"
        ),
        Column(
            "absent_since",
            "The first business day on which the bank's files left it out.",
            pl.Date,
            sources=("fbo.account",),
        ),
        Column(
            "role",
            "Its role in `bank_accounts`; null for an FBO account.",
            allowed=get_args(Role),
            sources=("fbo.account",),
        ),
    ),
)
