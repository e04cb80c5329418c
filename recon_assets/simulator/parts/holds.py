"""A ledger that reports what is available and what is held."""

from datetime import date

import polars as pl

from recon_assets.simulator.business_days import DAY, NEVER
from recon_assets.simulator.parts.base import Part
from recon_assets.simulator.rows import balance_id
from recon_assets.simulator.script import Outstanding


class Holds(Part):
    def plan(self) -> None:
        script = self.script
        # A ledger that leaves the posted balance out cannot disagree with it.
        self._has_posted = script.random.random() < 0.7
        self._stale: list[Outstanding] = []
        for balance, days in zip(script.random.sample(range(self.scenario.balances), 2), (2, None), strict=True):
            day, hold, currency = script.early_day(), script.amount(10_00, 300_00), self.scenario.currency_of(balance)
            until, subject = day + days * DAY if days else NEVER, balance_id(balance)
            if self._has_posted and self.has("AVAILABLE_MISMATCH"):
                self._stale.append(Outstanding(currency, hold, day, until, day, "AVAILABLE_MISMATCH", subject, False))
        script.outstanding += self._stale

    def report_balances(self, day: date, balances: pl.LazyFrame) -> pl.LazyFrame:
        luck = (pl.col("balance_id").str.tail(8).cast(pl.Int64) * 7919 + day.toordinal() * 104_729) % 60_000
        held = pl.when(luck % 3 == 0).then(luck).when(luck % 3 == 1).then(0)
        available = pl.col("balance") - held.fill_null(0)
        for stale in self._stale:
            if stale.since <= day < stale.until:
                available -= (pl.col("balance_id") == stale.subject) * stale.amount
        balances = balances.with_columns(available=available, held=held)
        return balances if self._has_posted else balances.drop("balance")
