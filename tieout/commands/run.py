"""`tieout run`"""

import atexit
import gc
from datetime import date

import click

from tieout.commands.shared import DAY, open_home


@click.command()
@click.option("--program", "programs", multiple=True, help="Only this program; may be repeated. [default: all]")
@click.option("--from", "first", type=DAY, help="The first day wanted. Stale days before it are done too.")
@click.option("--to", "last", type=DAY, help="The last day wanted. [default: the day of the newest file]")
def run(programs: tuple[str, ...], first: date | None, last: date | None) -> None:
    """Reconcile through Dagster, bringing stale days up to date."""
    # Imports make millions of objects that live to the end. Searching them for cycles costs a fifth of a run's start.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    home = open_home()
    from tieout.running import run_programs

    click.get_current_context().exit(run_programs(home, programs, first, last))
