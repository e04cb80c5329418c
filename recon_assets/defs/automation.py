"""The landing sensor and the daily schedule.

The sensor has no run keys, which a failed run would use up. It asks for a run for as long as anything is stale.
"""

import json
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from recon_assets.defs.due import UPLOAD_PATIENCE, Outlook
from recon_assets.defs.liveness import JOB, RUN_LOCK, is_ours
from recon_assets.defs.partitions import partition_key
from recon_assets.defs.run_tags import PROGRAM_TAG, THROUGH_TAG, reach_of, size_tags
from recon_assets.defs.served_home import ServedHome
from recon_assets.engine import ENGINE_VERSION
from recon_assets.pipeline.landing import landed
from recon_assets.pipeline.notices import NoticeQueue, count_notices
from recon_assets.pipeline.runner import lock_program, read_catalog
from recon_assets.progress import throttled
from recon_assets.review.figures.program import last_overdue
from recon_assets.storage.arrivals import read_arrivals
from recon_assets.storage.digests import digest
from recon_assets.storage.uploads import land_uploads
from recon_home.decision_index import last_entry_needing_a_run
from recon_home.home import Home
from recon_home.runs import timed_run
from recon_schemas.settings import Settings

INTAKE_JOB = "take_in_files"
QUEUE_SECONDS = 5
TICK_SECONDS = 20
"""The sensor starts on no further program after this long. Those it left come first in the next tick."""
RETRY_SECONDS = (10, 30, 60, 120, 300, 900)
_SCHEDULE_FIRST = timedelta(minutes=2)
"""The sensor's clock is behind by this, so that it takes up only the cutoffs that the schedule missed."""

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_NOTHING_DUE = "up to date, until the next day has all its files or passes its cutoff"


@dataclass
class _Memory:
    """What the sensor keeps of a program in its cursor. Losing it costs one full check."""

    signature: str = ""
    looked_at: float = 0
    quiet_until: float = 0
    """Until then there is nothing to do, unless the signature changes."""
    attempts: int = 0
    uploading_since: float | None = None


@dataclass(frozen=True)
class Automation:
    path: Path
    partitions: dg.MultiPartitionsDefinition
    is_announced: Callable[[Home, str], bool]

    def intake_job(self) -> dg.JobDefinition:
        @dg.op(required_resource_keys={RUN_LOCK})
        def take_in(context: dg.OpExecutionContext) -> None:
            with ServedHome(self.path) as home:
                for name in home.settings.chosen(context.run.tags.get(PROGRAM_TAG)):
                    with (
                        lock_program(home, name, context.run.run_id, throttled(context.log.info)) as runner,
                        timed_run(home.database, name),
                    ):
                        runner.take_in(home.settings.settle_seconds)
                    context.log.info(f"{name}: the newest file is of {read_catalog(home, name).newest}.")

        @dg.job(name=INTAKE_JOB, description="Reads new files, to learn whether they complete a day.")
        def job() -> None:
            take_in()

        return job

    def sensor(self, settings: Settings, jobs: list[Any]) -> dg.SensorDefinition:
        lists_a_bucket = settings.landing.startswith("s3://") and not settings.deployment.queue_url

        @dg.sensor(
            description="Starts a run when a file has landed and settled, when a cutoff was missed, when a decision or "
            "a setting makes days stale, and when a run has failed.",
            jobs=jobs,
            minimum_interval_seconds=30 if lists_a_bucket else 1,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        def landing(context: dg.SensorEvaluationContext) -> dg.SensorResult:
            with ServedHome(self.path) as home:
                if not home.settings.deployment.automatic:
                    return dg.SensorResult(skip_reason="`deployment.automatic` is false in tieout.toml.")
                return self._tick(context, home)

        return landing

    def schedules(self, settings: Settings) -> Iterator[dg.ScheduleDefinition]:
        """One for each cutoff and time zone."""
        groups = defaultdict(list)
        for name, program in settings.programs.items():
            groups[program.cutoff.hour, program.cutoff.minute, program.time_zone.key].append(name)
        for (hour, minute, zone), programs in groups.items():
            yield dg.ScheduleDefinition(
                name=f"daily_{hour:02}{minute:02}_" + re.sub(r"\W", "_", zone.replace("+", "_plus_")),
                description=f"At the cutoff, reconciles yesterday with the files that came: {', '.join(programs)}.",
                cron_schedule=f"{minute} {hour} * * *",
                execution_timezone=zone,
                job_name=JOB,
                execution_fn=partial(self._at_cutoff, programs),
                default_status=dg.DefaultScheduleStatus.RUNNING,
            )

    def _at_cutoff(self, programs: list[str], context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest]:
        """A program whose files are still uploading, or that cannot be checked, is left to the sensor."""
        day = context.scheduled_execution_time.date() - timedelta(1)
        with ServedHome(self.path) as home:
            for program in self._programs(home) if home.settings.deployment.automatic else ():
                outlook, settings = Outlook(home, program, day), home.settings.program(program)
                is_live = settings.start_date <= day <= (settings.end_date or day)
                try:
                    if program in programs and is_live and not outlook.is_uploading:
                        yield self._reconcile(outlook, day).with_replaced_attrs(run_key=f"{day}|{program}")
                except Exception:
                    context.log.exception(f"{program} could not be checked.")

    def _tick(self, context: dg.SensorEvaluationContext, home: ServedHome) -> dg.SensorResult:
        started, stored = time.time(), json.loads(context.cursor or "{}")
        memories = {program: _Memory(**stored.get(program, {})) for program in self._programs(home)}
        if home.settings.deployment.queue_url:
            _drain_queue(context, home)
        requests, waits, busy = [], [], _busy(context.instance, home)
        for program, memory in sorted(memories.items(), key=lambda item: item[1].looked_at):
            if time.time() - started > TICK_SECONDS:
                break
            memory.looked_at = time.time()
            try:
                outcome = "a run is under way" if program in busy else self._look(context, home, program, memory)
            except Exception:
                context.log.exception(f"{program} could not be checked.")
                outcome = "could not be checked; see the tick's log"
                if memory.looked_at >= memory.quiet_until:  # A run meets the same trouble, and raises an alarm.
                    outcome = _with_back_off(memory, _take_in(home, program, 0))
            if isinstance(outcome, dg.RunRequest):
                requests.append(outcome)
            else:
                waits.append(f"{program}: {outcome}.")
        if home.mistake:
            waits.insert(0, f"The last good settings are in use, because {home.mistake}")
        cursor = json.dumps({program: vars(memory) for program, memory in memories.items()})
        return dg.SensorResult(requests, None if requests else " ".join(waits) or "No program.", cursor)

    def _look(
        self, context: dg.SensorEvaluationContext, home: Home, program: str, memory: _Memory
    ) -> dg.RunRequest | str:
        """The run that the program needs, or why it needs none."""
        for trouble in land_uploads(home, program).values():
            context.log.warning(trouble)
        now = memory.looked_at
        overdue = last_overdue(home.settings.program(program), datetime.fromtimestamp(now, UTC) - _SCHEDULE_FIRST)
        outlook = Outlook(home, program, overdue)
        latest = next(iter(context.instance.get_runs(dg.RunsFilter(tags={PROGRAM_TAG: program}), limit=1)), None)
        has_failed = latest is not None and latest.is_failure
        if (signature := _signature(outlook)) != memory.signature:
            memory.signature, memory.quiet_until, memory.attempts = signature, 0, 0
        if now < memory.quiet_until and (memory.attempts or not has_failed):
            return "pausing after a run" if memory.attempts else _NOTHING_DUE

        # A run in the middle of a delivery would report the files still to come as missing.
        memory.uploading_since = (memory.uploading_since or now) if outlook.is_uploading else None
        if memory.uploading_since and now - memory.uploading_since < UPLOAD_PATIENCE:
            return "waiting for uploads to settle"
        if plan := outlook.plan:
            is_current = outlook.runner.is_current(plan) and self.is_announced(home, program)
            if (
                not is_current
                or outlook.has_files_for_due_days
                or (has_failed and latest and latest.job_name != INTAKE_JOB)
            ):
                return _with_back_off(memory, self._reconcile(outlook, plan.last))
        if outlook.new_files or has_failed:
            return _with_back_off(memory, _take_in(home, program, outlook.input_bytes))
        memory.quiet_until, memory.attempts = now + home.settings.deployment.listing_seconds, 0
        return _NOTHING_DUE

    def _programs(self, home: Home) -> list[str]:
        """A program that was just added has no partitions until the code location is reloaded."""
        known = self.partitions.get_partitions_def_for_dimension("program").get_partition_keys()
        return [program for program in home.settings.programs if program in known]

    def _reconcile(self, outlook: Outlook, day: date) -> dg.RunRequest:
        dates = self.partitions.get_partitions_def_for_dimension("date")
        last_partition = date.fromisoformat(str(dates.get_last_partition_key()))
        tags = {PROGRAM_TAG: outlook.program} | ({THROUGH_TAG: str(day)} if day > last_partition else {})
        return dg.RunRequest(
            job_name=JOB,
            partition_key=partition_key(outlook.program, min(day, last_partition)),
            tags=tags | size_tags(outlook.home.settings, outlook.input_bytes),
        )


def _take_in(home: Home, program: str, input_bytes: int) -> dg.RunRequest:
    return dg.RunRequest(job_name=INTAKE_JOB, tags={PROGRAM_TAG: program} | size_tags(home.settings, input_bytes))


def _with_back_off(memory: _Memory, request: dg.RunRequest) -> dg.RunRequest:
    """Each run that changes nothing lengthens the wait for the next."""
    memory.quiet_until = memory.looked_at + RETRY_SECONDS[min(memory.attempts, len(RETRY_SECONDS) - 1)]
    memory.attempts += 1
    return request


def _busy(instance: dg.DagsterInstance, home: Home) -> set[str]:
    runs = list(filter(is_ours, instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))))
    # A queued backfill may be waiting behind other programs' backfills, for hours.
    runs = [run for run in runs if not (run.status == dg.DagsterRunStatus.QUEUED and "dagster/backfill" in run.tags)]
    return {program for run in runs for program in reach_of(run.tags, home.settings)}


def _drain_queue(context: dg.SensorEvaluationContext, home: Home) -> None:
    try:
        for refusal in NoticeQueue(home).drain(QUEUE_SECONDS):
            context.log.warning(refusal)
    except Exception:
        context.log.exception("The queue could not be read. Files are still found by the periodic listing.")


def _signature(outlook: Outlook) -> str:
    """Changes with whatever can call for a run, and is far cheaper than checking every day's results."""
    home, program = outlook.home, outlook.program
    is_announced_by_queue = home.settings.deployment.queue_url
    return digest(
        ENGINE_VERSION,
        home.settings.model_dump(mode="json", include={"landing": True, "lake": True, "programs": {program}}),
        [(other.fbo_accounts, other.accounts) for other in home.settings.programs.values()],
        outlook.overdue,
        count_notices(home.database, program) if is_announced_by_queue else landed(home, program),
        [(arrival.id, arrival.stamp, arrival.present) for arrival in read_arrivals(home.database, program)],
        last_entry_needing_a_run(home.database, program),
        [entry.fingerprint for entry in outlook.runner.head.days.values()],
    )[:16]
