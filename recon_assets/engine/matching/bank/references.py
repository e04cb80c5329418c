"""Matches by reference: an entry quotes a settlement group, a posting's id or a batch's id."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from recon_assets.engine.matching.bank.board import (
    ADJUSTMENT,
    BATCH_ID,
    SETTLEMENT_GROUP,
    Board,
    Item,
    Match,
    Strength,
    counted,
    grouped,
    money,
    open_among,
    sum_of,
    usual_parts,
)
from recon_assets.engine.matching.bank.subsets import small_subsets
from recon_schemas import controls, rails, sides


@dataclass(frozen=True, kw_only=True)
class _Named:
    """Both sides' items under one name, in one currency, that are not yet in a final match."""

    name: str
    ours: list[Item]
    entries: list[Item]


def match_references(board: Board) -> None:
    """Matches what ties under a name, in whole or in part, and marks the rest with the name that it waits under."""
    _match_quoted_entry_ids(board)
    for named in _find_named(board):
        # Items that are open go first, so that a provisional match is undone only if they cannot tie without it.
        if not _match_whole(board, named, Strength.NO_PARTNER):
            _match_whole(board, named, Strength.FINAL)
        _match_single_entries(board, named)
    _settle_differences(board)
    for named in _find_named(board):
        if not _match_in_part(board, named):
            for item in open_among(named.ours) if open_among(named.entries, or_weaker_than=Strength.AMOUNT) else ():
                item.named = named.name


def match_despite_difference(board: Board) -> None:
    """What shares a name and has found no better reading is one match, with one difference.

    If all of one side is in a match by amount, that match gives way, as it would never have been made beside the
    reference. It stays if it already honours the name, or if the newcomer goes the other way, as a return does.
    """
    for named in _find_named(board):
        ours, entries = open_among(named.ours), open_among(named.entries, or_weaker_than=Strength.AMOUNT)
        if bool(ours) != bool(entries):
            honoured = {item.match for item in named.ours} & {entry.match for entry in named.entries}
            ours, entries = (
                side or [item for item in held if item.match not in honoured]
                for side, held in ((ours, named.ours), (entries, named.entries))
            )
            if sum_of(ours) * sum_of(entries) <= 0:
                continue
        if ours and (entries := _on_rails_of(ours, entries)):
            off = ours[0].currency, sum_of(entries) - sum_of(ours)
            rest = next((item for item in _listed_cash(board) if (item.currency, item.amount_minor) == off), None)
            if rest and rest not in ours:
                _add(board, named, [*ours, rest], entries, f"The rest, {rest.item_id}, is non-posted cash.")
                if rest.match:
                    continue
            difference = money(sum_of(entries) - sum_of(ours), ours[0].currency)
            _add(board, named, ours, entries, f"The bank's side differs by {difference}.")


def _listed_cash(board: Board) -> list[Item]:
    """The part of a bulk entry that could not be posted is often listed without the entry's reference."""
    return [item for item in board.listed if item.match is None and not item.named]


def _find_named(board: Board) -> list[_Named]:
    """Also sets `named` on every entry whose reference names anything, be it open or long matched."""
    entries = [entry for entry in open_among(board.entries, or_weaker_than=Strength.FINAL) if entry.reference]
    quoted = {str(entry.reference).upper() for entry in entries}
    ours: dict[tuple[str, str], list[Item]] = {}
    quoted_groups = {name for name in board.groups if name.upper() in quoted}
    for item in chain(board.postings, board.batches):
        item.named = None
        if item.item_id.upper() in quoted:
            ours.setdefault((item.item_id, item.currency), []).append(item)
        elif item.reference in quoted_groups and not item.is_batch:
            ours.setdefault((item.reference, item.currency), []).append(item)

    # Banks often put a reference in upper case. That is understood unless two names differ in nothing else.
    spellings = grouped(sorted({name for name, _ in ours} | board.used_references), str.upper)
    for entry in entries:
        known = spellings.get(str(entry.reference).upper(), [])
        entry.named = entry.reference if entry.reference in known else known[0] if len(known) == 1 else None
        if entry.is_on(sides.RELEASED) and (entry.named, entry.currency) not in ours:
            entry.named = None  # Its own bank entry used the reference, and its posting need not.
    found = []
    for (name, currency), quoting in grouped(entries, lambda entry: (str(entry.named), entry.currency)).items():
        items = open_among(ours.get((name, currency), ()), or_weaker_than=Strength.FINAL)
        own_rails = {item.rail for item in items}
        for entry in quoting if rails.CARD.name in own_rails else ():
            if entry.rail != rails.CHECK.name:  # It quotes a batch, so it is a card settlement, however it travelled.
                entry.rail = rails.CARD.name
        quoting = _on_rails_of(items, [entry for entry in quoting if entry.named])
        if items and quoting:
            found.append(_Named(name=name, ours=items, entries=quoting))
    return found


def _on_rails_of(ours: Sequence[Item], entries: Sequence[Item]) -> list[Item]:
    """The entries that no rail vetoes. A group may hold several rails, and then each of its parts has its own."""
    own_rails = {item.rail for item in ours}
    return [entry for entry in entries if entry.rail is None or entry.rail in own_rails or None in own_rails]


def _add(board: Board, named: _Named, ours: Sequence[Item], entries: Sequence[Item], how: str) -> None:
    what = "batch" if ours[0].is_batch else "posting" if named.name == ours[0].item_id else "settlement group"
    board.add(
        Match(
            items=[*ours, *entries],
            rule=BATCH_ID if ours[0].is_batch else SETTLEMENT_GROUP,
            why=f"The bank quotes {what} {named.name}. {how}",
            subject=named.name if sum_of(ours) != sum_of(entries) else None,
        )
    )


def _ties(ours: Sequence[Item], entries: Sequence[Item]) -> str:
    if len(ours) == len(entries) == 1:
        return f"Both sides are {money(sum_of(ours), ours[0].currency)}."
    our_items = counted(len(ours), "batch" if ours[0].is_batch else "posting")
    their_items = counted(len(entries), "entry", "entries")
    return f"{our_items} and {their_items} come to {money(sum_of(ours), ours[0].currency)} on each side."


def _match_whole(board: Board, named: _Named, may_take: Strength) -> bool:
    ours, entries = (open_among(items, or_weaker_than=may_take) for items in (named.ours, named.entries))
    entries = _on_rails_of(ours, entries)
    if ties := bool(ours and entries) and sum_of(ours) == sum_of(entries):
        _add(board, named, ours, entries, _ties(ours, entries))
    return ties


def _match_single_entries(board: Board, named: _Named) -> None:
    """An entry may be doubled, or a reference used afresh each day. Then one entry equals the group, or a part."""
    for may_take in (Strength.NO_PARTNER, Strength.FINAL):
        ours = open_among(named.ours, or_weaker_than=may_take)
        entries = grouped(open_among(named.entries, or_weaker_than=Strength.FINAL), lambda entry: entry.amount_minor)
        for part in [ours, *usual_parts(ours)] if ours and entries else ():
            equal = _on_rails_of(part, entries.get(sum_of(part), ()))[:1]
            if equal and len(open_among(part, or_weaker_than=may_take)) == len(part):
                entries[sum_of(part)].remove(equal[0])
                _add(board, named, part, equal, _ties(part, equal))


def _match_in_part(board: Board, named: _Named) -> bool:
    """If what the bank has not booked equals some of the postings, the others are matched and those stay open."""
    entries = open_among(named.entries, or_weaker_than=Strength.FINAL)
    for may_take in (Strength.NO_PARTNER, Strength.AMOUNT):
        ours = open_among(named.ours, or_weaker_than=may_take)
        booked = _some_that_add_up(ours, sum_of(entries))
        if booked and _on_rails_of(booked, entries) == entries:
            rest = counted(len(ours) - len(booked), "posting")
            _add(board, named, booked, entries, f"{_ties(booked, entries)} That leaves {rest} of it to settle.")
            return True
    return False


def _some_that_add_up(items: list[Item], amount: int) -> list[Item] | None:
    """Some of the items but not all. Of postings that are alike, the older ones are taken to have settled."""
    if len(items) < 2:
        return None
    missing = sum_of(items) - amount

    def parts() -> Iterator[Sequence[Item]]:
        yield from usual_parts(items)
        yield from ([item] for item in reversed(items))
        yield from small_subsets(items[::-1], least=2)

    for part in (part for part in parts() if len(part) < len(items)):
        if sum_of(part) == missing:
            left_out = set(part)
            return [item for item in items if item not in left_out]
    return next((list(part) for part in _oldest_first(items) if sum_of(part) == amount), None)


def _oldest_first(items: list[Item]) -> Iterator[Sequence[Item]]:
    yield from ([item] for item in items)
    yield from (part for part in small_subsets(items, least=2) if len(part) < len(items))


def _match_quoted_entry_ids(board: Board) -> None:
    """A posting that explains an entry may quote the entry's id as its group. Banks use ids again, so it must tie."""
    by_id = grouped(open_among(board.entries, or_weaker_than=Strength.FINAL), lambda e: (e.item_id, e.currency))
    quoting = (item for item in open_among(board.postings) if (item.reference, item.currency) in by_id)
    for (name, currency), postings in grouped(quoting, lambda item: (str(item.reference), item.currency)).items():
        candidates = open_among(_on_rails_of(postings, by_id[name, currency]), or_weaker_than=Strength.FINAL)
        fits = (entry for entry in candidates if entry.amount_minor == sum_of(postings))
        if entry := next(fits, None):
            why = f"The ledger quotes bank entry {name}. {_ties(postings, [entry])}"
            board.add(Match(items=[*postings, entry], rule=SETTLEMENT_GROUP, why=why))


def _settle_differences(board: Board) -> None:
    """Later items under a difference's name that cancel it exactly join its match."""
    if not board.differences:
        return
    by_link = grouped(board.differences, lambda row: (row["link"], row["currency"]))
    links = {row["link"].upper() for row in board.differences}
    linked = grouped(
        (
            item
            for item in open_among(chain(board.postings, board.entries), or_weaker_than=Strength.AMOUNT)
            if item.reference and item.reference.upper() in links
        ),
        lambda item: (str(item.reference).upper(), item.currency),
    )
    for (link, currency), differences in by_link.items():
        items = linked.get((link.upper(), currency), [])
        if differences[0]["control"] == controls.SETTLEMENT.name:
            items = items + [
                e
                for e in open_among(board.entries)
                if e.rail == rails.CARD.name and not e.named and e.currency == currency
            ]
        listed = [[item] for item in _listed_cash(board) if item.currency == currency]
        for settled in [differences, *([row] for row in differences if len(differences) > 1)]:
            still_open, owed = open_among(items), sum(row["amount_minor"] for row in settled)
            choices = [still_open, *([item] for item in open_among(items, or_weaker_than=Strength.AMOUNT)), *listed]
            cancels = next((each for each in choices if each and _counts_as(each) == -owed), None)
            if cancels and all(row in board.differences for row in settled):
                why = f"It cancels the difference of {money(owed, currency)} under {link}."
                board.add(Match(items=cancels, rule=ADJUSTMENT, why=why, settles=settled))
                if cancels[0].match and cancels[0].match.settles is settled:
                    board.differences = [row for row in board.differences if row not in settled]


def _counts_as(items: Sequence[Item]) -> int:
    return sum(item.amount_minor if item.is_entry else -item.amount_minor for item in items)
