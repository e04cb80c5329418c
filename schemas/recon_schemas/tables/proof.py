"""The tables that say how a day came out: its findings, the FBO proof, its breaks and its controls."""

from dataclasses import replace

import polars as pl

from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.controls import CONTROLS
from recon_schemas.figures import FBO_BALANCE, FIGURES, IN_BREAKS, ITEMISED, SHARES, UNEXPLAINED, Figure
from recon_schemas.tables.balances import BANK_POSITIONS, ROLL_FORWARD
from recon_schemas.tables.contract import Column, Contract, RowRule
from recon_schemas.tables.lineage import column_of, currency_of, money_column

_STATUS = pl.col("status")
_SUM_OF_SHARES = pl.sum_horizontal((figure.minor for figure in SHARES), ignore_nulls=False)
_AMOUNT_HAS_CURRENCY = RowRule(
    "An amount has a currency.", pl.col("amount_minor").is_null() | pl.col("currency").is_not_null()
)


def _break(subjects: tuple[str, ...], amounts: tuple[str, ...], codes: tuple[str, ...] = ()) -> tuple[Column, ...]:
    return (
        Column("break_id", "The same from day to day and across reruns.", required=True, sources=subjects),
        Column("code", "What is wrong.", required=True, allowed=tuple(BREAK_CODES), sources=codes),
        Column("subject", "What it is wrong with.", required=True, sources=subjects),
        money_column("amount", "The money at stake.", *amounts, required=False),
        currency_of(*dict.fromkeys(source.partition(".")[0] for source in amounts), required=False),
    )


_CAUSE = Column("cause", "The likely cause, where the data shows one.")
_MONEY_SUBJECTS = ("open_items.item_id", "open_items.reference", "differences.subject", "roll_forward.balance_id")
_IN_BREAKS = (
    "open_items.amount_minor",
    "differences.amount_minor",
    "roll_forward.difference_minor",
    "bank_positions.gap_minor",
    "non_posted_cash.amount_minor",
    "receivables.oversold_minor",
)
_FINDING_TABLES = ("open_items", "differences", ROLL_FORWARD.name, BANK_POSITIONS.name)

REFERENCE_FINDINGS = Contract(
    name="reference_findings",
    grain="Something wrong with the program's entities, accounts or cards that still stands at the end of the day.",
    unique=("break_id",),
    columns=(
        *_break(
            (
                *column_of("balance_id", "transactions", "balances", "cards"),
                *column_of("card_id", "transactions", "network", "cards"),
                *column_of("account_id", "balances", "accounts", "cards"),
                *column_of("entity_id", "entities", "accounts", "cards"),
            ),
            ("transactions.amount_minor", "balances.balance_minor"),
            ("entities.kyc_status", *column_of("status", "accounts", "cards")),
        ),
        _CAUSE,
    ),
)

PROOF_ITEMS = Contract(
    name="proof_items",
    grain="One line behind a figure of the FBO proof. The lines of a figure add up to it.",
    columns=(
        Column(
            "figure",
            "The figure it is part of.",
            required=True,
            allowed=tuple(figure.name for figure in ITEMISED),
            sources=("open_items.status", "differences.waiting_for"),
        ),
        Column(
            "source",
            "What kind of line it is: a side, a break code or a source of funds.",
            required=True,
            sources=("open_items.side", "differences.code", "fund_movements.source"),
        ),
        Column(
            "item_id",
            "The item, break, account or file.",
            required=True,
            sources=(*_MONEY_SUBJECTS, "fund_movements.item_id", "bank_positions.account", "write_offs.break_id"),
        ),
        money_column(
            "amount",
            "What it counts as.",
            *dict.fromkeys(source for figure in ITEMISED for source in figure.sources),
        ),
        currency_of(*_FINDING_TABLES, "fund_movements"),
    ),
)


def _figure_column(figure: Figure) -> Column:
    return money_column(figure.name, figure.description, *figure.sources, required=not figure.may_be_unknown)


FBO_PROOF = Contract(
    name="fbo_proof",
    version=3,
    grain="The proof of one currency's FBO balance on one day.",
    unique=("currency",),
    always_published=True,
    row_rules=(
        RowRule("The FBO balance is the sum of the other figures.", pl.col(FBO_BALANCE.minor) == _SUM_OF_SHARES),
        RowRule("A proof that lacks a figure is `not_run`.", _SUM_OF_SHARES.is_not_null() | (_STATUS == "not_run")),
        RowRule(
            "The two directions add up to `in_breaks`.",
            pl.col("owed_in_breaks_minor") + pl.col("lacking_in_breaks_minor") == pl.col(IN_BREAKS.minor),
        ),
        RowRule("A reconciled proof is not short.", (_STATUS != "reconciled") | (pl.col("cover_minor") >= 0)),
        RowRule(
            "A reconciled proof has nothing in breaks or unexplained.",
            (_STATUS != "reconciled") | ((pl.col(IN_BREAKS.minor) == 0) & (pl.col(UNEXPLAINED.minor) == 0)),
        ),
    ),
    columns=(
        Column("business_date", "The day.", pl.Date, required=True),
        currency_of("proof_items"),
        *(_figure_column(figure) for figure in FIGURES.values() if not figure.is_optional),
        Column(
            "status",
            "`reconciled` only if nothing is in breaks, unexplained, short or missing.",
            required=True,
            allowed=("reconciled", "breaks", "not_run"),
            sources=("proof_items.amount_minor", "roll_forward.reported_minor", "file_gaps.blocking"),
        ),
        money_column(
            "positive_balances", "What customers could withdraw.", "roll_forward.reported_minor", required=False
        ),
        money_column("written_off", "The part of program funds that is written-off breaks.", "write_offs.amount_minor"),
        Column(
            "waiting_for",
            "The files that the proof lacks.",
            sources=("file_gaps.subject", "bank_positions.absent_since"),
        ),
        money_column(
            "owed_in_breaks",
            "The positive lines of `in_breaks`: money in the account that is owed to someone.",
            "proof_items.amount_minor",
            required=False,
        ),
        money_column(
            "lacking_in_breaks",
            "Its negative lines: money that should be in the account and is not.",
            "proof_items.amount_minor",
            required=False,
        ),
        money_column(
            "spent_uncollected",
            "Credits in transit that customers have already spent.",
            "open_items.amount_minor",
            "roll_forward.reported_minor",
            required=False,
        ),
        money_column(
            "cover",
            "What the account holds beyond what customers could withdraw. Below zero it is a shortfall.",
            "proof_items.amount_minor",
            "open_items.amount_minor",
            "roll_forward.reported_minor",
            required=False,
        ),
        money_column(
            "program_debits",
            "What the day's `program` postings took from customers, less what they gave.",
            "proof_items.amount_minor",
            required=False,
        ),
        *(_figure_column(figure) for figure in FIGURES.values() if figure.is_optional),
        money_column(
            "receivables_held",
            "What customers owe the bank. It is null unless the ledger is one of credit.",
            "receivables.held_minor",
            required=False,
        ),
    ),
)

FINDINGS = Contract(
    name="findings",
    grain="Something that a control finds wrong at the end of the day, before write-offs and acceptances.",
    unique=("break_id",),
    row_rules=(_AMOUNT_HAS_CURRENCY,),
    columns=(
        *_break(
            (*_MONEY_SUBJECTS, *column_of("subject", "reference_findings", "file_gaps"), "set_aside.item_id"),
            (
                *_IN_BREAKS,
                *column_of("amount_minor", "reference_findings", "set_aside", "undrained"),
                *("balances.available_minor", "balances.held_minor", "receivables.unsold_minor"),
            ),
            (
                "open_items.side",
                "open_items.duplicate_of",
                *column_of("code", "differences", "reference_findings", "file_gaps"),
            ),
        ),
        Column("control", "The control that it fails.", allowed=tuple(CONTROLS), sources=("differences.control",)),
        replace(
            _CAUSE,
            sources=(
                "open_items.duplicate_of",
                "set_aside.other_file",
                *column_of("cause", "reference_findings", "file_gaps"),
            ),
        ),
    ),
)

STANDING = ("open", "accepted")
"""The statuses of a break that still stands. Accepting a break explains it, but does not end it."""
STANDS = _STATUS.is_in(STANDING)
"""Picks the rows of `breaks` that still stand."""

BREAKS = Contract(
    name="breaks",
    version=2,
    grain="A break that stands at the end of the day, or that was resolved that day.",
    unique=("break_id",),
    always_published=True,
    row_rules=(
        RowRule(
            "A break has a `resolved_on` exactly when it is resolved or written off.",
            _STATUS.is_in(["resolved", "written_off"]) == pl.col("resolved_on").is_not_null(),
        ),
        RowRule("A break does not end before it opens.", pl.col("resolved_on") >= pl.col("opened_on")),
        _AMOUNT_HAS_CURRENCY,
    ),
    columns=(
        *_break(("findings.subject",), ("findings.amount_minor", "write_offs.amount_minor"), ("findings.code",)),
        Column(
            "status",
            "Where it is in its life.",
            required=True,
            allowed=(*STANDING, "written_off", "resolved"),
            sources=("write_offs.break_id",),
        ),
        Column("opened_on", "The day it opened, or last reopened.", pl.Date, required=True),
        Column("resolved_on", "The day its cause went, or it was written off.", pl.Date),
        replace(
            _CAUSE,
            sources=("findings.cause", "matches.item_id", "transactions.amount_minor"),
        ),
        Column("remedy", "What to do about it.", required=True),
    ),
)

WRITE_OFFS = Contract(
    name="write_offs",
    grain="A break that the program's own funds bear at the end of the day. It lapses if the break's cause goes.",
    unique=("decision_id",),
    columns=(
        Column("break_id", "The break.", required=True, sources=_MONEY_SUBJECTS),
        Column("decision_id", "The decision.", pl.Int64, required=True),
        money_column("amount", "What was written off.", *_IN_BREAKS),
        currency_of(*_FINDING_TABLES),
    ),
)

CONTROL_RESULTS = Contract(
    name="controls",
    grain="How one control came out that day.",
    unique=("control",),
    row_rules=(
        RowRule(
            "A control that passed has no open break and lacks no file.",
            (_STATUS != "passed") | ((pl.col("open_breaks") == 0) & pl.col("waiting_for").is_null()),
        ),
    ),
    columns=(
        Column("control", "The control.", required=True, allowed=tuple(CONTROLS), sources=("breaks.code",)),
        Column(
            "status",
            "`not_run` if it lacks a file; `not_used` if no reference data comes.",
            required=True,
            allowed=("passed", "failed", "not_run", "not_used"),
            sources=("breaks.status", "fbo_proof.status"),
        ),
        Column("open_breaks", "Its open or accepted breaks.", pl.Int64, required=True, sources=("breaks.break_id",)),
        Column("waiting_for", "The files it lacks.", sources=("file_gaps.subject",)),
    ),
)
