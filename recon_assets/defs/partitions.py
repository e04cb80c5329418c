"""Every table is partitioned by program and business date."""

from datetime import date, datetime, timedelta

import dagster as dg

from recon_schemas.settings import Settings


def program_days(settings: Settings, through: date | None = None) -> dg.MultiPartitionsDefinition:
    """From the earliest start date to the last day that is over, or to `through` if that is later."""
    programs = settings.programs.values()
    zones = [program.time_zone for program in programs]
    zone = max(zones, key=lambda zone: datetime.now(zone).utcoffset() or timedelta(), default=None)
    today = datetime.now(zone).date()
    first = min([today - timedelta(1), *(program.start_date for program in programs)])
    days = dg.DailyPartitionsDefinition(
        start_date=str(first),
        timezone=zone.key if zone else "UTC",
        end_offset=max((through - today).days + 1, 0) if through else 0,
    )
    return dg.MultiPartitionsDefinition(
        {"date": days, "program": dg.StaticPartitionsDefinition(list(settings.programs))}
    )


def partition_key(program: str, day: date) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"date": str(day), "program": program})


def days_by_program(keys: list[str]) -> dict[str, list[date]]:
    days: dict[str, list[date]] = {}
    for key in sorted(keys):
        day, _, program = key.partition("|")
        days.setdefault(program, []).append(date.fromisoformat(day))
    return days
