"""`tieout run`"""

from __future__ import annotations

import atexit
import gc
import sys
import time
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

import click

from tieout.commands.shared import DAY, chosen_programs, open_home, tune_allocator

if TYPE_CHECKING:
    from recon_home.home import Home


@click.command()
@click.option("--program", "programs", multiple=True, help="Only this program; may be repeated. [default: all]")
@click.option("--from", "first", type=DAY, help="The first day wanted. Stale days before it are done too.")
@click.option("--to", "last", type=DAY, help="The last day wanted. [default: the day of the newest file]")
@click.option(
    "--due", is_flag=True, help="For one program: wait for uploads, and leave out a day whose files may yet come."
)
def run(programs: tuple[str, ...], first: date | None, last: date | None, due: bool) -> None:
    """Reconcile through Dagster, bringing stale days up to date."""
    if due and (last or len(programs) != 1):
        raise click.UsageError("--due takes one --program, and no --to.")
    _tune_process()
    home = open_home()
    from recon_schemas.errors import TieoutError
    from tieout.running import run_programs

    not_landed = _land_uploads(home, programs)
    if due:
        last = _last_due(home, programs[0])
    status = run_programs(home, programs, first, last)
    if not_landed:
        raise TieoutError(" ".join(not_landed))
    click.get_current_context().exit(status)


def _land_uploads(home: Home, programs: tuple[str, ...]) -> list[str]:
    """Those whose approval was cut short. Returns what keeps any from landing, which holds up no day."""
    from recon_assets.storage.uploads import land_uploads

    chosen = programs or chosen_programs(home, None)
    home.require_one_record()
    return [why for program in chosen for why in land_uploads(home, program).values()]


def _last_due(home: Home, program: str) -> date | None:
    """As far as the landing sensor would go, but never past the newest file. It takes the files in to find out."""
    from recon_assets.defs.due import UPLOAD_PATIENCE, Outlook, last_due
    from recon_assets.pipeline.runner import lock_program, read_catalog
    from recon_assets.review.figures.program import last_overdue

    overdue = last_overdue(home.settings.program(program), datetime.now(UTC))
    patience = time.monotonic() + UPLOAD_PATIENCE
    while Outlook(home, program, overdue).is_uploading and time.monotonic() < patience:
        time.sleep(1)
    with lock_program(home, program) as runner:
        runner.take_in()
        catalog = read_catalog(home, program)
        due = catalog.newest and min(last_due(catalog, overdue), catalog.newest)
        return max(filter(None, (due, runner.head.newest)), default=None)


def _tune_process() -> None:
    # Imports make millions of objects that live to the end. Searching them for cycles costs a fifth of a run's start.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # While Dagster is imported, the threads that read files must get the interpreter back soon after each step.
    sys.setswitchinterval(0.0005)
    tune_allocator()
