"""Every kind of file. Its declaration gives its landing folder, settings, lake table, asset, export and reference."""

from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from recon_schemas import controls, features, sides
from recon_schemas.controls import CARD, FBO_PROOF, REFERENCE, ROLL_FORWARD, SETTLEMENT, TRANSFER, Control
from recon_schemas.declared import declared_in
from recon_schemas.tables.contract import Column, Contract, amount, currency

Frequency = Literal["daily", "business_days", "never"]

BANK_TRANSFER_TYPES = ("ach", "wire", "check", "bank_transfer")
"""The postings that a bank entry settles. The last is for a ledger that does not say on which rail."""
TRANSFER_TYPES = ("card", *BANK_TRANSFER_TYPES, "internal", "program")
MEMO = "memo"
"""The `transfer_type` of a posting that changes no balance and moves no cash, such as accrued interest."""
TOKEN_PREFIX = "tok_"
"""How the token of a card or account number starts."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Kind(Contract):
    """A kind of file, and the contract of its rows once they are read. Its lake table has the same name."""

    about: str
    """Whose file it is, and what it holds."""
    id_column: str | None = None
    """The column by which its sender knows a row, and by which `tieout trace` finds it."""
    expected: Frequency | None = None
    """The default of its `expected` setting. With None it has no such setting, and is never missing."""
    lists: Literal["events", "balances", "register", "statements", "rows"] = "rows"
    """`events` happen once, so an id that comes again on a later day does not count. `balances` and a `register`
    come again and again, and a register stays in force until its next file. `statements` chain."""
    opening: Literal["none", "day_before", "last_business_day", "any_earlier_day", "any_day"] = "none"
    """Which of its files give the state before the program's start date."""
    side: sides.Side | None = None
    """The side on which its rows are items."""
    second_side: sides.Side | None = None
    """Another side on which they are."""
    stops: tuple[Control, ...] = ()
    """The controls that cannot run from the day on which its file is missing, since what it held stays unknown."""
    stops_that_day: tuple[Control, ...] = ()
    """The controls that cannot run on that day alone."""
    readers: str | None = None
    """The package in `recon_assets.formats` that reads its industry formats. Every kind can also come as a table."""
    has_dated_rows: bool = False
    """Whether a row may give another business date than the file's name does."""

    @property
    def key(self) -> str | None:
        """The id that no two of a day's rows share, but for the rest of `unique`."""
        return self.unique[0] if self.unique else None

    def _has_repeated_key(self, frame: pl.DataFrame) -> bool:
        """A file may repeat a row. Repeats are looked for across all its parts, and set aside, before rows count."""
        return False


LINES_PER_MEMBER = 10**9
"""Line 12 of the third file in a zip is recorded as 2,000,000,012, so that no two rows have the same line."""
ORIGIN = (
    Column("business_date", "The day the row belongs to.", pl.Date, required=True),
    Column("file", "The file it came from, as a path under the landing folder.", required=True),
    Column(
        "line",
        "Its line in that file; in a binary file, its record number. Each earlier file in a zip adds 10^9.",
        pl.Int64,
        required=True,
    ),
    Column("layout_version", "The layout that read it, such as `standard/1`.", required=True),
)

REMAINDER = Column(
    "remainder",
    "What the amount has beyond its minor units, in millionths of the major unit. Null unless a layout keeps it.",
    pl.Int64,
)
_AS_CHANGE = Column(
    "listed_as_change", "True if its file lists only the balances that changed, and the others stand.", pl.Boolean
)
PAGES = ("first_page", "middle_page", "last_page")
HALVES = ("entries", "balances")
"""The parts of a statement that comes as two files."""
_STATEMENT_PARTS = (
    Column("part", "Which part of a statement the line is in; null for a whole one.", allowed=(*PAGES, *HALVES)),
    Column("page", "The page's number, where a statement is split and the bank gives it.", pl.Int64),
    Column("issued_at", "When the bank made a BAI2 file, as YYYYMMDDhhmm.", pl.Int64),
)
ADDED_BY_READERS = (*ORIGIN, REMAINDER, _AS_CHANGE, *_STATEMENT_PARTS)
"""The columns that no file has."""

CARD_EVIDENCE = (
    Column("transaction_date", "When the cardholder bought.", pl.Date),
    Column("card_id", "The program's id for the card.", holds="reference"),
    Column("arn", "Acquirer reference number; null if blank or all zeros.", holds="reference"),
    Column("network_txn_id", "The network's transaction id; null if blank or all zeros.", holds="reference"),
    Column("auth_code", "Authorisation code; null if blank or all zeros.", holds="reference"),
)

_DESCRIPTION = Column("description", "Free text, with card numbers hidden.")
_SENDERS_TYPE = Column("type", "The sender's own word for the row.")
_CARD_TOKEN = Column("card_token", "Keyed HMAC of the card number, which files send as `card_number`.")
_NETWORK = Column("network", "The card network, in lower case.", required=True)
_GROUP = Column(
    "settlement_group_id", "The batch it settles in, which the bank quotes as a reference.", holds="reference"
)
_SETTLEMENT_DATE = Column("settlement_date", "The day the network settles it.", pl.Date)


def _as_settled(name: str, description: str) -> Column:
    return amount(name, description, required=False, currency_in="settlement_currency")


_OF_TRANSFERS = (TRANSFER, controls.NON_POSTED, controls.RECEIVABLES, controls.ACH)
"""The controls that need both the ledger's postings and the bank's entries."""

TRANSACTIONS = Kind(
    name="transactions",
    grain="A posting in the program's ledger.",
    about="The ledger's postings.",
    version=3,
    id_column="transaction_id",
    unique=("transaction_id",),
    expected="daily",
    lists="events",
    side=sides.LEDGER,
    stops=(CARD, *_OF_TRANSFERS, FBO_PROOF),
    stops_that_day=(ROLL_FORWARD, REFERENCE),
    always_published=True,
    columns=(
        Column("transaction_id", "The program's id for the posting.", required=True, holds="id"),
        Column("balance_id", "The balance it changes.", required=True, holds="id"),
        amount("amount_minor", "Positive towards the customer."),
        currency(),
        Column("transfer_type", "Where the money goes.", required=True, allowed=(*TRANSFER_TYPES, MEMO)),
        _SENDERS_TYPE,
        *CARD_EVIDENCE,
        _GROUP,
        _SETTLEMENT_DATE,
        _DESCRIPTION,
        Column("trace_number", "For an ACH posting: the trace number of its entry.", holds="reference"),
        REMAINDER,
        *ORIGIN,
    ),
)

TRANSACTION_UPDATES = Kind(
    name="transaction_updates",
    grain="A new settlement date for an earlier posting. A later day's update replaces it.",
    about="Changes to the `settlement_date` of postings that were already sent.",
    id_column="transaction_id",
    unique=("transaction_id",),
    columns=(
        Column("transaction_id", "The posting that it amends.", required=True, holds="id"),
        Column("settlement_date", "The day on which its cash is now to move.", pl.Date, required=True),
        *ORIGIN,
    ),
)

BALANCES = Kind(
    name="balances",
    grain="One posted balance at the end of the day. One that is carried forward keeps the origin of its last change.",
    about="The ledger's balances.",
    version=3,
    id_column="balance_id",
    unique=("balance_id", "currency"),
    expected="daily",
    lists="balances",
    opening="day_before",
    stops_that_day=(ROLL_FORWARD, REFERENCE, FBO_PROOF),
    always_published=True,
    columns=(
        Column("balance_id", "The program's id for the balance.", required=True, holds="id"),
        currency(),
        amount("balance_minor", "What the customer holds. A file without it gives `available` and `held`."),
        Column("account_id", "The account it belongs to.", holds="id"),
        amount("available_minor", "What the customer can spend: the balance less what is held.", required=False),
        amount("held_minor", "What holds keep back, as a positive amount.", required=False),
        REMAINDER,
        _AS_CHANGE,
        *ORIGIN,
    ),
)

NETWORK = Kind(
    name="network",
    grain="A record that a card network cleared that day. A network's own fee has no amount, only interchange.",
    about="The networks' records. Where it is never expected, card postings are tied to `network_totals` instead.",
    version=2,
    id_column="record_id",
    unique=("record_id",),
    expected="daily",
    lists="events",
    side=sides.NETWORK,
    stops=(CARD, SETTLEMENT, FBO_PROOF, controls.INTERCHANGE),
    readers="networks",
    always_published=True,
    columns=(
        Column("record_id", "The id of the cleared record.", required=True, holds="id"),
        _NETWORK,
        amount("amount_minor", "As the customer is billed. Positive towards the customer."),
        currency(),
        _SENDERS_TYPE,
        *CARD_EVIDENCE,
        _as_settled("interchange_minor", "Positive when the issuer earns it. It is in the currency that settles."),
        _DESCRIPTION,
        _CARD_TOKEN,
        _as_settled("settlement_amount_minor", "What the network settles, if that is not what is billed."),
        replace(currency(required=False), name="settlement_currency", description="The currency that it settles in."),
        *ORIGIN,
    ),
)

LINE_TYPES = ("opening", "entry", "closing")
FBO = Kind(
    name="fbo",
    grain="A line of the bank's statement.",
    about="The bank's statement.",
    version=2,
    id_column="entry_id",
    expected="business_days",
    lists="statements",
    opening="last_business_day",
    side=sides.BANK,
    stops=(SETTLEMENT, *_OF_TRANSFERS, controls.BANK_ACCOUNTS, controls.INTERCHANGE, FBO_PROOF),
    readers="statements",
    has_dated_rows=True,
    always_published=True,
    columns=(
        Column(
            "type",
            "Which kind of line it is. A `deletion` takes back the bank's earlier statement, and is in no day's table.",
            required=True,
            allowed=(*LINE_TYPES, "deletion"),
        ),
        amount("amount_minor", "Positive into the FBO account."),
        currency(),
        Column("entry_id", "The bank's id for the entry.", holds="reference"),
        Column("reference", "The reference that the entry quotes.", holds="reference"),
        _DESCRIPTION,
        Column(
            "transfer_type",
            "How the entry was paid, in lower case: `ach`, `wire`, `check`, `card` or the bank's own word. "
            "A card network's settlement often comes as a `wire` or by `ach`.",
        ),
        Column("type_code", "The bank's own code for the kind of entry, such as BAI2's `475`."),
        Column("account", "The bank account's number, where the file gives one.", holds="reference"),
        Column("statement", "Which statement of its file the line is in, from 1.", pl.Int64, required=True),
        *_STATEMENT_PARTS,
        *ORIGIN,
    ),
)

NETWORK_TOTALS = Kind(
    name="network_totals",
    grain="A network's own summary of a day, or of one cycle of it. It settles amount + interchange + fees.",
    about="The networks' summaries.",
    expected="never",
    stops=(SETTLEMENT, FBO_PROOF, controls.INTERCHANGE),
    readers="networks",
    has_dated_rows=True,
    columns=(
        _NETWORK,
        amount("amount_minor", "The cleared records' amounts, positive towards the customers."),
        currency(),
        amount("interchange_minor", "Positive when the issuer earns it.", required=False),
        amount("fees_minor", "The network's own charges, negative when the issuer pays.", required=False),
        *ORIGIN,
    ),
)

NON_POSTED = Kind(
    name="non_posted",
    grain="Cash that is in the FBO account and on no customer's balance at the end of the day.",
    about="The ledger's whole list of non-posted cash. It stands until the next file, which may be empty.",
    id_column="transaction_id",
    unique=("transaction_id",),
    expected="never",
    opening="day_before",
    side=sides.LISTED,
    second_side=sides.RELEASED,
    stops_that_day=(controls.NON_POSTED,),
    feature=features.NON_POSTED_CASH,
    columns=(
        Column("transaction_id", "The program's id for it, which its posting keeps.", required=True, holds="id"),
        amount("amount_minor", "Positive if it came into the FBO account."),
        currency(),
        Column("transfer_type", "How it came.", allowed=BANK_TRANSFER_TYPES),
        Column("reference", "The reference that its bank entry quotes, or its ACH trace number.", holds="reference"),
        _DESCRIPTION,
        *ORIGIN,
    ),
)

SALES = Kind(
    name="sales",
    grain="One balance's part of a sale of receivables by the bank.",
    about="The bank's sales of receivables.",
    id_column="sale_id",
    unique=("sale_id", "balance_id"),
    expected="never",
    lists="events",
    opening="day_before",
    side=sides.SALE,
    stops=(controls.RECEIVABLES, FBO_PROOF),
    feature=features.CREDIT,
    columns=(
        Column("sale_id", "The sale, which may cover several balances.", required=True, holds="id"),
        Column("balance_id", "The balance whose debt is sold.", required=True, holds="id"),
        amount("principal_minor", "What the bank lent and now sells. Negative if it buys that back."),
        amount("price_minor", "What the buyer pays into the account."),
        currency(),
        Column("reference", "What the bank's entry quotes, if not the sale's id.", holds="reference"),
        *ORIGIN,
    ),
)

ACH_RETURN_TYPES = ("return", "dishonoured_return", "contested_return")
ACH_TYPES_WITH_MONEY = ("payment", *ACH_RETURN_TYPES)

ACH = Kind(
    name="ach",
    grain="An entry of a NACHA file.",
    about="The NACHA files that the program sent or received.",
    id_column="entry_id",
    unique=("entry_id",),
    expected="never",
    lists="events",
    side=sides.ACH,
    second_side=sides.ACH_SETTLEMENT,
    stops=(controls.ACH, TRANSFER, FBO_PROOF),
    readers="ach",
    feature=features.ACH_FILES,
    columns=(
        Column("entry_id", "Made from its file, batch and trace number.", required=True, holds="id"),
        Column(
            "type",
            "What it is; `payment` if blank. Only payments and returns need a posting and a bank entry.",
            allowed=(*ACH_TYPES_WITH_MONEY, "offset", "prenote", "notice_of_change", "remittance"),
        ),
        amount("amount_minor", "Positive into the FBO account."),
        currency(),
        Column("trace_number", "Its trace number, which need be unique only in its batch.", holds="reference"),
        Column("return_reason", "For a return: its reason code, such as `R01`."),
        Column("change_code", "For a notice of change: its code, such as `C01`."),
        Column("original_trace_number", "For a return or notice: the entry that it is about.", holds="reference"),
        Column("transaction_code", "NACHA's code, such as `22`."),
        Column("sec_code", "Its batch's standard entry class, such as `PPD`."),
        Column(
            "individual_id", "The program's own id for it, in an entry that it sent or its return.", holds="reference"
        ),
        Column("account_token", "Keyed HMAC of the receiver's routing and account number."),
        Column("settlement_date", "The day on which it settles, else its batch's effective date.", pl.Date),
        Column("ach_file_id", "The same for all entries of one NACHA file.", holds="reference"),
        Column("batch_id", "The same for all entries of one batch.", holds="reference"),
        Column("description", "Its batch's company and description."),
        *ORIGIN,
    ),
)

OPENING_ITEMS = Kind(
    name="opening_items",
    grain="An item that was in transit on the day before the program's start date.",
    about="What was in transit when a live program started.",
    id_column="item_id",
    unique=("item_id", "side", "currency"),
    opening="any_day",
    stops=(CARD, FBO_PROOF),
    columns=(
        Column("item_id", "The id its sender gave it.", required=True, holds="id"),
        Column("side", "Who has it.", required=True, allowed=tuple(sides.SIDES)),
        Column("item_date", "The business date it arose on.", pl.Date, required=True),
        amount("amount_minor", "Signed as in its own file."),
        currency(),
        Column("transfer_type", "For a posting; `card` if blank.", allowed=("card", *BANK_TRANSFER_TYPES)),
        Column("network", "For a record or a batch: the card network, in lower case."),
        *CARD_EVIDENCE,
        _GROUP,
        _SETTLEMENT_DATE,
        Column("reference", "For a bank entry: the reference it quotes.", holds="reference"),
        _DESCRIPTION,
        *ORIGIN,
    ),
)

_STATUS = Column("status", "`open` if blank, unless there is a `closed_on`.", allowed=("open", "closed"))
_CLOSED_ON = Column("closed_on", "The day it closed; if blank, the day it was first reported closed.", pl.Date)

ENTITIES = Kind(
    name="entities",
    grain="An end customer. Names and other personal details are never read.",
    about="The program's customers.",
    id_column="entity_id",
    unique=("entity_id",),
    lists="register",
    opening="any_earlier_day",
    stops_that_day=(REFERENCE,),
    columns=(
        Column("entity_id", "The program's id for the customer.", required=True, holds="id"),
        Column("kyc_status", "The identity check's outcome.", required=True, allowed=("passed", "pending", "failed")),
        *ORIGIN,
    ),
)

ACCOUNTS = Kind(
    name="accounts",
    grain="An account and one of its holders; a joint account has a row for each.",
    about="The customers' accounts.",
    id_column="account_id",
    lists="register",
    opening="any_earlier_day",
    stops_that_day=(REFERENCE,),
    columns=(
        Column("account_id", "The program's id for the account.", required=True, holds="id"),
        Column("entity_id", "A holder.", required=True, holds="id"),
        _STATUS,
        _CLOSED_ON,
        *ORIGIN,
    ),
)

CARDS = Kind(
    name="cards",
    grain="A card.",
    about="The customers' cards.",
    id_column="card_id",
    unique=("card_id",),
    lists="register",
    opening="any_earlier_day",
    stops_that_day=(REFERENCE,),
    columns=(
        Column("card_id", "The program's id for the card.", required=True, holds="reference"),
        _CARD_TOKEN,
        Column("account_id", "The account it draws on.", holds="id"),
        Column("balance_id", "The balance it draws on, if only one.", holds="id"),
        Column("entity_id", "The cardholder.", holds="id"),
        _STATUS,
        _CLOSED_ON,
        *ORIGIN,
    ),
)

KINDS = declared_in(globals(), Kind)
REGISTER_KINDS = tuple(name for name, kind in KINDS.items() if kind.lists == "register")
KIND_OF_SIDE = {side.name: kind for kind in KINDS.values() for side in (kind.side, kind.second_side) if side}
"""For each side whose items come from rows of a file, and have the id of their row."""
