"""Every break code: the control that raises it, what it means and what to do about it."""

from typing import NamedTuple


class BreakCode(NamedTuple):
    control: str | None
    subject: str
    meaning: str
    remedy: str


BREAK_CODES = {
    "POSTED_NOT_SETTLED": BreakCode(
        "card",
        "transaction_id",
        "A card posting has no network record.",
        "Find the clearing with the processor, or reverse the posting.",
    ),
    "DUPLICATE_POSTING": BreakCode(
        "card",
        "transaction_id",
        "A card posting has no network record and repeats another posting.",
        "Reverse the second posting.",
    ),
    "SETTLED_NOT_POSTED": BreakCode(
        "card", "record_id", "A network record has no posting.", "Post it to the cardholder's balance, or dispute it."
    ),
    "AMOUNT_MISMATCH": BreakCode(
        "card",
        "transaction_id or settlement_group_id",
        "The ledger and the other side have the same item at different amounts.",
        "Post the difference under the same ARN or settlement group.",
    ),
    "WRONG_CARD": BreakCode(
        "card",
        "transaction_id",
        "The ledger and the network have the same item on different cards.",
        "Reverse the posting and post it to the card that the network names, both under the same ARN.",
    ),
    "SETTLEMENT_NOT_FUNDED": BreakCode(
        "settlement",
        "network/date",
        "The bank has not funded a network's batch.",
        "Ask the bank for the settlement entry.",
    ),
    "NETWORK_TOTALS_MISMATCH": BreakCode(
        "settlement",
        "network/date",
        "A network's totals differ from the sum of its records.",
        "Look for a missing clearing cycle, then check the signs and scales in the network's settings.",
    ),
    "TRANSFER_NOT_SETTLED": BreakCode(
        "transfer",
        "settlement_group_id, else transaction_id",
        "A transfer has no bank entry.",
        "Trace the payment with the bank, or reverse the posting.",
    ),
    "BANK_ENTRY_UNMATCHED": BreakCode(
        "transfer",
        "entry_id",
        "Nothing explains a bank entry.",
        "Post it to a customer, or classify it as the program's own funds.",
    ),
    "BALANCE_MISMATCH": BreakCode(
        "roll_forward",
        "balance_id",
        "A reported balance is off its running figure.",
        "Send the posting that moved the balance, or correct the balance.",
    ),
    "BALANCE_MISSING": BreakCode(
        "roll_forward",
        "balance_id",
        "A balance that holds money is not reported.",
        "Report the balance, or send the posting that emptied it.",
    ),
    "INTERNAL_IMBALANCE": BreakCode(
        "roll_forward",
        "currency",
        "Internal postings do not net to zero.",
        "Post the missing leg of the transfer.",
    ),
    "STATEMENT_GAP": BreakCode(
        "fbo_proof",
        "currency",
        "A statement opens off the last closing balance.",
        "Ask the bank for the entries between the two statements.",
    ),
    "FBO_MISMATCH": BreakCode(
        "fbo_proof",
        "currency",
        "Money is in breaks or unexplained.",
        "Work the other breaks. If money is unexplained from the first day, check the opening figures.",
    ),
    "FBO_SHORTFALL": BreakCode(
        "fbo_proof",
        "currency",
        "The FBO account, less what is in transit, holds less than the positive balances.",
        "Fund the FBO account today, then find the cause.",
    ),
    "DUPLICATE_ID": BreakCode(
        None,
        "transaction_id or record_id",
        "An id was used again with other content. The later row does not count.",
        "Send the later file again, with a new id for that row or without it.",
    ),
    "FILE_MISSING": BreakCode(
        None,
        "kind/date",
        "An expected file has not come.",
        "Send the file, or declare the day empty with `tieout files empty`.",
    ),
    "FILE_REJECTED": BreakCode(
        None,
        "kind/name",
        "A file was rejected whole, or is held because another file disagrees with it.",
        "Send a corrected file under the same name, or withdraw it. `tieout files problems` lists what is wrong.",
    ),
    "DECISION_REVIEW": BreakCode(
        None,
        "decision id",
        "The items of a decision have changed, so it no longer applies.",
        "Revoke the decision, and decide again if there is still something to decide.",
    ),
}
