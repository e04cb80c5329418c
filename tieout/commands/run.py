"""`tieout run`"""

import atexit
import gc
import os
import sys
from datetime import date

import click

from tieout.commands.shared import DAY, open_home


@click.command()
@click.option("--program", "programs", multiple=True, help="Only this program; may be repeated. [default: all]")
@click.option("--from", "first", type=DAY, help="The first day wanted. Stale days before it are done too.")
@click.option("--to", "last", type=DAY, help="The last day wanted. [default: the day of the newest file]")
def run(programs: tuple[str, ...], first: date | None, last: date | None) -> None:
    """Reconcile through Dagster, bringing stale days up to date."""
    _tune_process()
    home = open_home()
    from tieout.running import run_programs

    click.get_current_context().exit(run_programs(home, programs, first, last))


def _tune_process() -> None:
    # Imports make millions of objects that live to the end. Searching them for cycles costs a fifth of a run's start.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # While Dagster is imported, the threads that read files must get the interpreter back soon after each step.
    sys.setswitchinterval(0.0005)
    # Polars' allocator then reuses what one stage frees in the next, where it would ask the kernel for more.
    arenas = max(1, (os.cpu_count() or 1) // 2)
    tuning = f"narenas:{arenas},oversize_threshold:0,dirty_decay_ms:2000,muzzy_decay_ms:0"
    os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, [tuning, os.environ.get("_RJEM_MALLOC_CONF")]))
