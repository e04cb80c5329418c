"""The rows of each kind of file, once read. The lake table of a kind has the same name and columns."""

import polars as pl

from recon_schemas.tables.contract import Column, Contract, amount, currency

TRANSFER_TYPES = ("card", "ach", "wire", "check", "internal", "program")
TOKEN_PREFIX = "tok_"
SIDES = ("ledger", "network", "batch", "bank")

ORIGIN = (
    Column("business_date", "The day the row belongs to.", pl.Date, required=True),
    Column("file", "The file it came from, as a path under the landing folder.", required=True),
    Column("line", "Its line in that file; in a binary file, its record number.", pl.Int64, required=True),
    Column("layout_version", "The layout that read it, such as `standard/1`.", required=True),
)

CARD_EVIDENCE = (
    Column("transaction_date", "When the cardholder bought.", pl.Date),
    Column("card_id", "The program's id for the card."),
    Column("arn", "Acquirer reference number; null if blank or all zeros."),
    Column("network_txn_id", "The network's transaction id; null if blank or all zeros."),
    Column("auth_code", "Authorisation code; null if blank or all zeros."),
)

_DESCRIPTION = Column("description", "Free text, with card numbers masked.")
_SENDERS_TYPE = Column("type", "The sender's own word for the row.")
_CARD_TOKEN = Column("card_token", "Keyed HMAC of the card number, which files send as `card_number`.")
_NETWORK = Column("network", "The card network, in lower case.", required=True)
_GROUP = Column("settlement_group_id", "The batch it settles in, which the bank quotes as a reference.")
_SETTLEMENT_DATE = Column("settlement_date", "The day the network settles it.", pl.Date)

TRANSACTIONS = Contract(
    "transactions",
    "A posting in the program's ledger.",
    key="transaction_id",
    columns=(
        Column("transaction_id", "The program's id for the posting.", required=True),
        Column("balance_id", "The balance it changes.", required=True),
        amount("amount_minor", "Positive towards the customer."),
        currency(),
        Column("transfer_type", "Where the money goes.", required=True, allowed=TRANSFER_TYPES),
        _SENDERS_TYPE,
        *CARD_EVIDENCE,
        _GROUP,
        _SETTLEMENT_DATE,
        _DESCRIPTION,
        *ORIGIN,
    ),
)

BALANCES = Contract(
    "balances",
    "One posted balance at the end of the day.",
    key="balance_id",
    columns=(
        Column("balance_id", "The program's id for the balance.", required=True),
        currency(),
        amount("balance_minor", "What the customer holds."),
        Column("account_id", "The account it belongs to."),
        *ORIGIN,
    ),
)

NETWORK = Contract(
    "network",
    "A record that a card network cleared that day. A network's own fee has no amount, only interchange.",
    key="record_id",
    columns=(
        Column("record_id", "The id of the cleared record.", required=True),
        _NETWORK,
        amount("amount_minor", "Positive towards the customer."),
        currency(),
        _SENDERS_TYPE,
        *CARD_EVIDENCE,
        amount("interchange_minor", "Positive when the issuer earns it.", required=False),
        _DESCRIPTION,
        _CARD_TOKEN,
        *ORIGIN,
    ),
)

FBO = Contract(
    "fbo",
    "A line of the bank's statement.",
    columns=(
        Column("type", "Which kind of line it is.", required=True, allowed=("opening", "entry", "closing")),
        amount("amount_minor", "Positive into the FBO account."),
        currency(),
        Column("entry_id", "The bank's id for the entry."),
        Column("reference", "The reference that the entry quotes."),
        _DESCRIPTION,
        Column("account", "The bank account's number, where the file gives one."),
        Column("statement", "Which statement of its file the line is in, from 1.", pl.Int64, required=True),
        *ORIGIN,
    ),
)

NETWORK_TOTALS = Contract(
    "network_totals",
    "A network's own summary of a day, or of one cycle of it. It settles amount + interchange + fees.",
    columns=(
        _NETWORK,
        amount("amount_minor", "The cleared records' amounts, positive towards the customers."),
        currency(),
        amount("interchange_minor", "Positive when the issuer earns it.", required=False),
        amount("fees_minor", "The network's own charges, negative when the issuer pays.", required=False),
        *ORIGIN,
    ),
)

OPENING_ITEMS = Contract(
    "opening_items",
    "An item that was in transit on the day before the program's start date.",
    key="item_id",
    columns=(
        Column("item_id", "The id its sender gave it.", required=True),
        Column("side", "Who has it.", required=True, allowed=SIDES),
        Column("item_date", "The business date it arose on.", pl.Date, required=True),
        amount("amount_minor", "Signed as in its own file."),
        currency(),
        Column("transfer_type", "For a posting; `card` if blank.", allowed=TRANSFER_TYPES[:4]),
        Column("network", "For a record or a batch: the card network, in lower case."),
        *CARD_EVIDENCE,
        _GROUP,
        _SETTLEMENT_DATE,
        Column("reference", "For a bank entry: the reference it quotes."),
        _DESCRIPTION,
        *ORIGIN,
    ),
)

_STATUS = Column("status", "`open` if blank, unless there is a `closed_on`.", allowed=("open", "closed"))
_CLOSED_ON = Column("closed_on", "The day it closed; if blank, the day it was first reported closed.", pl.Date)

ENTITIES = Contract(
    "entities",
    "An end customer. Names and other personal details are never read.",
    key="entity_id",
    columns=(
        Column("entity_id", "The program's id for the customer.", required=True),
        Column("kyc_status", "The identity check's outcome.", required=True, allowed=("passed", "pending", "failed")),
        *ORIGIN,
    ),
)

ACCOUNTS = Contract(
    "accounts",
    "An account and one of its holders; a joint account has a row for each.",
    columns=(
        Column("account_id", "The program's id for the account.", required=True),
        Column("entity_id", "A holder.", required=True),
        _STATUS,
        _CLOSED_ON,
        *ORIGIN,
    ),
)

CARDS = Contract(
    "cards",
    "A card.",
    key="card_id",
    columns=(
        Column("card_id", "The program's id for the card.", required=True),
        _CARD_TOKEN,
        Column("account_id", "The account it draws on."),
        Column("balance_id", "The balance it draws on, if only one."),
        Column("entity_id", "The cardholder."),
        _STATUS,
        _CLOSED_ON,
        *ORIGIN,
    ),
)

INPUTS = {
    contract.name: contract
    for contract in (TRANSACTIONS, BALANCES, NETWORK, FBO, NETWORK_TOTALS, OPENING_ITEMS, ENTITIES, ACCOUNTS, CARDS)
}
