"""`python -m benchmarks.backfill`: a backfill sent to the UI's server, beside `tieout run` on the same days."""

import os
import shutil
import time
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.stopwatch import python
from recon_assets.simulator import Scenario, simulate
from tests.production.deployments import results, up

_START = date(2026, 3, 2)
_ALLOWANCE_SECONDS = 60
_CARD_KEY = "the benchmark's key, which guards nothing"
"""For both homes. Some ids look like card numbers, and each key gives them other stand-ins."""


@click.command()
@click.option("--programs", default=3, show_default=True)
@click.option("--days", default=30, show_default=True)
@click.option("--purchases", default=1000, show_default=True, help="A day, for each program.")
def main(programs: int, days: int, purchases: int) -> None:
    """Exits with 1 if the backfill takes more than twice the command, plus a minute."""
    names = [f"program{number}" for number in range(programs)]
    with TemporaryDirectory() as scratch:
        by_command, by_ui = Path(scratch, "command"), Path(scratch, "ui")
        by_command.mkdir()
        (by_command / "tieout.toml").write_text("deployment.automatic = false\n")
        for seed, name in enumerate(names):
            simulate(by_command, Scenario(name, seed, _START, days, purchases=purchases, balances=purchases // 2))
        shutil.copytree(by_command, by_ui)
        os.environ["TIEOUT_CARD_KEY"] = _CARD_KEY
        command = python("tieout", "run", "--home", by_command, TIEOUT_CARD_KEY=_CARD_KEY).wall

        with up(by_ui) as dagster:
            started = time.perf_counter()
            dagster.backfill([f"{_START + timedelta(day)}|{name}" for day in range(days) for name in names])
            statuses = dagster.await_backfills(1)
            backfill = time.perf_counter() - started
            runs = sum("dagster/backfill" in run["tags"] for run in dagster.runs())
        if statuses != ["COMPLETED_SUCCESS"] or any(results(by_ui, n) != results(by_command, n) for n in names):
            raise click.ClickException(f"The backfill ended {statuses[0]}, or its results are not the command's.")

    limit = 2 * command + _ALLOWANCE_SECONDS
    click.echo(f"{programs} programs x {days} days of {purchases:,} purchases")
    click.echo(f"tieout run   {command:6.1f} s")
    click.echo(f"UI backfill  {backfill:6.1f} s in {runs} runs, from launch to completion; the limit is {limit:.1f} s")
    raise SystemExit(backfill > limit)


if __name__ == "__main__":
    main()
