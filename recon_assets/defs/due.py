"""What automation should do for a program now.

Results never depend on the clock, so the clock decides only how far to reconcile. Nothing here takes a lock or writes.
"""

import time
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from recon_assets.pipeline.catalog import Catalog
from recon_assets.pipeline.landing import kind_of
from recon_assets.pipeline.plan import Plan
from recon_assets.pipeline.runner import Runner, read_catalog
from recon_assets.pipeline.stages import STAGE_OF
from recon_home.folders import FileInfo
from recon_home.home import Home

UPLOAD_PATIENCE = 900
"""For how many seconds uploads that never settle may hold a program up."""
_DAY = timedelta(1)


def last_due(catalog: Catalog, overdue: date) -> date:
    """The overdue day, or a later one if every expected file up to it has come."""
    day, newest = max(overdue, catalog.opening_day), catalog.newest or date.min
    while day < newest and all(use.status != "missing" for use in catalog.on(day + _DAY)):
        day += _DAY
    return day


@dataclass
class Outlook:
    """One look at a program's files and results."""

    home: Home
    program: str
    overdue: date

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.home, self.program, None, lambda _: None)

    @cached_property
    def new_files(self) -> dict[str, FileInfo]:
        return self.runner.intake.new_files()

    @cached_property
    def plan(self) -> Plan | None:
        """The days that are due, going by the files taken in so far."""
        return self.runner.plan(last_due(read_catalog(self.home, self.program), self.overdue))

    @property
    def is_uploading(self) -> bool:
        settled = time.time() - self.home.settings.settle_seconds
        return any(entry.modified > settled for entry in self.new_files.values())

    @property
    def has_files_for_due_days(self) -> bool:
        """A guess from the names, which only saves a run: a statement's dates are not known until it is read."""
        if (plan := self.plan) is None:
            return False
        days = (plan.catalog.named_day(str(kind_of(name)), name) for name in self.new_files)
        return any(day <= plan.last for day in days if day)

    @property
    def input_bytes(self) -> int:
        """The size of the new files, and of those behind days that have to be matched again."""
        sizes = {name: entry.size for name, entry in self.new_files.items()}
        if self.plan:
            stage = STAGE_OF["matches"]
            done = self.runner.find(self.plan, stage)
            stale = (day for day in self.plan.days(stage) if (stage.name, day) not in done)
            uses = (use for day in stale for use in self.plan.files[day] if use.status == "in_force")
            sizes = {use.arrival.name: use.arrival.size for use in uses if use.arrival} | sizes
        return sum(sizes.values())
