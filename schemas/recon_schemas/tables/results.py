"""The tables that the controls produce. Each day's partition holds that day's state or that day's changes."""

from dataclasses import replace

import polars as pl

from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.tables.contract import Column, Contract, currency
from recon_schemas.tables.inputs import CARD_EVIDENCE, INPUTS, SIDES

CONTROLS = ("roll_forward", "card", "settlement", "transfer", "reference", "fbo_proof")
FIGURES = ("fbo_balance", "customer_balances", "program_funds", "in_transit", "in_breaks", "unexplained")


def _money(name: str, description: str, *sources: str, required: bool = True) -> Column:
    return Column(f"{name}_minor", f"{description} In minor units.", pl.Int64, required, sources=sources)


def _of(column: str, *tables: str) -> tuple[str, ...]:
    return tuple(f"{table}.{column}" for table in tables)


def _currency(*tables: str, required: bool = True) -> Column:
    return replace(currency(required=required), sources=_of("currency", *tables))


_CARD_ROWS = ("transactions", "network", "opening_items")
_DAILY_ROWS = ("transactions", "network", "network_totals", "fbo")
_ITEM_ROWS = (*_DAILY_ROWS, "opening_items")
_ITEM_IDS = (
    "transactions.transaction_id", "network.record_id", "fbo.entry_id", "opening_items.item_id",
    *_of("network", "network", "network_totals"),
)  # fmt: skip
_ITEM_DATES = (*_of("business_date", *_DAILY_ROWS), "opening_items.item_date")
_AMOUNTS = (
    *_of("amount_minor", *_ITEM_ROWS),
    *_of("interchange_minor", "network", "network_totals"),
    "network_totals.fees_minor",
)
_CARD_IDS = tuple(source for key in ("arn", "network_txn_id") for source in _of(key, *_CARD_ROWS))
_REFERENCES = (*_of("settlement_group_id", "transactions", "opening_items"), *_of("reference", "fbo", "opening_items"))
_EVIDENCE = (*(source for column in CARD_EVIDENCE for source in _of(column.name, *_CARD_ROWS)), *_REFERENCES)
_ITEM = (
    Column("side", "Who has the item.", required=True, allowed=SIDES, sources=("opening_items.side",)),
    Column(
        "item_id",
        "Its transaction, record or entry id; for a batch, the network and date.",
        required=True,
        sources=_ITEM_IDS,
    ),
    Column("item_date", "The business date it arrived on.", pl.Date, required=True, sources=_ITEM_DATES),
    _money("amount", "Signed as in its own file.", *_AMOUNTS),
    _currency(*_ITEM_ROWS),
)
_MATCH_CONTROL = Column(
    "control",
    "The control it falls under.",
    required=True,
    allowed=CONTROLS[1:4],
    sources=_of("transfer_type", "transactions", "opening_items"),
)
_MATCHING_STATE = (
    *(replace(column, sources=_of(column.name, *_CARD_ROWS)) for column in CARD_EVIDENCE),
    Column("description", "Its free text.", sources=_of("description", *_CARD_ROWS, "fbo")),
    Column(
        "reference",
        "Its settlement group, its bank reference or, for a batch, its network.",
        sources=(*_REFERENCES, *_of("network", "network", "network_totals", "opening_items")),
    ),
    Column(
        "position",
        "Its place in file order, across days.",
        pl.Int64,
        required=True,
        sources=_of("line", "transactions", "network", "fbo", "opening_items"),
    ),
)

LANDED_FILES = Contract(
    "landed_files",
    "A file that bears on the day, or one that was expected and did not come.",
    columns=(
        Column("kind", "The kind of file.", required=True, allowed=tuple(INPUTS)),
        Column("file", "Its path under the landing folder."),
        Column(
            "status",
            "What became of it.",
            required=True,
            allowed=("in_force", "replaced", "copy", "rejected", "withdrawn", "missing", "declared_empty"),
        ),
        Column("sha256", "The hash of its bytes."),
        Column("size", "Its size in bytes.", pl.Int64),
        Column("rows", "Its rows for this program and day.", pl.Int64),
        Column("reason", "Why it was rejected or withdrawn, or the day declared empty."),
    ),
)

SET_ASIDE = Contract(
    "set_aside",
    "A valid row that does not count, because it repeats or contradicts another.",
    columns=(
        Column("kind", "The kind of file.", required=True, allowed=tuple(INPUTS), sources=("landed_files.kind",)),
        Column("item_id", "The row's id."),
        Column("reason", "Why it does not count.", required=True, allowed=("resent", "duplicate_id", "held")),
        _money("amount", "Its amount, if it has one.", required=False),
        currency(required=False),
        Column("file", "The file it came from.", required=True, sources=("landed_files.file",)),
        Column("line", "Its line in that file.", pl.Int64, required=True),
        Column(
            "other_file",
            "The file with the row that it repeats or contradicts.",
            required=True,
            sources=("landed_files.file",),
        ),
    ),
)

FILE_GAPS = Contract(
    "file_gaps",
    "A file, of this day or an earlier one, that is still missing, rejected or held.",
    columns=(
        Column("kind", "The kind of file.", required=True, allowed=tuple(INPUTS), sources=("landed_files.kind",)),
        Column("file_date", "The day it is for.", pl.Date, required=True),
        Column("code", "The break it raises.", required=True, allowed=("FILE_MISSING", "FILE_REJECTED"),
               sources=("landed_files.status",)),
        Column("subject", "The break's subject.", required=True, sources=("landed_files.kind", "landed_files.file")),
        Column("blocking", "False if an earlier version of it is in force.", pl.Boolean, required=True,
               sources=("landed_files.status",)),
        Column("cause", "What is wrong with it.", sources=("landed_files.reason",)),
    ),
)  # fmt: skip

MATCHES = Contract(
    "matches",
    "One item of a match made or undone that day.",
    columns=(
        Column("match_id", "Shared by the items of one match.", required=True, sources=_ITEM_IDS),
        Column("matched_on", "The day the item joined the match, or left it.", pl.Date, required=True),
        Column("control", "The control that matched it; `none` if it needs no partner.", required=True,
               allowed=(*CONTROLS[1:4], "none"), sources=_MATCH_CONTROL.sources),
        Column("rule", "The rule that matched it.", required=True, sources=_EVIDENCE),
        *_ITEM,
        Column("undone", "True if this row takes the item out of an earlier day's match.", pl.Boolean, required=True),
    ),
)  # fmt: skip

OPEN_ITEMS = Contract(
    "open_items",
    "An item with no partner at the end of the day.",
    columns=(
        *_ITEM,
        _MATCH_CONTROL,
        Column(
            "status",
            "Inside its window, or past it.",
            required=True,
            allowed=("in_transit", "break"),
            sources=(*_ITEM_DATES, "file_gaps.file_date"),
        ),
        Column("due_on", "The last day of its window.", pl.Date, required=True, sources=_ITEM_DATES),
        Column(
            "waiting_for",
            "The missing or rejected file that keeps it from becoming a break.",
            sources=("file_gaps.subject", "bank_positions.absent_since"),
        ),
        Column("break_id", "The break it is part of.", sources=(*_ITEM_IDS, "transactions.settlement_group_id")),
        Column(
            "duplicate_of",
            "For a posting past its window: the earlier posting that it repeats.",
            sources=("transactions.transaction_id",),
        ),
        Column("by_hand", "True if a person unmatched it, so that only a person matches it again.", pl.Boolean, True),
        *_MATCHING_STATE,
    ),
)

PROVISIONAL_MATCHES = Contract(
    "provisional_matches",
    "One item of a match made that day on weak evidence, which stronger evidence may still replace.",
    columns=(
        Column("match_id", "The match.", required=True, sources=("matches.match_id",)),
        Column("rule", "The rule that matched it.", required=True, sources=("matches.rule",)),
        *_ITEM,
        *_MATCHING_STATE,
    ),
)

DIFFERENCES = Contract(
    "differences",
    "Two sides that should agree and, at the end of the day, still do not.",
    columns=(
        Column("match_id", "The match, if the two sides are one.", sources=("matches.match_id",)),
        Column("control", "The control that found it.", required=True, allowed=CONTROLS[:4],
               sources=("matches.control",)),
        Column("code", "The break it raises.", required=True,
               allowed=("AMOUNT_MISMATCH", "WRONG_CARD", "NETWORK_TOTALS_MISMATCH", "INTERNAL_IMBALANCE")),
        Column("subject", "The break's subject.", required=True,
               sources=("matches.item_id", "transactions.settlement_group_id")),
        Column("item_date", "The day it arose.", pl.Date, required=True, sources=("matches.matched_on",)),
        _money("amount", "The other side minus the ledger.", *_AMOUNTS),
        _currency(*_ITEM_ROWS),
        _money("ledger", "The ledger's side.", *_of("amount_minor", *_CARD_ROWS)),
        Column("link", "The ARN, network id or settlement group by which a later item joins the match.",
               sources=(*_CARD_IDS, *_REFERENCES)),
        Column("card_id", "For a wrong card: the card that the network names.", sources=("network.card_id",)),
        Column("waiting_for", "The missing or rejected file that could explain it. Until then it is in transit."),
    ),
)  # fmt: skip

FUND_MOVEMENTS = Contract(
    "fund_movements",
    "A change to the program's own funds that day.",
    columns=(
        Column("source", "Where it came from.", required=True,
               allowed=("opening", "interchange", "network_fees", "bank_entry", "program_posting",
                        "tolerated", "decision")),
        Column("item_id", "The posting, entry, batch or match.", required=True,
               sources=(*_ITEM_IDS, "matches.match_id")),
        _money("amount", "Positive when the program's funds grow.", *_AMOUNTS),
        _currency(*_ITEM_ROWS),
    ),
)  # fmt: skip

ROLL_FORWARD = Contract(
    "roll_forward",
    "One balance: Tieout's running figure beside the reported one.",
    columns=(
        Column("balance_id", "The balance.", required=True, sources=_of("balance_id", "balances", "transactions")),
        _currency("balances", "transactions"),
        _money("postings", "The day's postings.", "transactions.amount_minor"),
        _money(
            "running",
            "The opening plus every posting since; null if a missing file hides it.",
            "balances.balance_minor",
            "transactions.amount_minor",
            required=False,
        ),
        _money("reported", "What the program reports.", "balances.balance_minor", required=False),
        _money(
            "difference",
            "Running minus reported, when last compared.",
            "balances.balance_minor",
            "transactions.amount_minor",
        ),
        Column(
            "left_out",
            "Whether the last balances reported left it out.",
            pl.Boolean,
            True,
            sources=("balances.balance_id",),
        ),
    ),
)

BANK_POSITIONS = Contract(
    "bank_positions",
    "One FBO account in one currency at the end of the day.",
    columns=(
        Column("account", "The account's number; empty if statements give none.", required=True,
               sources=("fbo.account",)),
        _currency("fbo"),
        _money("closing", "Its last closing balance.", "fbo.amount_minor"),
        Column("stated_on", "The date of that statement.", pl.Date, required=True, sources=("fbo.business_date",)),
        _money("gap", "The sum, to date, of each opening minus the closing before it.", "fbo.amount_minor"),
        _money("unseen", "The same, across statements that are still missing.", "fbo.amount_minor",
               "file_gaps.file_date"),
        Column("absent_since", "The first business day on which the bank's files left it out.", pl.Date,
               sources=("fbo.account",)),
    ),
)  # fmt: skip


def _break(subjects: tuple[str, ...], amounts: tuple[str, ...], codes: tuple[str, ...] = ()) -> tuple[Column, ...]:
    return (
        Column("break_id", "The same from day to day and across reruns.", required=True, sources=subjects),
        Column("code", "What is wrong.", required=True, allowed=tuple(BREAK_CODES), sources=codes),
        Column("subject", "What it is wrong with.", required=True, sources=subjects),
        _money("amount", "The money at stake.", *amounts, required=False),
        _currency(*dict.fromkeys(source.partition(".")[0] for source in amounts), required=False),
    )


_CAUSE = Column("cause", "The likely cause, where the data shows one.")
_MONEY_SUBJECTS = ("open_items.item_id", "open_items.reference", "differences.subject", "roll_forward.balance_id")
_IN_BREAKS = (
    "open_items.amount_minor", "differences.amount_minor", "roll_forward.difference_minor", "bank_positions.gap_minor",
    "write_offs.amount_minor",
)  # fmt: skip
_IN_TRANSIT = ("open_items.amount_minor", "differences.amount_minor", "bank_positions.unseen_minor")
_FUNDS = ("fund_movements.amount_minor", "write_offs.amount_minor")
_FINDING_TABLES = ("open_items", "differences", "roll_forward", "bank_positions")

REFERENCE_FINDINGS = Contract(
    "reference_findings",
    "Something wrong with the program's entities, accounts or cards that still stands at the end of the day.",
    columns=(
        *_break(
            (
                *_of("balance_id", "transactions", "balances", "cards"),
                *_of("card_id", "transactions", "network", "cards"),
                *_of("account_id", "balances", "accounts", "cards"),
                *_of("entity_id", "entities", "accounts", "cards"),
            ),
            ("transactions.amount_minor", "balances.balance_minor"),
            ("entities.kyc_status", *_of("status", "accounts", "cards")),
        ),
        _CAUSE,
    ),
)

PROOF_ITEMS = Contract(
    "proof_items",
    "One line behind a figure of the FBO proof. The lines of a figure add up to it.",
    columns=(
        Column(
            "figure",
            "The figure it is part of.",
            required=True,
            allowed=FIGURES[:-1],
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
        _money(
            "amount",
            "What it counts as.",
            *dict.fromkeys(
                ("bank_positions.closing_minor", "roll_forward.reported_minor", *_FUNDS, *_IN_TRANSIT, *_IN_BREAKS)
            ),
        ),
        _currency(*_FINDING_TABLES, "fund_movements"),
    ),
)

FBO_PROOF = Contract(
    "fbo_proof",
    "The proof of one currency's FBO balance on one day.",
    columns=(
        Column("business_date", "The day.", pl.Date, required=True),
        _currency("proof_items"),
        _money("fbo_balance", "The bank's closing balance.", "bank_positions.closing_minor", required=False),
        _money("customer_balances", "The sum of the reported balances.", "roll_forward.reported_minor", required=False),
        _money("program_funds", "The program's own money.", *_FUNDS),
        _money("in_transit", "Open items inside their window.", *_IN_TRANSIT),
        _money("in_breaks", "Open items past their window, and differences.", *_IN_BREAKS),
        _money("unexplained", "What is left.", "proof_items.amount_minor", required=False),
        Column("status", "`reconciled` only if nothing is in breaks, unexplained, short or missing.", required=True,
               allowed=("reconciled", "breaks", "not_run"),
               sources=("proof_items.amount_minor", "roll_forward.reported_minor", "file_gaps.blocking")),
        _money("positive_balances", "What customers could withdraw.", "roll_forward.reported_minor", required=False),
        _money("written_off", "The part of program funds that is written-off breaks.", "write_offs.amount_minor"),
        Column("waiting_for", "The files that the proof lacks.",
               sources=("file_gaps.subject", "bank_positions.absent_since")),
    ),
)  # fmt: skip

BREAKS = Contract(
    "breaks",
    "A break that stands at the end of the day, or that was resolved that day.",
    columns=(
        *_break(
            (*_MONEY_SUBJECTS, *_of("subject", "reference_findings", "file_gaps"), "set_aside.item_id"),
            (*_IN_BREAKS, *_of("amount_minor", "reference_findings", "set_aside"), "fbo_proof.in_breaks_minor",
             "fbo_proof.unexplained_minor", "fbo_proof.positive_balances_minor"),
            ("open_items.side", "open_items.duplicate_of",
             *_of("code", "differences", "reference_findings", "file_gaps")),
        ),
        Column("status", "Where it is in its life.", required=True,
               allowed=("open", "accepted", "written_off", "resolved"), sources=("write_offs.break_id",)),
        Column("opened_on", "The day it opened, or last reopened.", pl.Date, required=True),
        Column("resolved_on", "The day its cause went, or it was written off.", pl.Date),
        replace(_CAUSE, sources=("open_items.duplicate_of", "set_aside.other_file", "matches.item_id",
                                 "transactions.amount_minor", *_of("cause", "reference_findings", "file_gaps"))),
        Column("remedy", "What to do about it.", required=True),
        Column("assignee", "Who is working on it."),
    ),
)  # fmt: skip

WRITE_OFFS = Contract(
    "write_offs",
    "A break that the program's own funds bear at the end of the day. It lapses if the break's cause goes.",
    columns=(
        Column("break_id", "The break.", required=True, sources=_MONEY_SUBJECTS),
        Column("decision_id", "The decision.", pl.Int64, required=True),
        _money("amount", "What was written off.", *_IN_BREAKS[:-1]),
        _currency(*_FINDING_TABLES),
    ),
)

CONTROL_RESULTS = Contract(
    "controls",
    "How one control came out that day.",
    columns=(
        Column("control", "The control.", required=True, allowed=CONTROLS, sources=("breaks.code",)),
        Column("status", "`not_run` if it lacks a file; `not_used` if no reference data comes.", required=True,
               allowed=("passed", "failed", "not_run", "not_used"), sources=("breaks.status", "fbo_proof.status")),
        Column("open_breaks", "Its open or accepted breaks.", pl.Int64, required=True, sources=("breaks.break_id",)),
        Column("waiting_for", "The files it lacks.", sources=("file_gaps.subject",)),
    ),
)  # fmt: skip
