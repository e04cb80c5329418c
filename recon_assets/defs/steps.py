"""What every step does: becomes the program's writer, catches up, and keeps Dagster's view of partitions true."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import dagster as dg
from dagster._core.definitions.partitions.utils import get_tags_from_multi_partition_key

from recon_assets.defs.metadata import code_version, data_version, partition_metadata
from recon_assets.defs.partitions import partition_key
from recon_assets.pipeline.plan import Plan
from recon_assets.pipeline.progress import Progress, throttled
from recon_assets.pipeline.runner import Runner, lock_program
from recon_assets.pipeline.stage import Stage
from recon_assets.pipeline.stages import LAST_STAGE, STAGE_OF
from recon_assets.storage.results import Result
from recon_schemas.home import Home
from recon_schemas.tables import TABLES

THROUGH_TAG = "tieout/through"
"""A run with this tag also reconciles the days after its partitions, up to that date."""
TAKEN_IN_TAG = "tieout/files_taken_in"
"""The run's launcher has just taken the files in, so the run need not look for more."""

CHECKED_TABLES = {
    "roll_forward": "roll_forward",
    "card": "matches",
    "settlement": "open_items",
    "transfer": "open_items",
    "reference": "reference_findings",
    "fbo_proof": "fbo_proof",
}
"""The table on which each control is an asset check."""


@dataclass(frozen=True)
class Launch:
    """Where the steps work, and whom they tell of progress if not the run's log."""

    home: Path
    progress: Progress | None = None


@dataclass(frozen=True)
class Update:
    """One program, brought up to date as far as one stage."""

    runner: Runner
    plan: Plan | None
    results: dict[tuple[str, date], Result]

    def metadata(self, table: str, day: date) -> dict[str, object]:
        result = self.result(table, day)
        if self.plan is None or result is None:
            return {"dagster/partition_row_count": 0, "note": "The program is not live on this day."}
        return partition_metadata(table, result, self.plan, self.runner.parts)

    def result(self, table: str, day: date) -> Result | None:
        is_live = self.plan and day >= self.plan.settings.start_date
        return self.results.get((STAGE_OF[table].name, day)) if is_live else None

    def evaluations(self, day: date) -> Iterator[dg.AssetCheckEvaluation]:
        """How each control came out. One that could not run never passes; one that does not apply is not failed."""
        result = self.result("controls", day)
        rows = self.runner.parts.read("controls", result.tables["controls"]).rows() if result else []
        for control, status, open_breaks, waiting_for in rows or [
            (name, "not_live", 0, None) for name in CHECKED_TABLES
        ]:
            is_idle = status == "not_live" or (control == "reference" and status == "not_run" and not waiting_for)
            yield dg.AssetCheckEvaluation(
                asset_key=dg.AssetKey(CHECKED_TABLES[control]),
                check_name=f"{control}_control",
                partition=partition_key(self.runner.program, day),
                passed=status == "passed" or is_idle,
                severity=dg.AssetCheckSeverity.ERROR if status == "failed" else dg.AssetCheckSeverity.WARN,
                metadata={"status": "not_used" if is_idle else status, "open_breaks": open_breaks}
                | ({"waiting_for": waiting_for} if waiting_for else {}),
            )


@contextmanager
def update_program(
    launch: Launch, context: dg.OpExecutionContext, stage: Stage, program: str, days: list[date], take_in: bool
) -> Iterator[Update]:
    """Inside it, the step reports its own partitions. Whatever else changed on the way is reported for it."""
    home, tags = Home(launch.home), context.run.tags
    progress = launch.progress or throttled(context.log.info)
    try:
        with lock_program(
            home, program, context.run.run_id, lambda message: progress(f"{program}: {message}")
        ) as runner:
            if take_in and TAKEN_IN_TAG not in tags:
                runner.take_in(home.settings.settle_seconds)
            plan = runner.plan(max(days[-1], date.fromisoformat(tags.get(THROUGH_TAG, str(days[-1])))))
            update = Update(runner, plan, runner.update(plan, stage) if plan else {})
            own = {key.path[0] for key in context.selected_asset_keys}
            _report_caught_up(context, update, own, set(days))
            yield update
            runner.store.mark_reported(update.results.values())
    finally:
        home.database.dispose()


def _report_caught_up(context: dg.OpExecutionContext, update: Update, own: set[str], days: set[date]) -> None:
    """As events without a run, because a backfill counts every event of its runs towards its own progress."""
    checks_follow = context.run.asset_check_selection is None or bool(context.run.asset_check_selection)
    for result in update.results.values():
        if update.runner.store.is_reported(result) or not update.result(next(iter(result.tables)), result.day):
            continue
        update.runner.progress(f"telling Dagster of {result.day}")
        key = partition_key(update.runner.program, result.day)
        for table in result.tables:
            if table not in own or result.day not in days:
                versions = {
                    "dagster/data_version": data_version(table, result),
                    "dagster/data_version_is_user_provided": "true",
                    "dagster/code_version": code_version(TABLES[table]),
                }
                tags = versions | dict(get_tags_from_multi_partition_key(key))
                metadata = update.metadata(table, result.day)
                event = dg.AssetMaterialization(table, partition=key, metadata=metadata, tags=tags)  # type: ignore[arg-type]
                context.instance.report_runless_asset_event(event)
        if result.stage == LAST_STAGE.name and not (checks_follow and result.day in days):
            for evaluation in update.evaluations(result.day):
                context.instance.report_runless_asset_event(evaluation)
