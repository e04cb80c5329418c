"""Every break code: the control that raises it, what it means and what to do about it."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from recon_schemas import controls
from recon_schemas.controls import CARD, FBO_PROOF, REFERENCE, ROLL_FORWARD, SETTLEMENT, TRANSFER, Control
from recon_schemas.declared import Declared, declared_in


@dataclass(frozen=True, eq=False, kw_only=True)
class BreakCode(Declared):
    column: ClassVar[str] = "code"

    control: Control | None
    """The control that it fails, unless the finding names another. None for a break about a file or a decision."""
    subject: str
    """What its subject is. `tieout trace` looks for the subject in each column of ids that this names."""
    meaning: str
    remedy: str
    holds_money: bool = False
    """Whether its amount is a line of `in_breaks`. Only such a break can be written off."""
    stands: Literal["while_found", "until_proved", "for_good"] = "while_found"
    """`until_proved` also stands through days on which the proof cannot run. `for_good` is found on one day, and
    goes only if that day is restated."""
    alarm: str | None = None
    """The operator's alarm while it stands, with `{}` for its subject."""
    tells_partner: bool = True
    """False for a failure of Tieout's own, which no webhook announces."""


POSTED_NOT_SETTLED = BreakCode(
    name="POSTED_NOT_SETTLED",
    control=CARD,
    subject="transaction_id",
    meaning="A card posting has no network record.",
    remedy="Find the clearing with the processor, or reverse the posting.",
    holds_money=True,
)
DUPLICATE_POSTING = BreakCode(
    name="DUPLICATE_POSTING",
    control=CARD,
    subject="transaction_id",
    meaning="A card posting has no network record and repeats another posting.",
    remedy="Reverse the second posting.",
    holds_money=True,
)
SETTLED_NOT_POSTED = BreakCode(
    name="SETTLED_NOT_POSTED",
    control=CARD,
    subject="record_id",
    meaning="A network record has no posting.",
    remedy="Post it to the cardholder's balance, or dispute it.",
    holds_money=True,
)
AMOUNT_MISMATCH = BreakCode(
    name="AMOUNT_MISMATCH",
    control=CARD,
    subject="transaction_id, settlement_group_id or network/date",
    meaning="The ledger and the other side have the same item at different amounts.",
    remedy="Post the difference under the same ARN or settlement group. For a batch, ask the bank to book it.",
    holds_money=True,
)
WRONG_CARD = BreakCode(
    name="WRONG_CARD",
    control=CARD,
    subject="transaction_id",
    meaning="The ledger and the network have the same item on different cards.",
    remedy="Reverse the posting and post it to the card that the network names, both under the same ARN.",
    holds_money=True,
)
SETTLEMENT_NOT_FUNDED = BreakCode(
    name="SETTLEMENT_NOT_FUNDED",
    control=SETTLEMENT,
    subject="network/date",
    meaning="The bank has not funded a network's batch.",
    remedy="Ask the bank for the settlement entry.",
    holds_money=True,
)
NETWORK_TOTALS_MISMATCH = BreakCode(
    name="NETWORK_TOTALS_MISMATCH",
    control=SETTLEMENT,
    subject="network/date",
    meaning="A network's totals differ from the sum of its records.",
    remedy="Look for a missing clearing cycle, then check the signs and scales in the network's settings.",
    holds_money=True,
)
TRANSFER_NOT_SETTLED = BreakCode(
    name="TRANSFER_NOT_SETTLED",
    control=TRANSFER,
    subject="settlement_group_id, else transaction_id",
    meaning="A transfer has no bank entry.",
    remedy="Trace the payment with the bank, or reverse the posting.",
    holds_money=True,
)
BANK_ENTRY_UNMATCHED = BreakCode(
    name="BANK_ENTRY_UNMATCHED",
    control=TRANSFER,
    subject="entry_id",
    meaning="Nothing explains a bank entry.",
    remedy="Post it to a customer, with the entry's id as the settlement group, or "
    "classify it as the program's own funds.",
    holds_money=True,
)
BALANCE_MISMATCH = BreakCode(
    name="BALANCE_MISMATCH",
    control=ROLL_FORWARD,
    subject="balance_id",
    meaning="A reported balance is off its running figure.",
    remedy="Send the posting that moved the balance, or correct the balance.",
    holds_money=True,
)
BALANCE_MISSING = BreakCode(
    name="BALANCE_MISSING",
    control=ROLL_FORWARD,
    subject="balance_id",
    meaning="A balance that holds money is not reported.",
    remedy="Report the balance, or send the posting that emptied it.",
    holds_money=True,
)
INTERNAL_IMBALANCE = BreakCode(
    name="INTERNAL_IMBALANCE",
    control=ROLL_FORWARD,
    subject="currency",
    meaning="Internal postings do not net to zero.",
    remedy="Post the missing leg of the transfer.",
    holds_money=True,
)
AVAILABLE_MISMATCH = BreakCode(
    name="AVAILABLE_MISMATCH",
    control=ROLL_FORWARD,
    subject="balance_id",
    meaning="A balance is not its available amount plus what is held.",
    remedy="Release the hold that was captured or has lapsed, or correct the balances file.",
)
SETTLEMENT_ACCOUNT_NOT_DRAINED = BreakCode(
    name="SETTLEMENT_ACCOUNT_NOT_DRAINED",
    control=controls.BANK_ACCOUNTS,
    subject="the account's currency and last digits",
    meaning="Money has stayed in a settlement account, or it has stayed overdrawn, for longer than the window.",
    remedy="Ask the bank for the draw or the move that is missing. For a standing balance, set `settlement_float`.",
)
RESERVE_BELOW_FLOOR = BreakCode(
    name="RESERVE_BELOW_FLOOR",
    control=controls.BANK_ACCOUNTS,
    subject="currency",
    meaning="The reserve accounts hold less than `reserve_floor`.",
    remedy="Top up the reserve.",
    alarm="the {} reserve is below its floor.",
)
INTERCHANGE_NOT_PAID = BreakCode(
    name="INTERCHANGE_NOT_PAID",
    control=controls.INTERCHANGE,
    subject="network",
    meaning="Interchange was earned, and has not been paid within its window.",
    remedy="Claim it from the network. If the bank has booked it, make `interchange_references` pick that entry out.",
    holds_money=True,
)
NON_POSTED_TOO_LONG = BreakCode(
    name="NON_POSTED_TOO_LONG",
    control=controls.NON_POSTED,
    subject="transaction_id",
    meaning="Cash has been on no customer's balance for longer than its window.",
    remedy="Post it to its owner under the same id, or return it to its sender.",
    holds_money=True,
)
RECEIVABLE_NOT_SOLD = BreakCode(
    name="RECEIVABLE_NOT_SOLD",
    control=controls.RECEIVABLES,
    subject="balance_id",
    meaning="The bank still holds a receivable after `seasoning_days`.",
    remedy="Have the bank offer it for sale, or send the sales file that has it.",
)
RECEIVABLE_OVERSOLD = BreakCode(
    name="RECEIVABLE_OVERSOLD",
    control=controls.RECEIVABLES,
    subject="balance_id",
    meaning="More of a balance's debt was sold than the bank held.",
    remedy="Buy the excess back in a sale with a negative principal, or correct the sales file.",
    holds_money=True,
)
PROGRAM_FUNDS_OVERDRAWN = BreakCode(
    name="PROGRAM_FUNDS_OVERDRAWN",
    control=FBO_PROOF,
    subject="currency",
    meaning="A credit program has taken more out of the bank's account than was its own.",
    remedy="Pay the money back into the account.",
    stands="until_proved",
    alarm="the program has taken {} that was not its own out of the bank's account.",
)
ACH_NOT_POSTED = BreakCode(
    name="ACH_NOT_POSTED",
    control=controls.ACH,
    subject="entry_id",
    meaning="An entry of an ACH file, or a return, has no posting.",
    remedy="Post it to the customer's balance with its trace number, or return it.",
    holds_money=True,
)
ACH_NOT_SETTLED = BreakCode(
    name="ACH_NOT_SETTLED",
    control=controls.ACH,
    subject="batch_id",
    meaning="The bank has not booked entries of an ACH batch.",
    remedy="Ask the bank whether the file was accepted, and for its settlement entry.",
    holds_money=True,
)
STATEMENT_GAP = BreakCode(
    name="STATEMENT_GAP",
    control=FBO_PROOF,
    subject="currency",
    meaning="A statement opens off the last closing balance.",
    remedy="Ask the bank for the entries between the two statements.",
    holds_money=True,
)
FBO_MISMATCH = BreakCode(
    name="FBO_MISMATCH",
    control=FBO_PROOF,
    subject="currency",
    meaning="Money is in breaks or unexplained.",
    remedy="Work the other breaks. If money is unexplained from the first day, check the opening figures.",
    stands="until_proved",
)
FBO_SHORTFALL = BreakCode(
    name="FBO_SHORTFALL",
    control=FBO_PROOF,
    subject="currency",
    meaning="The cover is negative: the FBO account does not hold all that customers could withdraw.",
    remedy="Fund the FBO account today, then find the cause.",
    stands="until_proved",
    alarm="the FBO account is short in {}.",
)
PROGRAM_DEBITS_HIGH = BreakCode(
    name="PROGRAM_DEBITS_HIGH",
    control=FBO_PROOF,
    subject="currency",
    meaning="In the last 30 days, `program` postings have taken an unusual share of the customers' balances.",
    remedy="Check these debits against the program's fee schedule, and credit back what it does not allow. If they are "
    "in order, raise `program_debits_percent`.",
    stands="until_proved",
    alarm="the program has taken an unusual share of its customers' {} balances.",
)
UNKNOWN_BALANCE = BreakCode(
    name="UNKNOWN_BALANCE",
    control=REFERENCE,
    subject="balance_id",
    meaning="A posting or a card names a balance that is not reported.",
    remedy="Add the balance to the balances file, or correct what names it.",
)
UNKNOWN_ACCOUNT = BreakCode(
    name="UNKNOWN_ACCOUNT",
    control=REFERENCE,
    subject="account_id",
    meaning="A balance or a card names an account that is not in the accounts file.",
    remedy="Add the account to the accounts file, or correct what names it.",
)
UNKNOWN_CARD = BreakCode(
    name="UNKNOWN_CARD",
    control=REFERENCE,
    subject="card_id",
    meaning="A posting or a network record names a card that is not in the cards file.",
    remedy="Add the card to the cards file, as closed if it is, or correct what names it.",
)
UNKNOWN_ENTITY = BreakCode(
    name="UNKNOWN_ENTITY",
    control=REFERENCE,
    subject="entity_id",
    meaning="An account or a card names a holder who is not in the entities file.",
    remedy="Add the entity to the entities file, or correct what names it.",
)
CARDHOLDER_NOT_ON_ACCOUNT = BreakCode(
    name="CARDHOLDER_NOT_ON_ACCOUNT",
    control=REFERENCE,
    subject="card_id",
    meaning="An open card's holder is not a holder of its account.",
    remedy="Add the holder to the account, or correct or close the card.",
)
WRONG_BALANCE = BreakCode(
    name="WRONG_BALANCE",
    control=REFERENCE,
    subject="card_id/balance_id",
    meaning="A card's postings went to a balance that is not the card's.",
    remedy="Reverse them under the same card id and post them to the card's balance, or correct the cards file.",
)
CURRENCY_MISMATCH = BreakCode(
    name="CURRENCY_MISMATCH",
    control=REFERENCE,
    subject="balance_id",
    meaning="Postings are in another currency than their balance.",
    remedy="Reverse them, and post them to a balance in their currency.",
)
IDENTITY_NOT_VERIFIED = BreakCode(
    name="IDENTITY_NOT_VERIFIED",
    control=REFERENCE,
    subject="entity_id",
    meaning="There is activity on an account or card of an entity whose identity check has not passed.",
    remedy="Hold the account until the check passes, or send the check's outcome.",
)
CLOSED_CARD_USED = BreakCode(
    name="CLOSED_CARD_USED",
    control=REFERENCE,
    subject="card_id",
    meaning="A purchase was made after its card closed.",
    remedy="Block the card at the processor and credit the purchases back in a `program` posting that names the "
    "card, or correct the cards file.",
)
CLOSED_ACCOUNT_USED = BreakCode(
    name="CLOSED_ACCOUNT_USED",
    control=REFERENCE,
    subject="account_id",
    meaning="A purchase was made after its account closed.",
    remedy="Block the account's cards and credit the purchases back in a `program` posting, or send the accounts "
    "file that closed it again, corrected.",
)
CLOSED_ACCOUNT_NOT_EMPTY = BreakCode(
    name="CLOSED_ACCOUNT_NOT_EMPTY",
    control=REFERENCE,
    subject="account_id",
    meaning="A closed account holds money, or owes it.",
    remedy="Pay the money out to its holder, or collect or charge off the debt.",
)
ACCOUNT_REOPENED = BreakCode(
    name="ACCOUNT_REOPENED",
    control=REFERENCE,
    subject="account_id",
    meaning="An account that was closed is open again.",
    remedy="Close it again or, if it was reopened on purpose, accept the break.",
)
REFERENCE_STALE = BreakCode(
    name="REFERENCE_STALE",
    control=REFERENCE,
    subject="kind",
    meaning="The newest entities, accounts or cards file is too old to judge by.",
    remedy="Send a new file. If it comes less often, raise `reference.stale_after_days`.",
)
DUPLICATE_ID = BreakCode(
    name="DUPLICATE_ID",
    control=None,
    subject="transaction_id or record_id",
    meaning="An id was used again with other content. The later row does not count.",
    remedy="Send the later file again, with a new id for that row or without it.",
    stands="for_good",
)
FILE_MISSING = BreakCode(
    name="FILE_MISSING",
    control=None,
    subject="kind/date",
    meaning="An expected file has not come.",
    remedy="Send the file, or declare the day empty with `tieout files empty`.",
    alarm="the file {} is missing.",
)
FILE_REJECTED = BreakCode(
    name="FILE_REJECTED",
    control=None,
    subject="kind/name",
    meaning="A file was rejected whole, or is held because another file disagrees with it.",
    remedy="Send a corrected file under the same name, or withdraw it. `tieout files problems` lists what is wrong.",
)
READER_FAILED = BreakCode(
    name="READER_FAILED",
    control=None,
    subject="kind/name",
    meaning="Tieout failed to fetch or read a file. The fault is not the sender's, and the file may well be right.",
    remedy="Leave the file in the landing folder. Do what the cause says, or else report the fault: the file is read "
    "again after an upgrade.",
    alarm="Tieout failed to read the file {}.",
    tells_partner=False,
)
DECISION_REVIEW = BreakCode(
    name="DECISION_REVIEW",
    control=None,
    subject="decision id",
    meaning="The items of a decision have changed, so it no longer applies.",
    remedy="Revoke the decision, and decide again if there is still something to decide.",
    stands="for_good",
)
STRAY_FILE = BreakCode(
    name="STRAY_FILE",
    control=None,
    subject="kind/name",
    meaning="A file's date is far from those of the other files, so no day has counted it.",
    remedy="If the date is wrong, remove or withdraw the file, and send it with the right one. If the date is right, "
    "the file counts once its day is reconciled.",
)
CLOSED_PERIOD_CHANGE = BreakCode(
    name="CLOSED_PERIOD_CHANGE",
    control=None,
    subject="the last closed day",
    meaning="Files, decisions, settings or a newer engine would alter closed days, and are held.",
    remedy="Read `tieout close status`. Then two people decide, with `tieout close let-in` or `turn-down`.",
    alarm="changes to the days closed through {} are held.",
)

BREAK_CODES = declared_in(globals(), BreakCode)
