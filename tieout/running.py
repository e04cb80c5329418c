"""`tieout run`: a Dagster run for each program that has anything stale, then a summary."""

import gc
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date
from functools import cache, partial
from importlib import import_module

from recon_assets.pipeline.catalog import Catalog
from recon_assets.pipeline.plan import Plan
from recon_assets.pipeline.renames import describe_orphan, orphaned_programs
from recon_assets.pipeline.runner import Runner, lock_program, read_catalog
from recon_assets.pipeline.strays import MAX_SILENCE
from recon_assets.pipeline.undated import describe_stray
from recon_assets.progress import Progress, throttled
from recon_assets.storage.arrivals import Arrival, read_arrivals
from recon_assets.storage.decisions import mend_index
from recon_home.home import Home
from recon_home.runs import timed_run
from recon_schemas.break_codes import CLOSED_PERIOD_CHANGE, STRAY_FILE
from recon_schemas.errors import UsageError
from recon_schemas.settings.calendars import public_holidays
from tieout.commands.shared import FILE_TROUBLE, chosen_programs, say
from tieout.failures import describe_failure, describe_problems
from tieout.summary import file_trouble, summarise, unread_places

_LISTED = 20

Execute = Callable[[Runner, Plan], None]


def run_programs(
    home: Home, programs: Sequence[str] | None = None, first: date | None = None, last: date | None = None
) -> int:
    """Returns the exit status. One program's failure does not stop the others."""
    if first and last and first > last:
        raise UsageError(f"--from {first} is after --to {last}.")
    for program in programs or ():
        home.settings.program(program)
    chosen = programs or chosen_programs(home, None)
    home.require_one_record()
    for orphan in orphaned_programs(home):
        say(describe_orphan(orphan))
    progress, statuses = throttled(say), {0}
    with ExitStack() as stack:

        @cache
        def dagster() -> Execute:
            """Started only if there is work for it, since that takes a second or two."""
            _import_dagster()
            from recon_assets.defs.instance import open_instance
            from tieout.definitions import execute

            return partial(execute, stack.enter_context(open_instance(home)), progress=progress)

        for program in chosen:
            try:
                with timed_run(home.database, program):
                    statuses.add(_run_program(home, program, first, last, progress, dagster))
            except Exception as error:
                message, status = describe_failure(error)
                say(f"Error: {program}: {message}")
                statuses.add(status)
    return next(status for status in (1, 2, FILE_TROUBLE, 0) if status in statuses)


@cache
def _import_dagster() -> None:
    """It makes a million objects that live to the end. Searching them for cycles would take a tenth of a second."""
    gc.disable()
    try:
        import_module("tieout.definitions")
        gc.freeze()
    finally:
        gc.enable()


def _run_program(
    home: Home, program: str, first: date | None, last: date | None, progress: Progress, dagster: Callable[[], Execute]
) -> int:
    if wrong := mend_index(home.database, program):
        say(f"{program}: the index of decisions differed from the log at entry {wrong[0]}, and was made again.")
    with lock_program(home, program, progress=lambda message: progress(f"{program}: {message}")) as runner:
        return _bring_up_to_date(runner, first, last, dagster)


def _bring_up_to_date(runner: Runner, first: date | None, last: date | None, dagster: Callable[[], Execute]) -> int:
    home, program = runner.home, runner.program
    runner.sweep()
    # Reading files and starting Dagster both take seconds, and Polars does not hold the interpreter's lock.
    if runner.intake.has_deliveries:
        import_module("pandera.polars")  # Not in the thread, as it shares modules with Dagster.
        with ThreadPoolExecutor(1) as background:
            taking_in = background.submit(runner.read_new_files)
            dagster()
            public_holidays(home.settings.program(program).calendar)  # Its imports take a fifth of a second.
            taking_in.result()
    else:
        runner.read_new_files()
    for mended in runner.mended[:_LISTED]:
        say(f"{program}: {mended}")
    if unread := unread_places(home, program):
        say(unread)
    if last and last < (start := home.settings.program(program).start_date):
        say(f"{program}: nothing to reconcile: it starts on {start}, after --to.")
        return 0
    plan = runner.plan(last)
    if plan is None:
        say(f"{program}: nothing to reconcile: no file is dated on or after its start date.")
        catalog = read_catalog(home, program)
        trouble = _rejected_files(home, program) + _stray_files(catalog, None)
        return _report(trouble, catalog.files_with_status("reader_failed"))
    # Files dated ahead of the clock are a rehearsal, in which later days can be missing too.
    newest = plan.catalog.newest or date.min
    horizon = newest + MAX_SILENCE if newest > date.today() else date.today()
    if last and last > max(horizon, runner.head.newest or date.min):
        raise UsageError(f"--to {last} is in the future, and after the newest file.")
    from webhook_assets.announce import is_announced  # Here, so that reading files does not wait for its imports.

    if not (runner.is_current(plan) and is_announced(home, program)):
        dagster()(runner, plan)

    snapshot = runner.head
    day = min(last or plan.last, plan.last)
    say(summarise(snapshot, first, day, plan.settings.on(day)))
    for held in snapshot.undated_breaks().filter(CLOSED_PERIOD_CHANGE.rows).to_dicts():
        say(f"{held['code']} {held['subject']}\n{held['cause']}\n{held['remedy']}")
    trouble = file_trouble(snapshot, plan.catalog, day) + _stray_files(plan.catalog, plan.last)
    status = _report(trouble, plan.catalog.files_with_status("reader_failed", day))
    runner.require_nothing_lost()
    return status


def _stray_files(catalog: Catalog, last: date | None) -> list[str]:
    strays = catalog.strays(last)[:_LISTED]
    return [f"{STRAY_FILE.name} {use.subject}\n{describe_stray(use)} {STRAY_FILE.remedy}" for use in strays]


def _rejected_files(home: Home, program: str) -> list[str]:
    return [describe_problems(file) for file in read_arrivals(home.database, program) if file.rejected and file.present]


def _report(file_messages: list[str], failed: list[Arrival]) -> int:
    """Returns the exit status. A reader's failure is Tieout's own, so it is not the status of a bad file."""
    for message in (*file_messages, *map(describe_problems, failed)):
        say(message)
    return 1 if failed else FILE_TROUBLE if file_messages else 0
