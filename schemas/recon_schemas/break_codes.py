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
    "UNKNOWN_BALANCE": BreakCode(
        "reference",
        "balance_id",
        "A posting or a card names a balance that is not reported.",
        "Add the balance to the balances file, or correct what names it.",
    ),
    "UNKNOWN_ACCOUNT": BreakCode(
        "reference",
        "account_id",
        "A balance or a card names an account that is not in the accounts file.",
        "Add the account to the accounts file, or correct what names it.",
    ),
    "UNKNOWN_CARD": BreakCode(
        "reference",
        "card_id",
        "A posting or a network record names a card that is not in the cards file.",
        "Add the card to the cards file, as closed if it is, or correct what names it.",
    ),
    "UNKNOWN_ENTITY": BreakCode(
        "reference",
        "entity_id",
        "An account or a card names a holder who is not in the entities file.",
        "Add the entity to the entities file, or correct what names it.",
    ),
    "CARDHOLDER_NOT_ON_ACCOUNT": BreakCode(
        "reference",
        "card_id",
        "An open card's holder is not a holder of its account.",
        "Add the holder to the account, or correct or close the card.",
    ),
    "WRONG_BALANCE": BreakCode(
        "reference",
        "card_id/balance_id",
        "A card's postings went to a balance that is not the card's.",
        "Reverse them under the same card id and post them to the card's balance, or correct the cards file.",
    ),
    "CURRENCY_MISMATCH": BreakCode(
        "reference",
        "balance_id",
        "Postings are in another currency than their balance.",
        "Reverse them, and post them to a balance in their currency.",
    ),
    "IDENTITY_NOT_VERIFIED": BreakCode(
        "reference",
        "entity_id",
        "There is activity on an account or card of an entity whose identity check has not passed.",
        "Hold the account until the check passes, or send the check's outcome.",
    ),
    "CLOSED_CARD_USED": BreakCode(
        "reference",
        "card_id",
        "A purchase was made after its card closed.",
        "Block the card at the processor and credit the purchases back, or correct the cards file.",
    ),
    "CLOSED_ACCOUNT_USED": BreakCode(
        "reference",
        "account_id",
        "A purchase was made after its account closed.",
        "Block the account's cards and credit the purchases back, or correct the accounts file.",
    ),
    "CLOSED_ACCOUNT_NOT_EMPTY": BreakCode(
        "reference",
        "account_id",
        "A closed account holds money, or owes it.",
        "Pay the money out to its holder, or collect or charge off the debt.",
    ),
    "ACCOUNT_REOPENED": BreakCode(
        "reference",
        "account_id",
        "An account that was closed is open again.",
        "Close it again or, if it was reopened on purpose, accept the break.",
    ),
    "REFERENCE_STALE": BreakCode(
        "reference",
        "kind",
        "The newest entities, accounts or cards file is too old to judge by.",
        "Send a new file. If it comes less often, raise `reference.stale_after_days`.",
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
