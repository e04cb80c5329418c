"""A credit ledger. The bank lends what customers spend and, in most programs, sells it after a few days."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date

import polars as pl

from recon_assets.simulator.business_days import DAY, NEVER, business_day_after
from recon_assets.simulator.parts.base import Part
from recon_assets.simulator.parts.debts import Debt
from recon_assets.simulator.reports import Report, Total
from recon_assets.simulator.rows import balance_id
from recon_assets.simulator.script import FIRST_ACCOUNT, OPENING_FUNDS, Row

_SALES = {
    **dict.fromkeys(("sale_id", "balance_id", "currency"), pl.String),
    **dict.fromkeys(("principal", "price"), pl.Int64),
}


class Credit(Part):
    def plan(self) -> None:
        script = self.script
        self._seasoning = (3, 2, 3, 3, None, 3, 2)[self.scenario.seed % 7]
        script.settings += ['ledger = "credit"', 'bank_income_references = ["INCOME*"]']
        self._debts: dict[int, Debt] = {}
        self._sales: dict[date, list[Row]] = defaultdict(list)
        self._passed_over: dict[int, date] = {}
        """The balances that the daily sale leaves out, and until when."""
        self._sold_alone: dict[tuple[date, int], int | None] = {}
        """By day and balance, how much less than the price the buyer pays; None if nothing."""
        self._repaid_during_seasoning()
        self._payment_that_bounces()
        self._withdrawal = script.early_day()
        if self._seasoning:
            script.settings.append(f"seasoning_days = {self._seasoning}")
            script.expected["sales"] = "business_days"
            self.may_lose_a_file("sales")
            self._not_sold(self._seasoning)
            self._sold_twice()
            self._not_paid_for(self._seasoning)

    def _wire(self, customer: Row, amount: int, day: date) -> None:
        script = self.script
        entry = script.bank(day, amount, customer["currency"], "WIRE IN" if amount > 0 else "WIRE OUT")
        script.one_payment(script.post(script.transfer("wire", amount, customer), day), entry)

    def _borrower(self, day: date) -> tuple[Row, int]:
        """A customer whose only debt is one advance on this day."""
        customer, amount = self.script.cardless_customer(self.scenario.start - DAY), self.script.amount()
        self._wire(customer, -amount, day)
        return customer, amount

    def _repaid_during_seasoning(self) -> None:
        for share in (5, 1):
            customer, amount = self._borrower(day := self.script.early_day())
            self._wire(customer, amount // share + 1_00 * (share == 1), business_day_after(day))

    def _payment_that_bounces(self) -> None:
        day, customer, amount = self.script.early_day(), self.script.customer(), self.script.amount()
        self._wire(customer, amount, day)
        self._wire(customer, -amount, business_day_after(day, 2))

    def _not_sold(self, seasoning: int) -> None:
        customer, amount = self._borrower(day := self.scenario.start)
        overdue = business_day_after(day, seasoning) + DAY
        until = self.late_or_never(overdue)
        if self.has("RECEIVABLE_NOT_SOLD"):
            self._passed_over[customer["balance"]] = until
            self.script.alarm(
                "RECEIVABLE_NOT_SOLD", balance_id(customer["balance"]), customer["currency"], amount, overdue, until
            )

    def _sold_twice(self) -> None:
        """A sale of a debt that the customer does not have. It is paid for, and perhaps bought back."""
        script, day, principal = self.script, self.script.early_day(), self.script.amount()
        customer, until = script.cardless_customer(self.scenario.start - DAY), self.late_or_never(day)
        if self.has("RECEIVABLE_OVERSOLD"):
            for sold_on, amount in ((day, principal), (until, -principal)):
                self._offer(f"X{sold_on:%y%m%d}", sold_on, customer["currency"], {customer["balance"]: amount}, sold_on)
            script.difference(
                "RECEIVABLE_OVERSOLD", balance_id(customer["balance"]), customer["currency"], principal, day, until
            )

    def _not_paid_for(self, seasoning: int) -> None:
        for fault, short in (("TRANSFER_NOT_SETTLED", None), ("AMOUNT_MISMATCH", 250_00)):
            customer, _ = self._borrower(self.scenario.start)
            if self.has(fault):
                self._sold_alone[business_day_after(self.scenario.start, seasoning), customer["balance"]] = short

    def open(self, balances: pl.DataFrame) -> pl.DataFrame:
        """Cardholders start in debt, which is already sold if the bank sells."""
        script, eve, posted = self.script, self.scenario.start - DAY, pl.col("held")
        balances = balances.with_columns(
            posted * pl.when(pl.col("balance") < self.scenario.balances).then(-1).otherwise(1)
        )
        for balance, amount, currency in balances.select("balance", "held", "currency").iter_rows():
            part = "overpaid" if amount > 0 else "sold" if self._seasoning else "held"
            self._debts[balance] = Debt(currency, Counter({part: abs(amount)}))
            if part == "sold" and amount:
                sale = {"sale_id": "opening", "balance_id": balance_id(balance), "currency": currency}
                self._sales[eve].append(sale | {"principal": -amount, "price": -amount})
                script.accounts[FIRST_ACCOUNT, currency] -= amount
                script.move(eve, "receivables_sold", currency, -amount)
        return balances

    def book(self, day: date, postings: pl.LazyFrame, totals: list[Total]) -> None:
        script, sold_before = self.script, self._total("sold")
        # A ledger gives no order within a day. Debits come first, so that a day's payment can meet its fee.
        order = pl.col("amount") > 0, pl.col("transfer_type") != "card"
        rows = postings.filter(pl.col("repeat").is_null()).sort(*order, "id").collect().to_dicts()
        for posting in rows:
            if posting["amount"] > 0 and posting["transfer_type"] in ("ach", "wire", "check"):
                self._debts[posting["balance"]].payments.add(posting["amount"])
        for posting in rows:
            self._follow(posting, day)
        principals = self._sell(day) if self._seasoning and day in self.business_days else Counter[str]()
        for currency, sold in self._total("sold").items():
            script.move(day, "receivables_sold", currency, sold - sold_before[currency])
            # What customers pay on a sold debt is the buyer's.
            script.move(day, "program_funds", currency, principals[currency] - sold + sold_before[currency])
        if day in self.business_days[4::4]:
            for currency in self.scenario.currencies:
                if (income := script.figures["bank_income", currency]) > 0:
                    script.bank(day, -income, currency, "INTEREST TO BANK", f"INCOME{day:%m%d}")
                    script.move(day, "bank_income", currency, -income)
        if day == self._withdrawal and self.has("PROGRAM_FUNDS_OVERDRAWN"):
            taken = script.figures["program_funds", self.currency] + 5 * OPENING_FUNDS
            script.bank(day, -taken, self.currency, "PROGRAM REVENUE", "RESERVE SWEEP")

    def _follow(self, posting: Row, day: date) -> None:
        debt, amount, way = self._debts[posting["balance"]], abs(posting["amount"]), posting["transfer_type"]
        if posting["amount"] > 0 and way == "card":
            debt.refund(amount)
        elif posting["amount"] > 0:
            debt.repay(amount)
        elif way in ("program", "internal"):
            debt.charge(amount)
        elif way != "card" and amount in debt.payments:
            debt.undo_payment(amount)
        else:
            debt.lend(amount, posting["settlement_date"] or day)

    def _total(self, part: str) -> dict[str, int]:
        totals = dict.fromkeys(self.scenario.currencies, 0)
        for debt in self._debts.values():
            totals[debt.currency] += debt.owed[part]
        return totals

    def _sell(self, day: date) -> Counter[str]:
        """Sells what has seasoned, and returns the principal in each currency."""
        together: dict[str, dict[int, int]] = defaultdict(dict)
        principals: Counter[str] = Counter()
        for balance, debt in self._debts.items():
            seasoned = [since for since in debt.loans if business_day_after(since, self._seasoning or 0) <= day]
            if day < self._passed_over.get(balance, day) or not (principal := debt.sell(seasoned)):
                continue
            principals[debt.currency] += principal
            if (day, balance) in self._sold_alone:
                short = self._sold_alone[day, balance]
                self._offer(
                    f"A{balance}", day, debt.currency, {balance: principal}, day if short else NEVER, short or 0
                )
            else:
                together[debt.currency][balance] = principal
        for currency, sold in together.items():
            paid = business_day_after(day, self.chance(day).randrange(2))
            self._offer(f"S{day:%y%m%d}{currency}", day, currency, sold, paid)
        return principals

    def _offer(self, name: str, day: date, currency: str, sold: dict[int, int], paid: date, short: int = 0) -> None:
        """One sale, with its rows and its payment. The price has three days' interest at 18%."""
        script, sale_id = self.script, f"SALE-{name}"
        prices = {balance: principal + max(principal, 0) * 18 * 3 // 36_500 for balance, principal in sold.items()}
        for balance, principal in sold.items():
            row = {"sale_id": sale_id, "balance_id": balance_id(balance), "currency": currency}
            self._sales[day].append(row | {"principal": principal, "price": prices[balance]})
        price = sum(prices.values())
        script.move(day, "bank_income", currency, price - sum(sold.values()))
        reference = sale_id if short or self.chance(name).random() < 0.7 else None
        script.one_payment(script.bank(paid, price - short, currency, "RECEIVABLES PURCHASE", reference), sale_id)
        script.overdue_item("TRANSFER_NOT_SETTLED", sale_id, currency, -price, day, paid)
        if short:
            script.difference("AMOUNT_MISMATCH", sale_id, currency, -short, paid)

    def reports(self, day: date) -> Iterator[Report]:
        if self._seasoning and (day in self.business_days or day < self.scenario.start):
            yield Report(self.scenario, "sales", day, pl.LazyFrame(self._sales[day], schema=_SALES))

    def assess(self, day: date) -> None:
        script = self.script
        script.lent = self._total("held")
        spare = script.figures["program_funds", self.currency] - self._total("charges")[self.currency]
        spare += min(script.figures["conversion", self.currency], 0)
        if self.has("PROGRAM_FUNDS_OVERDRAWN") and day >= self._withdrawal and spare < 0:
            script.alarm("PROGRAM_FUNDS_OVERDRAWN", self.currency, self.currency, spare, day)
