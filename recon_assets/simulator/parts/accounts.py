"""Bank accounts beside the FBO account, each with its role."""

from datetime import date

from recon_assets.simulator.business_days import NEVER, business_day_after
from recon_assets.simulator.money import major
from recon_assets.simulator.parts.base import Part
from recon_assets.simulator.script import FIRST_ACCOUNT, OPENING_FUNDS, Outstanding

SETTLEMENT, SWEEP, OPERATING, RESERVE = "2002", "9001", "4004", "5005"


class _Account(Part):
    def legs(self, amount: int, source: str, target: str, leaves: date, arrives: date, reference: str | None) -> None:
        """The two entries of a move."""
        self.script.one_payment(
            self.script.bank(leaves, -amount, self.currency, f"TRANSFER TO {target}", reference, source),
            self.script.bank(arrives, amount, self.currency, f"TRANSFER FROM {source}", reference, target),
        )

    def reference(self) -> str:
        return f"XFER{self.script.number():06d}"

    def move_programs_money(self, amount: int, account: str, day: date, reference: str | None) -> None:
        """Into an account outside the proof or, if negative, back from it."""
        script, arrives = self.script, self.script.soon(day)
        source, target = (FIRST_ACCOUNT, account) if amount > 0 else (account, FIRST_ACCOUNT)
        self.legs(abs(amount), source, target, day, arrives, reference)
        script.move(arrives, "program_funds", self.currency, -amount)
        if amount > 0:
            script.in_transit(self.currency, -amount, day, arrives)


class SettlementAccount(_Account):
    """The networks draw on it. The FBO account fills it on the same day, the day before or the day after."""

    def plan(self) -> None:
        script = self.script
        script.roles[SETTLEMENT] = "settlement"
        script.accounts |= {(SETTLEMENT, currency): 0 for currency in self.scenario.currencies}
        self._under_way: list[Outstanding] = []
        self._since, self._forgotten = script.early_day(), script.amount(30_000_00, 40_000_00)
        self._until = self.late_or_never(script.overdue(self._since))
        there, back = self.reference(), self.reference()
        if self.has("SETTLEMENT_ACCOUNT_NOT_DRAINED"):
            self.legs(self._forgotten, FIRST_ACCOUNT, SETTLEMENT, self._since, self._since, there)
            self.legs(self._forgotten, SETTLEMENT, FIRST_ACCOUNT, self._until, self._until, back)

    def _days(self, due: date) -> tuple[date, date]:
        """When the account is filled, and when it is drawn on."""
        later = business_day_after(due)
        return self.chance(due).choice([(due, due), (due, later), (due, later), (later, due)])

    def drawn_on(self, due: date) -> date:
        return self._days(due)[1]

    def fund(self, due: date, worth: int, currency: str, description: str) -> list[str]:
        script, (filled, drawn) = self.script, self._days(due)
        reference = f"FUND{due:%m%d}{description[0]}{currency}" if self.chance(due, "quoted").random() < 0.6 else None
        self._under_way.append(Outstanding(currency, worth if drawn < filled else -worth, due, max(filled, drawn)))
        return [
            script.bank(filled, worth, currency, f"TRANSFER {SETTLEMENT}", reference),
            script.bank(filled, -worth, currency, f"TRANSFER {FIRST_ACCOUNT}", reference, SETTLEMENT),
            script.bank(drawn, worth, currency, description, account=SETTLEMENT),
        ]

    def assess(self, day: date) -> None:
        if self.has("SETTLEMENT_ACCOUNT_NOT_DRAINED") and self.script.overdue(self._since) <= day < self._until:
            moving = (each for each in self._under_way if each.currency == self.currency and day < each.until)
            left = self._forgotten + sum(min(each.amount, 0) for each in moving)
            if left > 0:
                subject = f"{self.currency}-{SETTLEMENT}"
                self.script.alarm("SETTLEMENT_ACCOUNT_NOT_DRAINED", subject, self.currency, left, day)


class SweepAccount(_Account):
    """Each business day some of the customers' money is placed elsewhere, or called back."""

    def plan(self) -> None:
        script, currency = self.script, self.currency
        script.roles[SWEEP] = "sweep"
        script.accounts[SWEEP, currency] = placed = 0 if "credit" in self.scenario.parts else 100_000_00
        script.accounts[FIRST_ACCOUNT, currency] -= placed
        for day in self.business_days:
            is_round = script.random.random() < 0.6
            amount = script.random.randint(1, 4) * 10_000_00 if is_round else script.amount(10_000_00, 40_000_00)
            is_recall = script.random.random() < 0.4 and amount < placed
            source, target = (SWEEP, FIRST_ACCOUNT) if is_recall else (FIRST_ACCOUNT, SWEEP)
            placed += -amount if is_recall else amount
            arrives = script.soon(day)
            self.legs(amount, source, target, day, arrives, f"SWEEP {day:%m%d}" if is_round else None)
            script.in_transit(currency, -amount, day, arrives)
        self._leg_that_does_not_come()

    def _leg_that_does_not_come(self) -> None:
        script = self.script
        day, amount, reference = script.early_day(), script.amount(10_000_00, 20_000_00), self.reference()
        late = self.late_or_never(script.overdue(day))
        arrives = late if self.has("BANK_ENTRY_UNMATCHED") else day
        self.legs(amount, FIRST_ACCOUNT, SWEEP, day, arrives, reference)
        leg = next(entry for entry in script.entries[day] if entry.reference == reference)
        script.overdue_item("BANK_ENTRY_UNMATCHED", leg.entry_id, self.currency, -amount, day, arrives)


class OperatingAccount(_Account):
    """The program draws its earnings into it, tops the FBO account up from it, and pays its own bills."""

    def plan(self) -> None:
        script, currency = self.script, self.currency
        script.roles[OPERATING] = "operating"
        script.accounts[OPERATING, currency] = 10 * OPENING_FUNDS
        for day in self.business_days:
            bill = script.random.choice(["WIRE OUT", "ACH DEBIT PAYROLL", "CHECK PAID"])
            script.bank(day, -script.amount(500_00, 1_500_00), currency, bill, account=OPERATING)
            if day.weekday() in (0, 3):
                amount = script.amount(1_000_00, 1_900_00) * (1 if day.weekday() else -1)
                self.move_programs_money(amount, OPERATING, day, script.random.choice([self.reference(), None]))
        if self.has("TRANSFER_NOT_SETTLED"):
            self._customers_wire_that_goes_to_the_program()
        if self.has("FBO_SHORTFALL") and "credit" not in self.scenario.parts:
            taken = script.amount(3 * OPENING_FUNDS, 4 * OPENING_FUNDS)
            self.move_programs_money(taken, OPERATING, script.early_day(), self.reference())

    def _customers_wire_that_goes_to_the_program(self) -> None:
        script, day, amount = self.script, self.script.early_day(), self.script.amount()
        wire = script.post(script.transfer("wire", -amount, script.customer_in_first_currency()), day)
        script.overdue_item("TRANSFER_NOT_SETTLED", wire, self.currency, amount, day)
        self.legs(amount, FIRST_ACCOUNT, OPERATING, day, day, self.reference())
        script.move(day, "program_funds", self.currency, -amount)


class ReserveAccount(_Account):
    """It starts at its floor exactly."""

    def plan(self) -> None:
        script, currency, floor = self.script, self.currency, 25_000_00
        script.roles[RESERVE] = "reserve"
        script.accounts[RESERVE, currency] = floor
        script.settings.append(f'reserve_floor = {{ {currency} = "{major(floor, currency)}" }}')
        self._floor = floor
        self.move_programs_money(script.amount(500_00, 900_00), RESERVE, script.early_day(), self.reference())
        day, loss = script.early_day(), script.amount()
        restored = script.random.choice([business_day_after(day, 2), NEVER])
        if self.has("RESERVE_BELOW_FLOOR"):
            script.bank(day, -loss, currency, "FRAUD LOSS", account=RESERVE)
            script.bank(restored, loss, currency, "WIRE IN", account=RESERVE)

    def assess(self, day: date) -> None:
        if (spare := self.script.accounts[RESERVE, self.currency] - self._floor) < 0:
            self.script.alarm("RESERVE_BELOW_FLOOR", self.currency, self.currency, spare, day)
