"""Cash that waits in suspense, on a list that the ledger sends every day."""

from collections.abc import Iterator
from datetime import date

import polars as pl

from recon_assets.simulator.business_days import DAY, NEVER, business_day_after
from recon_assets.simulator.parts.base import Part
from recon_assets.simulator.reports import Report
from recon_assets.simulator.rows import item_id
from recon_assets.simulator.script import FIRST_ACCOUNT, Row, Suspended

_LIST = dict.fromkeys(("transaction_id", "currency", "transfer_type", "reference"), pl.String) | {"amount": pl.Int64}


class NonPostedCash(Part):
    def plan(self) -> None:
        script = self.script
        self._window = script.windows["non_posted"] = self.scenario.window_days + 2
        script.expected["non_posted"] = "daily"
        self._waiting_at_the_start()
        for _ in range(3):
            self._posted_in_time()
        for story in (self._sent_back, self._in_one_entry_with_a_posting, self._forgotten, self._plug, self._dropped):
            story()

    def _wire(self) -> Row:
        return self.script.transfer("wire", self.script.amount(), self.script.customer_in_first_currency())

    def _list(self, wire: Row, since: date, until: date, *, leaves: date | None = None) -> str:
        """It counts as non-posted until `until`, and is on the list until `leaves`. Returns its reference."""
        name, reference = item_id("ledger", wire["id"]), f"IMAD{wire['id']:08d}"
        self.script.suspend(
            Suspended(name, wire["amount"], self.currency, "wire", reference, since, leaves or until), until
        )
        return reference

    def _book(self, wire: Row, day: date, reference: str | None) -> None:
        entry = self.script.bank(day, wire["amount"], self.currency, "WIRE IN", reference)
        self.script.one_payment(entry, item_id("ledger", wire["id"]))

    def _waiting_at_the_start(self) -> None:
        wire, posted = self._wire(), business_day_after(self.scenario.start)
        self._list(wire, self.scenario.start - DAY, posted)
        self.script.accounts[FIRST_ACCOUNT, self.currency] += wire["amount"]
        self.script.post(wire, posted)

    def _posted_in_time(self) -> None:
        """The bank or the list may be a day ahead, and the list may still have it on the day of its posting."""
        script, wire, day = self.script, self._wire(), self.script.early_day()
        booked, listed = script.random.choice([(day, day), (day, script.soon(day)), (script.soon(day), day)])
        posted = business_day_after(day, script.random.randint(2, self._window))
        reference = self._list(wire, listed, posted, leaves=posted + DAY * script.random.randrange(2))
        self._book(wire, booked, script.random.choice([reference, None]))
        script.post(wire, posted)
        script.in_transit(self.currency, wire["amount"], booked, listed)
        script.in_transit(self.currency, -wire["amount"], listed, booked)

    def _sent_back(self) -> None:
        script, wire, day = self.script, self._wire(), self.script.early_day()
        leaves = business_day_after(day, 2)
        returned = script.soon(leaves)
        self._book(wire, day, self._list(wire, day, leaves))
        script.payments[-1].add(script.bank(returned, -wire["amount"], self.currency, "WIRE OUT RETURNED FUNDS"))
        script.in_transit(self.currency, wire["amount"], leaves, returned)

    def _in_one_entry_with_a_posting(self) -> None:
        script, wire, other, day = self.script, self._wire(), self._wire(), self.script.early_day()
        posted = business_day_after(day)
        group = self._list(wire, day, posted)
        entry = script.bank(day, wire["amount"] + other["amount"], self.currency, "WIRE IN", group)
        script.one_payment(entry, script.post(wire, posted), script.post(other, day, settlement_group_id=group))

    def _too_long(self, wire: Row, since: date, until: date) -> None:
        overdue, name = business_day_after(since, self._window) + DAY, item_id("ledger", wire["id"])
        if overdue < until:
            self.script.move(overdue, "non_posted", self.currency, -wire["amount"])
            self.script.move(until, "non_posted", self.currency, wire["amount"])
            self.script.difference("NON_POSTED_TOO_LONG", name, self.currency, wire["amount"], overdue, until)

    def _forgotten(self) -> None:
        wire, day = self._wire(), self.scenario.start
        late = self.late_or_never(business_day_after(day, self._window) + DAY)
        posted = late if self.has("NON_POSTED_TOO_LONG") else business_day_after(day)
        self._book(wire, day, self._list(wire, day, posted))
        self.script.post(wire, posted)
        self._too_long(wire, day, posted)

    def _plug(self) -> None:
        """A row for cash that the bank never had."""
        wire, day = self._wire(), self.script.early_day()
        if self.has("TRANSFER_NOT_SETTLED") and self.has("NON_POSTED_TOO_LONG"):
            self._list(wire, day, NEVER)
            self.script.overdue_item(
                "TRANSFER_NOT_SETTLED", item_id("ledger", wire["id"]), self.currency, -wire["amount"], day
            )
            self._too_long(wire, day, NEVER)

    def _dropped(self) -> None:
        """A row that leaves the list, and is posted late or never."""
        script, wire, day = self.script, self._wire(), self.scenario.start
        leaves = business_day_after(day)
        late = self.late_or_never(script.overdue(leaves))
        posted = late if self.has("BANK_ENTRY_UNMATCHED") else leaves
        self._book(wire, day, self._list(wire, day, leaves))
        script.overdue_item(
            "BANK_ENTRY_UNMATCHED", script.post(wire, posted), self.currency, wire["amount"], leaves, posted
        )

    def reports(self, day: date) -> Iterator[Report]:
        rows = [row._asdict() for row in self.script.suspended if row.since <= day < row.until]
        yield Report(self.scenario, "non_posted", day, pl.LazyFrame(rows, schema=_LIST))
