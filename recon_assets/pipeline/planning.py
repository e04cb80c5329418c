"""Works out how far a run goes, and which of its days are closed."""

from collections.abc import Iterable
from datetime import date

import sqlalchemy as sa

from recon_assets.pipeline.catalog import Catalog
from recon_assets.pipeline.decisions import engine_decisions
from recon_assets.pipeline.plan import Plan
from recon_assets.storage import decisions
from recon_assets.storage.arrivals import Arrival
from recon_assets.storage.closed_days import ClosedPeriod, read_signed_days
from recon_home.decision_index import LogEntry
from recon_home.snapshot import Snapshot
from recon_schemas.errors import RECORD_DAMAGED, UsageError
from recon_schemas.settings.program import Program


def make_plan(
    database: sa.Engine,
    head: Snapshot,
    settings: Program,
    arrivals: Iterable[Arrival],
    through: date | None,
    *,
    reconciled: date | None,
) -> Plan | None:
    """`reconciled` is the last day that was reconciled before."""
    log = decisions.read_log(database, head.program)
    period = ClosedPeriod.of(log)
    _require_closing_to_fit(head, period, log, settings)
    catalog = Catalog(head.program, settings, arrivals, decisions.in_force(log))
    # Days to come were reconciled only for a file dated ahead, and go when it is withdrawn.
    reconciled = reconciled and min(reconciled, max(date.today(), catalog.newest or date.min))
    last = max(filter(None, (through or catalog.newest, reconciled)), default=None)
    if last and settings.end_date:
        last = min(last, max(settings.end_date, catalog.newest or settings.end_date))
    last = max(filter(None, (last, period.through)), default=None)
    if last is None or last < settings.start_date:
        return None
    closed = read_signed_days(database, head.program, period.signatures)
    applied = {number for signed in closed.values() for number in signed.content["decisions"]}
    applied |= {d.id for d in engine_decisions(catalog.decided) if d.effective_date not in closed}
    return Plan(
        program=head.program,
        settings=settings,
        catalog=catalog,
        log=log,
        decisions=engine_decisions(log[number - 1] for number in sorted(applied)),
        last=last,
        period=period,
        closed=closed,
    )


def _require_closing_to_fit(head: Snapshot, period: ClosedPeriod, log: list[LogEntry], settings: Program) -> None:
    if head.closing_mark and all(entry.hash != head.closing_mark for entry in log):
        raise RECORD_DAMAGED.error(
            f"The lake knows of a decision on the closed days of {head.program} that the database lacks, so the "
            "database is from an older backup. Restore a newer one. With none, `tieout rebuild` goes on without "
            "that decision."
        )
    if period.closes and (first := period.closes[0].body["first"]) != str(settings.start_date):
        raise UsageError(
            f"{head.program} is closed from {first}, so its start_date cannot change. Put it back, or reopen the "
            "days by revoking the decisions that closed them."
        )
