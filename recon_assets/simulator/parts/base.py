"""The points at which a part can join in a simulated day."""

from collections.abc import Iterator
from datetime import date
from random import Random

import polars as pl

from recon_assets.simulator.business_days import NEVER, business_day_after, is_business_day
from recon_assets.simulator.reports import Report, Total
from recon_assets.simulator.script import Script


class Part:
    def __init__(self, script: Script) -> None:
        self.script, self.scenario = script, script.scenario
        self.currency = script.scenario.currencies[0]
        self.business_days = [day for day in script.scenario.dates if is_business_day(day)]

    def plan(self) -> None:
        """Adds its settings and its stories to the script."""

    def open(self, balances: pl.DataFrame) -> pl.DataFrame:
        """The balances on the day before the start."""
        return balances

    def clear(self, day: date, records: pl.LazyFrame) -> pl.LazyFrame:
        """The day's network records."""
        return records

    def book(self, day: date, postings: pl.LazyFrame, totals: list[Total]) -> None:
        """Follows the day's postings and batches. It may still add to the day's statement."""

    def report_balances(self, day: date, balances: pl.LazyFrame) -> pl.LazyFrame:
        """The rows of the day's balances file."""
        return balances

    def reports(self, day: date) -> Iterator[Report]:
        """Its own files of a day, which may be the day before the start."""
        return iter(())

    def assess(self, day: date) -> None:
        """Adds to the script what stands on this day alone, once the statement is booked."""

    def may_lose_a_file(self, kind: str) -> None:
        """Half the time, the file that a scenario leaves out is of this kind."""
        for other, day in list(self.script.spoiled):
            if self.script.spoiled[other, day] == "FILE_MISSING" and self.chance("lost").random() < 0.5:
                self.script.spoiled[kind, day] = self.script.spoiled.pop((other, day))

    def has(self, fault: str) -> bool:
        return fault in self.scenario.faults

    def late_or_never(self, overdue: date) -> date:
        """When a fault that shows on this day is put right."""
        return self.script.random.choice([business_day_after(overdue), NEVER])

    def chance(self, *about: object) -> Random:
        """For a choice that is made while the days are played, and that no other choice may shift."""
        return Random(f"{self.scenario.seed} {type(self).__name__} {about}")
