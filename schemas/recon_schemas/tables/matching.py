"""The tables that matching produces, and the partners that are suggested for what it leaves open."""

from dataclasses import replace

import polars as pl

from recon_schemas.break_codes import BREAK_CODES
from recon_schemas.controls import CONTROLS, NO_CONTROL
from recon_schemas.figures import CARRIED
from recon_schemas.kinds import CARD_EVIDENCE
from recon_schemas.rails import RAILS
from recon_schemas.sides import SIDES
from recon_schemas.tables.contract import Column, Contract, RowRule
from recon_schemas.tables.lineage import column_of, currency_of, money_column

_MATCHING_CONTROLS = tuple(name for name, control in CONTROLS.items() if control.matches_items)
_IS_BREAK = pl.col("status") == "break"
_CARD_ROWS = ("transactions", "network", "opening_items")
_DAILY_ROWS = ("transactions", "network", "network_totals", "fbo", "non_posted", "sales", "ach")
_ITEM_ROWS = (*_DAILY_ROWS, "opening_items")
_ITEM_IDS = (
    "transactions.transaction_id",
    "network.record_id",
    "fbo.entry_id",
    "opening_items.item_id",
    "non_posted.transaction_id",
    "sales.sale_id",
    "ach.entry_id",
    *column_of("network", "network", "network_totals"),
)
_ITEM_DATES = (*column_of("business_date", *_DAILY_ROWS), "opening_items.item_date")
_AMOUNTS = (
    *column_of("amount_minor", *(table for table in _ITEM_ROWS if table != "sales")),
    *("network.settlement_amount_minor", "sales.price_minor", "sales.principal_minor"),
    *column_of("interchange_minor", "network", "network_totals"),
    "network_totals.fees_minor",
)
_CARD_IDS = tuple(source for key in ("arn", "network_txn_id") for source in column_of(key, *_CARD_ROWS))
_REFERENCES = (
    *column_of("settlement_group_id", "transactions", "opening_items"),
    *column_of("reference", "fbo", "opening_items", "non_posted", "sales"),
    "ach.batch_id",
)
_EVIDENCE = (*(source for column in CARD_EVIDENCE for source in column_of(column.name, *_CARD_ROWS)), *_REFERENCES)
ITEM_IDENTITY = (
    Column("side", "Who has the item.", required=True, allowed=tuple(SIDES), sources=("opening_items.side",)),
    Column(
        "item_id",
        "Its transaction, record or entry id; for a batch, the network and date; for a sale, its id.",
        required=True,
        sources=_ITEM_IDS,
    ),
    Column("item_date", "The business date it arrived on.", pl.Date, required=True, sources=_ITEM_DATES),
    money_column("amount", "Signed as in its own file.", *_AMOUNTS),
    currency_of(*_ITEM_ROWS),
)
MATCH_CONTROL = Column(
    "control",
    "The control it falls under.",
    required=True,
    allowed=_MATCHING_CONTROLS,
    sources=column_of("transfer_type", "transactions", "opening_items"),
)
MATCHING_STATE = (
    *(replace(column, sources=column_of(column.name, *_CARD_ROWS)) for column in CARD_EVIDENCE),
    Column("description", "Its free text.", sources=column_of("description", *_CARD_ROWS, "fbo")),
    Column(
        "reference",
        "Its settlement group, its bank reference or, for a batch, its network.",
        sources=(*_REFERENCES, *column_of("network", "network", "network_totals", "opening_items")),
    ),
    Column(
        "position",
        "Its place in file order, across days.",
        pl.Int64,
        required=True,
        sources=column_of("line", "transactions", "network", "fbo", "opening_items"),
    ),
    Column(
        "settlement_date",
        "For a posting: the day its cash is to move.",
        pl.Date,
        sources=column_of("settlement_date", "transactions", "transaction_updates", "opening_items"),
    ),
    Column(
        "balance_id",
        "For a transfer, or a card posting that names no card: its balance.",
        sources=("transactions.balance_id",),
    ),
)
BANK_STATE = (
    Column(
        "rail",
        "How its money moves, if that is known.",
        allowed=tuple(RAILS),
        sources=(*column_of("transfer_type", "transactions", "opening_items", "fbo"), "fbo.description"),
    ),
    Column("account", "For a bank entry: the account that it is on.", sources=("fbo.account",)),
    Column(
        "type_code",
        "For a bank entry: the bank's code for its kind. For an ACH return: its reason.",
        sources=("fbo.type_code", "ach.return_reason"),
    ),
    Column(
        "aged_after",
        "For a credit: an earlier one that was reversed unfunded, and whose age it has taken.",
        sources=("transactions.transaction_id",),
    ),
    Column(
        "aged_from",
        "For such a credit: the day from which its window runs.",
        pl.Date,
        sources=("transactions.business_date",),
    ),
)

MATCHES = Contract(
    name="matches",
    grain="One item of a match made or undone that day.",
    version=2,
    always_published=True,
    columns=(
        Column("match_id", "Shared by the items of one match.", required=True, sources=_ITEM_IDS),
        Column("matched_on", "The day the item joined the match, or left it.", pl.Date, required=True),
        Column(
            "control",
            "The control that matched it; `none` if it needs no partner.",
            required=True,
            allowed=(*_MATCHING_CONTROLS, NO_CONTROL),
            sources=MATCH_CONTROL.sources,
        ),
        Column("rule", "The rule that matched it.", required=True, sources=_EVIDENCE),
        *ITEM_IDENTITY,
        Column("undone", "True if this row takes the item out of an earlier day's match.", pl.Boolean, required=True),
        Column("why", "The evidence for the match, or for undoing it, in words.", sources=_EVIDENCE),
    ),
)

OPEN_ITEMS = Contract(
    name="open_items",
    grain="An item with no partner at the end of the day.",
    version=2,
    always_published=True,
    row_rules=(
        RowRule("An item has a break's id exactly when it is a break.", pl.col("break_id").is_not_null() == _IS_BREAK),
        RowRule("An item that waits for a file is no break.", ~_IS_BREAK | pl.col("waiting_for").is_null()),
    ),
    columns=(
        *ITEM_IDENTITY,
        MATCH_CONTROL,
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
        Column(
            "by_hand",
            "True if a person unmatched it, so that only a person matches it again.",
            pl.Boolean,
            required=True,
        ),
        *MATCHING_STATE,
        *BANK_STATE,
    ),
)

DIFFERENCES = Contract(
    name="differences",
    grain="Two sides that should agree and, at the end of the day, still do not.",
    columns=(
        Column("match_id", "The match, if the two sides are one.", sources=("matches.match_id",)),
        Column(
            "control",
            "The control that found it.",
            required=True,
            allowed=tuple(CONTROLS),
            sources=("matches.control",),
        ),
        Column("code", "The break it raises.", required=True, allowed=tuple(BREAK_CODES)),
        Column(
            "subject",
            "The break's subject.",
            required=True,
            sources=("matches.item_id", "transactions.settlement_group_id"),
        ),
        Column("item_date", "The day it arose.", pl.Date, required=True, sources=("matches.matched_on",)),
        money_column("amount", "The other side minus the ledger.", *_AMOUNTS),
        currency_of(*_ITEM_ROWS),
        money_column("ledger", "The ledger's side.", *column_of("amount_minor", *_CARD_ROWS)),
        Column(
            "link",
            "The ARN, network id or settlement group by which a later item joins the match.",
            sources=(*_CARD_IDS, *_REFERENCES),
        ),
        Column("card_id", "For a wrong card: the card that the network names.", sources=("network.card_id",)),
        Column("waiting_for", "The missing or rejected file that could explain it. Until then it is in transit."),
    ),
)

FUND_MOVEMENTS = Contract(
    name="fund_movements",
    grain="A change that day to the program's own funds, or to another figure that is carried from day to day.",
    version=2,
    columns=(
        Column(
            "source",
            "Where it came from.",
            required=True,
            allowed=(
                "opening",
                "interchange",
                "network_fees",
                "bank_entry",
                "program_posting",
                "tolerated",
                "chargeback",
                "decision",
                "program_account",
                "billed",
                "settled",
                "sale",
            ),
        ),
        Column(
            "item_id", "The posting, entry, batch or match.", required=True, sources=(*_ITEM_IDS, "matches.match_id")
        ),
        money_column("amount", "Positive when the figure grows.", *_AMOUNTS),
        currency_of(*_ITEM_ROWS),
        Column("figure", "The figure that it changes; null for program funds.", allowed=tuple(f.name for f in CARRIED)),
    ),
)

SUGGESTIONS = Contract(
    name="suggestions",
    grain="A likely partner of an open item, for a person to judge. It moves no figure.",
    columns=(
        Column(
            "item_id",
            "The open item; for several postings of a settlement group, the group.",
            required=True,
            sources=column_of("item_id", "open_items"),
        ),
        Column("side", "Who has the item.", required=True, allowed=tuple(SIDES), sources=("open_items.side",)),
        Column(
            "rank",
            "The candidate's place among the item's, from 1.",
            pl.Int64,
            required=True,
            sources=("open_items.amount_minor", "open_items.item_date", "open_items.description"),
        ),
        Column(
            "candidate_id", "The open item or group on the other side.", required=True, sources=("open_items.item_id",)
        ),
        money_column("difference", "The candidate's amount minus the item's.", "open_items.amount_minor"),
        Column(
            "evidence", "What agrees and what differs, in words.", required=True, sources=("open_items.description",)
        ),
        currency_of("open_items"),
        Column("item_date", "The item's business date.", pl.Date, required=True, sources=("open_items.item_date",)),
        Column(
            "candidate_side",
            "Who has the candidate.",
            required=True,
            allowed=tuple(SIDES),
            sources=("open_items.side",),
        ),
        Column(
            "candidate_date",
            "The candidate's business date.",
            pl.Date,
            required=True,
            sources=("open_items.item_date",),
        ),
    ),
)
