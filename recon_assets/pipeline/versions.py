"""What is kept of one version of a day: its tables, and what it was made from."""

from datetime import date
from typing import Any

from recon_assets.engine import ENGINE_VERSION
from recon_assets.pipeline.known import Results
from recon_assets.pipeline.plan import Plan
from recon_assets.pipeline.stages import STAGES
from recon_assets.storage.digests import digest
from recon_assets.storage.results import Result
from recon_home.snapshot import StoredDay


def as_stored(stages: list[Result]) -> StoredDay:
    tables = {table: [part.path for part in parts] for r in stages for table, parts in r.tables.items() if parts}
    return StoredDay(fingerprint=digest([result.fingerprint for result in stages]), tables=tables)


def provenance(plan: Plan, results: Results, day: date) -> dict[str, Any]:
    """What a version of a day was made from. The first day's includes the opening files."""
    uses = plan.files[day] + (plan.files[plan.catalog.opening_day] if day == plan.settings.start_date else [])
    facts: dict[str, Any] = {
        "files": {use.arrival.name: use.arrival.sha256 for use in uses if use.arrival and use.status == "in_force"},
        "decisions": [decision.id for decision in plan.decisions if decision.effective_date == day],
    }
    if signed := plan.closed.get(day):
        stages = {name: result["fingerprint"] for name, result in signed.content["results"].items()}
        return facts | {name: signed.content[name] for name in ("engine_version", "settings")} | {"stages": stages}
    stages = {name: results.fingerprints[name, day] for name in STAGES if (name, day) in results}
    return facts | {"engine_version": ENGINE_VERSION, "settings": plan.inputs(day).recorded_settings, "stages": stages}
