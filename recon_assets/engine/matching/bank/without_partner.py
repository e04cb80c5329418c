"""Closes items that need nothing from the other side. All of it is provisional: a partner that comes takes them."""

import re
from collections import Counter
from collections.abc import Callable, Hashable

from recon_assets.engine.matching.bank.board import (
    BANK_INCOME,
    CONVERSION,
    NETS_TO_ZERO,
    OWN_ACCOUNTS,
    PROGRAM_FUNDS,
    RETURNED,
    REVERSAL,
    Board,
    Item,
    Match,
    grouped,
    money,
    open_among,
    sum_of,
)
from recon_assets.engine.matching.bank.opposites import opposite_pairs, rails_agree, unclaimed
from recon_assets.engine.matching.evidence import amounts_as_round
from recon_schemas import rails, sides

_SAYS_REVERSAL = re.compile(r"\b(REVERS\w*|RVSL|CORRECTION)\b", re.IGNORECASE)
_SAYS_RETURN = re.compile(r"\b(RETURN\w*|RTN|RET|REVERS\w*|RVSL)\b", re.IGNORECASE)
_TELLING_AMOUNTS = 900
"""An amount is telling if it is one of at least so many that are as long and as round."""


def close_reversed_postings(board: Board) -> None:
    """Equal and opposite transfers on one balance and rail. Those that also share a group find each other first."""
    keys: list[Callable[[Item], Hashable]] = [
        lambda item: item.balance_id and item.reference and (item.balance_id, item.rail, item.reference),
        lambda item: item.balance_id and (item.balance_id, item.rail),
    ]
    for key in keys:
        for first, second in opposite_pairs(unclaimed(board.postings), key):
            size = money(abs(first.amount_minor), first.currency)
            why = f"The two postings move {size} in opposite directions on one balance, and the bank booked neither."
            board.add(Match(items=[first, second], rule=REVERSAL, why=why))


def close_netted_groups(board: Board) -> None:
    """A group whose postings cancel out moves no money, so when its window ends without an entry, none is missing.

    A posting does not cancel a sale or an ACH entry, and only the bank can show that non-posted cash is there.
    """
    in_groups = (item for item in open_among(board.postings) if item.reference and not item.is_on(sides.LISTED))
    for (name, *_), postings in grouped(in_groups, lambda item: (item.reference, item.side, item.currency)).items():
        if sum_of(postings) == 0 and min(item.due_on for item in postings) < board.day.date:
            why = f"The postings of settlement group {name} cancel out, and its window ended without an entry."
            board.add(Match(items=postings, rule=NETS_TO_ZERO, why=why))


def close_own_moves(board: Board) -> None:
    """Opposite entries in two of the program's accounts. Those that share a reference find each other first."""

    def are_in_two_accounts(first: Item, second: Item) -> bool:
        return bool(first.account and second.account) and first.account != second.account

    def are_legs(first: Item, second: Item) -> bool:
        return are_in_two_accounts(first, second) and rails_agree(first, second) and second.item_date <= first.due_on

    # A paid check, a network's settlement or the program's own funding has another party, unless the bank itself links
    # the two entries.
    funding = board.day.settings.program_funds_references
    plain = [
        entry
        for entry in open_among(board.entries)
        if entry.rail not in (rails.CHECK.name, rails.CARD.name) and not any(rule.picks(entry) for rule in funding)
    ]
    for pairs in (
        lambda: opposite_pairs(unclaimed(board.entries), lambda entry: entry.reference, are_in_two_accounts),
        lambda: opposite_pairs(unclaimed(plain), lambda _: True, are_legs),
    ):
        for first, second in pairs():
            size = money(abs(first.amount_minor), first.currency)
            why = f"{size} left one of the program's accounts and entered another."
            board.add(Match(items=[first, second], rule=OWN_ACCOUNTS, why=why))


def close_reversed_entries(board: Board) -> None:
    """The bank takes an entry back: under a reference that no third entry has, or in so many words."""
    uses = Counter(entry.reference for entry in board.entries)

    def takes_back(first: Item, second: Item) -> bool:
        if not first.is_on(sides.BANK):
            return False
        shares_reference = (
            first.reference is not None and first.reference == second.reference and uses[first.reference] == 2
        )
        return (
            shares_reference
            or second.reference == first.item_id
            or bool(_SAYS_REVERSAL.search(second.description or ""))
        )

    for entry in board.entries:
        entry.named = None  # A doubled entry quotes a group that has settled, and so does its reversal.
    for first, second in opposite_pairs(
        unclaimed(board.entries), lambda entry: (entry.side, entry.account), takes_back
    ):
        why = f"The bank reversed its entry of {money(first.amount_minor, first.currency)}, and the ledger has neither."
        board.add(Match(items=[first, second], rule=REVERSAL, why=why))


def close_returned_cash(board: Board) -> None:
    """Cash leaves the list of non-posted cash, and the bank sends it back."""

    def is_return(first: Item, second: Item) -> bool:
        entry = first if first.is_on(sides.BANK) else second
        if first.side == second.side or not rails_agree(first, second):
            return False
        is_named = first.reference is not None and first.reference == second.reference
        is_telling = (
            _SAYS_RETURN.search(entry.description or "") or amounts_as_round([entry.amount_minor]) >= _TELLING_AMOUNTS
        )
        return is_named or (second.item_date <= first.due_on and bool(is_telling or (first.rail and second.rail)))

    if any(entry.is_on(sides.RELEASED) for entry in board.entries):
        for first, second in opposite_pairs(open_among(board.entries), lambda _: True, is_return):
            why = f"{money(abs(first.amount_minor), first.currency)} left the list of non-posted cash, and the account."
            board.add(Match(items=[first, second], rule=RETURNED, why=why))


def close_conversions(board: Board) -> None:
    """An exchange has two legs, in two currencies and directions. One alone stays open, whatever it is called."""
    rules = board.day.settings.conversion_references
    legs = [entry for entry in _open_at_the_bank(board) if any(rule.picks(entry) for rule in rules)] if rules else []
    for same_reference in (True, False):
        for paid in (leg for leg in legs if leg.amount_minor < 0 and not leg.match):
            others = (leg for leg in open_among(legs) if leg.amount_minor > 0 and leg.currency != paid.currency)
            if got := next((leg for leg in others if leg.reference == paid.reference or not same_reference), None):
                given, taken = money(-paid.amount_minor, paid.currency), money(got.amount_minor, got.currency)
                why = f"conversion_references picks out {paid.item_id} and {got.item_id}: {given} bought {taken}."
                board.add(Match(items=[paid], rule=CONVERSION, why=why))
                board.add(Match(items=[got], rule=CONVERSION, why=why))


def take_own_money(board: Board) -> None:
    """The program's and the bank's. It comes last, so that a posting's claim on an entry comes first."""
    for setting, taken_by in (("bank_income_references", BANK_INCOME), ("program_funds_references", PROGRAM_FUNDS)):
        rules = getattr(board.day.settings, setting)
        for entry in _open_at_the_bank(board) if rules else ():
            if number := next((number for number, rule in enumerate(rules, 1) if rule.picks(entry)), None):
                why = f"Rule {number} of {setting} picks it out, and no posting claims it."
                board.add(Match(items=[entry], rule=taken_by, why=why))


def _open_at_the_bank(board: Board) -> list[Item]:
    """Without the cash that left the non-posted list, whose reference and description the program itself wrote."""
    return [entry for entry in open_among(board.entries) if entry.is_on(sides.BANK)]
