"""The few things that are written out one by one: wires, bank entries and faults, with what each should show as."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from random import Random
from typing import Any, NamedTuple

import polars as pl

from recon_assets.simulator.business_days import DAY, NEVER, business_day_after, is_business_day
from recon_assets.simulator.purchases import ROWS_A_STORY
from recon_assets.simulator.rows import MERCHANTS, ROW, item_id
from recon_assets.simulator.scenario import Scenario

Row = dict[str, Any]
Batch = tuple[str, str, date]
"""Network, currency and date."""

OPENING_FUNDS = 50_000_00
FIRST_ACCOUNT, SECOND_ACCOUNT = "1001", "3003"


@dataclass(frozen=True)
class Outstanding:
    """Money that is in transit from `since`, a break from `breaks_on`, and gone on `until`."""

    currency: str
    amount: int
    since: date
    until: date = NEVER
    breaks_on: date = NEVER
    code: str = ""
    subject: str = ""
    in_proof: bool = True


class BankEntry(NamedTuple):
    entry_id: str
    amount: int
    currency: str
    reference: str
    description: str
    account: str


class Suspended(NamedTuple):
    """A row of the list of non-posted cash, and the days on which it is listed."""

    transaction_id: str
    amount: int
    currency: str
    transfer_type: str
    reference: str
    since: date
    until: date


class Script:
    """All that is decided before the first day is played."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.random = Random(scenario.seed)
        self.rows: list[Row] = []
        self.entries: dict[date, list[BankEntry]] = defaultdict(list)
        self.outstanding: list[Outstanding] = []
        self.funding: dict[Batch, date] = {}
        """The batches that the bank funds late, or never."""
        self.overstated_totals: dict[Batch, int] = {}
        self.misreported: list[tuple[int, int | None, date, date]] = []
        """Balance, by how much (None if it is left out), from when and until when."""
        self.gaps: dict[tuple[date, str], int] = {}
        self.opening_funds = dict.fromkeys(scenario.currencies, OPENING_FUNDS)
        """As the settings state them."""
        self.spoiled: dict[tuple[str, date], str] = {}
        """The file faults, by kind and date."""
        self.cardless: dict[int, tuple[date, int]] = {}
        """The balances that no card draws on: when each is first reported, and its opening."""
        self.payments: list[set[str]] = []
        """The ids of the transfers, batches and entries that are one movement of money. A match stays within one."""
        self.customers_references: set[str] = set()
        """Those that look like the program's own, and are not."""
        self.joint_funding: set[date] = set()
        """The days on which one entry funds all the networks."""
        self.imitated_batches: set[Batch] = set()
        """Those for whose worth a check is paid."""
        self.short_batches: dict[Batch, bool] = {}
        """Those that are funded a cent short, and whether the entry quotes the batch."""
        self.accounts = {(FIRST_ACCOUNT, currency): OPENING_FUNDS for currency in scenario.currencies}
        """What the bank holds, by account and currency. It runs on as the days are played."""
        self.figures = Counter({("program_funds", currency): OPENING_FUNDS for currency in scenario.currencies})
        """The figures of the proof that carry over from day to day, by name and currency. They run on too."""
        self.moves: dict[date, Counter[tuple[str, str]]] = defaultdict(Counter)
        """What each day adds to those."""
        self.lent: dict[str, int] = {}
        """On a credit ledger: the receivables that the bank holds, by currency."""
        self.suspended: list[Suspended] = []
        self.roles: dict[str, str] = {}
        self.windows: dict[str, int] = {}
        self.expected: dict[str, str] = {}
        self.settings: list[str] = []
        """Further lines of the program's settings."""
        self.spent_uncollected: list[tuple[str, int, date, date]] = []
        """Currency, amount, from when and until when."""
        self._round_amounts = [thousands * 1_000_00 for thousands in (1, 2, 3, 5, 7, 8, 9)]
        self._stories = 0
        self._amounts: set[int] = set()

    def number(self) -> int:
        self._stories += 1
        return self._stories * ROWS_A_STORY

    def amount(self, low: int = 2_000_00, high: int = 3_000_00) -> int:
        """Larger than any purchase and never given twice, so that it can pair with nothing else."""
        amount = self.random.randrange(low, high)
        while amount in self._amounts:
            amount += 1
        self._amounts.add(amount)
        return amount

    def round_amount(self) -> int:
        """Whole thousands, and never given twice."""
        return self._round_amounts.pop(self.random.randrange(len(self._round_amounts)))

    def group(self) -> str:
        return f"ACHX{self.number():08d}"

    def one_payment(self, *item_ids: str) -> None:
        self.payments.append(set(item_ids))

    def early_day(self) -> date:
        """A business day after the first, early enough for a fault to become a break if the scenario is long enough."""
        days = [day for day in self.scenario.dates[1:] if is_business_day(day)] or [self.scenario.last + DAY]
        return self.random.choice([day for day in days if self.overdue(day) < self.scenario.last] or days[:1])

    def overdue(self, day: date) -> date:
        return self.scenario.due(day) + DAY

    def soon(self, day: date) -> date:
        """The same business day, or the next."""
        return business_day_after(day, self.random.randrange(2))

    def customer(self, balance: int | None = None) -> Row:
        balance = self.random.randrange(self.scenario.balances) if balance is None else balance
        return {"balance": balance, "currency": self.scenario.currency_of(balance)}

    def customer_in_first_currency(self) -> Row:
        cycle = len(self.scenario.currency_cycle)
        return self.customer(self.random.randrange(self.scenario.balances // cycle) * cycle)

    def cardless_customer(self, since: date, opening: int = 0) -> Row:
        balance = self.scenario.balances + len(self.cardless)
        self.cardless[balance] = since, opening
        return self.customer(balance)

    def purchase(self, day: date) -> Row:
        """What the two sides of a new purchase have in common. It is in no file yet."""
        number, customer = self.number(), self.customer()
        return customer | {
            "amount": -self.amount(),
            "transfer_type": "card",
            "type": "purchase",
            "transaction_date": day,
            "arn": number,
            "network_txn_id": number,
            "auth_code": self.random.randrange(1, 10**6),
            "merchant": self.random.choice(MERCHANTS[1:]),
            "network": self.scenario.network_of(customer["balance"]),
            "pair": number,
            "id": number,
        }

    def transfer(self, transfer_type: str, amount: int, customer: Row | None = None) -> Row:
        kind = "transfer" if transfer_type == "internal" else "deposit" if amount > 0 else "withdrawal"
        row = {"id": self.number(), "amount": amount, "transfer_type": transfer_type, "type": kind}
        return (customer or self.customer()) | row

    def post(self, item: Row, day: date, **changes: object) -> str:
        settles = day if self.scenario.network_files == "totals" and item["transfer_type"] == "card" else None
        return self._add({"transaction_date": day, "settlement_date": settles} | item | changes, "ledger", day)

    def clear(self, item: Row, day: date, **changes: object) -> str:
        return self._add(item | {"id": item["id"] + 8, "interchange": -item["amount"] // 100} | changes, "network", day)

    def matched_purchase(self, day: date) -> Row:
        """A new purchase that is posted and cleared on this day."""
        purchase = self.purchase(day)
        self.post(purchase, day, matched_on=day)
        self.clear(purchase, day, matched_on=day)
        return purchase

    def _add(self, row: Row, side: str, day: date) -> str:
        self.rows.append(row | {"side": side, "day": day})
        return item_id(side, row["id"])

    def bank(
        self,
        day: date,
        amount: int,
        currency: str,
        description: str,
        reference: str | None = None,
        account: str = FIRST_ACCOUNT,
    ) -> str:
        """An entry on the statement. Its id follows from its content, so that faults elsewhere leave it alone."""
        if not is_business_day(day) and day <= self.scenario.last:
            raise RuntimeError(f"the simulator put a bank entry on {day}, when the bank is closed")
        number = Random(f"{day} {amount} {currency} {description} {reference}").getrandbits(60)
        # Bank formats allow an entry's id 16 characters.
        entry = BankEntry(
            entry_id=item_id("bank", number)[:16],
            amount=amount,
            currency=currency,
            reference=reference or f"FED{number % 10**8:08d}",
            description=description,
            account=account,
        )
        self.entries[day].append(entry)
        return entry.entry_id

    def in_transit(self, currency: str, amount: int, since: date, until: date) -> None:
        if since < until:
            self.outstanding.append(Outstanding(currency, amount, since, until))

    def overdue_item(
        self,
        code: str,
        subject: str,
        currency: str,
        amount: int,
        since: date,
        until: date = NEVER,
        window_days: int | None = None,
    ) -> None:
        overdue = business_day_after(since, window_days or self.scenario.window_days) + DAY
        self.outstanding.append(Outstanding(currency, amount, since, until, overdue, code, subject))

    def difference(self, code: str, subject: str, currency: str, amount: int, since: date, until: date = NEVER) -> None:
        self.outstanding.append(Outstanding(currency, amount, since, until, since, code, subject))

    def alarm(
        self, code: str, subject: str, currency: str, amount: int, since: date, until: date | None = None
    ) -> None:
        """A break that holds no money. It stands for one day, unless it has an end."""
        self.outstanding.append(Outstanding(currency, amount, since, until or since + DAY, since, code, subject, False))

    def move(self, day: date, figure: str, currency: str, amount: int) -> None:
        self.moves[max(day, self.scenario.start)][figure, currency] += amount

    def suspend(self, row: Suspended, until: date) -> None:
        """Lists cash as non-posted. It may be posted, on `until`, before it leaves the list."""
        self.suspended.append(row)
        self.move(row.since, "non_posted", row.currency, row.amount)
        self.move(until, "non_posted", row.currency, -row.amount)

    def batch_of(self, purchase: Row, day: date) -> Batch:
        return purchase["network"], self.scenario.settles_in(purchase["currency"]), day

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: [row.get(name) for row in self.rows] for name in ROW}, schema=ROW)
