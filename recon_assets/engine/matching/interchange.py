"""Interchange that is paid separately: each payment settles what was earned, oldest first."""

import re
from dataclasses import dataclass, field
from datetime import date
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import polars as pl

from recon_assets.engine.day import Day
from recon_assets.engine.items import ITEM, stack
from recon_assets.engine.matching.bank.board import counted, money
from recon_assets.engine.matching.result import Matched, as_differences, fund_movements
from recon_assets.engine.windows import due_on
from recon_schemas import controls, kinds, sides
from recon_schemas.break_codes import AMOUNT_MISMATCH
from recon_schemas.settings.bank_entries import EntryRule
from recon_schemas.tables.features import OUTSIDE_ENTRIES
from recon_schemas.tables.matching import DIFFERENCES, MATCHES

_Row = dict[str, Any]
_BY_DEFAULT = (EntryRule(reference="*interchange*"), EntryRule(description="*interchange*"))


def pay_interchange(day: Day, items: pl.DataFrame, differences: pl.DataFrame, outside: pl.DataFrame) -> Matched:
    """`outside` are the entries of operating and reserve accounts, into which a network may pay too."""
    if (earned := items.filter(sides.INTERCHANGE.rows)).is_empty():
        return Matched(open_items=items, differences=differences, for_later_days={OUTSIDE_ENTRIES: outside})
    ledger = _Earned(day, _in_order(day, earned))
    postings = items.filter(sides.LEDGER.rows)
    claimed = {*postings["item_id"], *postings["reference"].drop_nulls()}
    entries = [
        entry
        for entry in _in_order(day, items.filter(sides.BANK.rows))
        if entry["reference"] in claimed or not ledger.take_payment(entry)
    ]
    elsewhere = _in_order(day, ITEM.conform(outside.with_columns(by_hand=False)))
    elsewhere = [entry for entry in elsewhere if not ledger.take_payment(entry, is_outside=True)]
    ledger.close_what_cancels()

    others = items.filter(~sides.INTERCHANGE.rows, ~sides.BANK.rows)
    found = as_differences(DIFFERENCES.from_rows(ledger.excesses), day.date, controls.INTERCHANGE, AMOUNT_MISMATCH)
    return Matched(
        open_items=stack(ITEM, [others, _as_items(entries), _as_items(ledger.unpaid)]),
        differences=pl.concat([differences, found]),
        matches=(MATCHES.from_rows(ledger.matches),),
        fund_movements=(fund_movements(_as_items(ledger.paid_outside), "program_account", -pl.col("amount_minor")),),
        for_later_days={OUTSIDE_ENTRIES: OUTSIDE_ENTRIES.conform(_as_items(elsewhere))},
    )


def _in_order(day: Day, items: pl.DataFrame) -> list[_Row]:
    return items.sort("item_date", "position", "item_id").with_columns(due_on(day)).to_dicts()


def _words(text: str) -> str:
    """Each between spaces, so that `american_express` is found in `AMERICAN EXPRESS`, and `star` not in `START`."""
    words = re.findall(r"[^\W_]+", text.lower())
    return f" {' '.join(words)} "


def _as_items(rows: list[_Row]) -> pl.DataFrame:
    return pl.DataFrame(rows, ITEM.schema)


@dataclass
class _Earned:
    day: Day
    unpaid: list[_Row]
    matches: list[_Row] = field(default_factory=list)
    excesses: list[_Row] = field(default_factory=list)
    paid_outside: list[_Row] = field(default_factory=list)

    def take_payment(self, entry: _Row, *, is_outside: bool = False) -> bool:
        """Whether the entry is a payment, and is now accounted for.

        A debit settles only interchange that the program owes. So no word on an entry can turn a withdrawal into
        money that the network is thought to owe.
        """
        rules = self.day.settings.interchange_references or _BY_DEFAULT
        if not any(rule.picks(SimpleNamespace(**entry)) for rule in rules):
            return False
        amount, due = entry["amount_minor"], self._due_from_sender(entry)
        totals = list(accumulate(row["amount_minor"] for row in due))
        direction = 1 if amount > 0 else -1
        reached = next((n for n, total in enumerate(totals) if total * direction >= amount * direction), None)
        if amount in totals:
            paid = due[: totals.index(amount) + 1]
        elif reached is not None and amount:
            last = due[reached]
            part = amount - totals[reached] + last["amount_minor"]
            paid = [*due[:reached], last | {"amount_minor": part}]
            last["amount_minor"] -= part
        elif amount > 0 and self._lacks_records(through=entry["due_on"]):
            # The rest may be for the days that are missing, so it waits as interchange that was paid ahead.
            ahead = {
                "amount_minor": amount - (totals[-1] if totals else 0),
                "reference": due[0]["reference"] if due else "",
            }
            ahead = entry | ahead | {"side": sides.INTERCHANGE.name, "control": controls.INTERCHANGE.name}
            paid = [*due, ahead]
            self.unpaid.append(ahead | {"amount_minor": -ahead["amount_minor"]})
        elif totals and totals[-1] * amount > 0 and entry["due_on"] < self.day.date:
            paid = due  # It is for more than was earned, and its window for more to be earned has ended.
        else:
            return False
        self._record(entry, paid, is_outside=is_outside)
        return True

    def _lacks_records(self, through: date) -> bool:
        of_the_network = (gap for gap in self.day.gaps if gap.kind in (kinds.NETWORK.name, kinds.NETWORK_TOTALS.name))
        return any(gap.file_date <= through for gap in of_the_network)

    def _due_from_sender(self, entry: _Row) -> list[_Row]:
        """An entry that names a network which owes interchange pays that network's alone."""
        due = [row for row in self.unpaid if row["currency"] == entry["currency"]]
        said = _words(f"{entry['reference'] or ''} {entry['description'] or ''}")
        return [row for row in due if row["reference"] and _words(row["reference"]) in said] or due

    def _record(self, entry: _Row, paid: list[_Row], *, is_outside: bool) -> None:
        total, currency = sum(row["amount_minor"] for row in paid), entry["currency"]
        why = (
            f"Entry {entry['item_id']}{' of an account outside the proof' * is_outside} pays {money(total, currency)} "
            f"of interchange, oldest first: {counted(len(paid), 'amount')} earned through {paid[-1]['item_date']}."
        )
        match_id = self._close([*paid, *[entry] * (not is_outside)], entry, "interchange", why)
        if is_outside:
            self.paid_outside.append(entry | {"amount_minor": total})
        elif excess := entry["amount_minor"] - total:
            named = {"match_id": match_id, "subject": entry["item_id"], "link": entry["item_id"], "currency": currency}
            self.excesses.append(named | {"amount_minor": excess, "ledger_minor": total})

    def close_what_cancels(self) -> None:
        """Interchange that refunds have taken back in full is never paid."""
        for network, currency in sorted({(row["reference"], row["currency"]) for row in self.unpaid}):
            due = [row for row in self.unpaid if (row["reference"], row["currency"]) == (network, currency)]
            totals = list(accumulate(row["amount_minor"] for row in due))
            if due[0]["due_on"] < self.day.date and 0 in totals:
                why = "The interchange of these days cancels out."
                self._close(due[: totals.index(0) + 1], due[0], "nets_to_zero", why)

    def _close(self, rows: list[_Row], named_after: _Row, rule: str, why: str) -> str:
        name = f"{named_after['item_id']}:{named_after['item_date']}:{named_after['currency']}"
        match_id = f"{self.day.date}:{controls.INTERCHANGE.name}:{name}"
        match = {"match_id": match_id, "matched_on": self.day.date, "rule": rule, "why": why, "undone": False}
        match["control"] = controls.INTERCHANGE.name
        self.matches += [{name: (row | match)[name] for name in MATCHES.schema} for row in rows]
        closed = set(map(id, rows))
        self.unpaid = [row for row in self.unpaid if id(row) not in closed]
        return match_id
