"""Options and output that several commands have in common."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from recon_schemas.errors import UsageError

if TYPE_CHECKING:
    import polars as pl

    from recon_assets.casework.decisions import RecordedDecision
    from recon_assets.casework.service import Casework
    from recon_home.home import Home

FILE_TROUBLE = 3
"""The exit status for: done, but a file was missing or rejected."""


def _remember_home(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        ctx.meta["home"] = path


HOME_OPTION = click.Option(
    ["--home"],
    type=click.Path(file_okay=False, path_type=Path),
    expose_value=False,
    is_eager=True,
    callback=_remember_home,
    help="The deployment's folder. [default: TIEOUT_HOME, else the current folder]",
)


def named_home() -> Path | None:
    """The value of `--home`, if it was given."""
    return click.get_current_context().meta.get("home")


def open_home() -> Home:
    """The home that the command works on, with its settings checked."""
    from recon_home.home import Home
    from tieout.upgrade import finish_upgrade

    home = Home(named_home())
    _ = home.settings
    finish_upgrade(home)
    return home


def as_first_name(_: click.Context, __: click.Parameter, given: str | tuple[str, ...] | None) -> object:
    """A renamed program is on record under its first name. Wrong settings are left for the command to report."""
    if not given:
        return given
    try:
        settings = open_home().settings
    except UsageError:
        return given
    return settings.first_name(given) if isinstance(given, str) else tuple(map(settings.first_name, given))


def open_casework() -> Casework:
    from recon_assets.casework.service import Casework

    return Casework(open_home())


def open_casework_as(name: str | None) -> tuple[Casework, str]:
    """For a command that decides: casework, and who is deciding. In a home that has users, they sign in."""
    from tieout.signing_in import sign_in, unchecked_name
    from workbench.access.deciding import SignedInCasework
    from workbench.access.users import has_users

    casework = open_casework()
    if not has_users(casework.home):
        return casework, unchecked_name(name)
    person = sign_in(casework.home, name)
    person.require("analyst")
    return SignedInCasework(casework.home, person), person.name


def chosen_programs(home: Home, program: str | None) -> list[str]:
    """For a command that has nothing to show without one."""
    if not (programs := home.settings.chosen(program)):
        raise UsageError("tieout.toml has no program. Add a [programs.NAME] table with its start_date.")
    return programs


class _Day(click.ParamType):
    name = "YYYY-MM-DD"

    def convert(self, value: str | date, param: click.Parameter | None, ctx: click.Context | None) -> date:
        try:
            return value if isinstance(value, date) else date.fromisoformat(value)
        except ValueError:
            self.fail(f"{value!r} is not a date like 2026-11-02.", param, ctx)


DAY = _Day()


def say(message: str) -> None:
    """Progress and messages go to standard error, so that standard output holds only data."""
    click.echo(message, err=True)


def print_table(rows: pl.DataFrame, format_: str = "csv") -> None:
    """Writes to standard output. If its reader has gone, as `head` does, Click ends the command quietly."""
    from recon_assets.review.writers import WRITERS

    try:
        WRITERS[format_](rows, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except Exception as error:
        # Polars raises errors of its own, which keep only the system's words.
        if (words := os.strerror(errno.EPIPE)) in str(error):
            raise BrokenPipeError(errno.EPIPE, words) from error
        raise


actor_option = click.option(
    "--as",
    "actor",
    envvar="TIEOUT_USER",
    help="Who is deciding. With users, see `tieout login --help`. [default: TIEOUT_USER, else the login name]",
)
reason_option = click.option("--reason", required=True, help="Why, for the record.")


def report_decisions(casework: Casework, recorded: Sequence[RecordedDecision]) -> None:
    """A line for each decision just made, then what happens next."""
    for decision in recorded:
        say("".join(filter(str.isprintable, f"{decision.entry.id}: {decision.description}")))
    if pending := [decision.entry for decision in recorded if decision.needs_approval]:
        ids = " ".join(str(entry.id) for entry in pending) if len(pending) <= 20 else "ID..."
        command = f"tieout decide approve {ids} --program {pending[0].program}"
        say(f"It counts only once a second person approves: {command}")
    if any(decision.needs_run and not decision.needs_approval for decision in recorded):
        say("It takes effect on the next run.")
    dated = [decision for decision in recorded if decision.needs_run and "effective_date" in decision.entry.body]
    through = casework.closing_status(dated[0].entry.program).closed_through if dated else None
    if through and any(decision.entry.body["effective_date"] <= str(through) for decision in dated):
        say(f"The days through {through} are closed, so a decision dated in them is held until two people let it in.")
    if not sys.stdout.isatty():  # For a script; a person has just read them.
        click.echo("\n".join(str(decision.entry.id) for decision in recorded))


def tune_allocator() -> None:
    """Has Polars reuse the memory that one step frees in the next, where it would ask the kernel for more.

    Call it before Polars is imported. It holds for the processes that this one starts too.
    """
    arenas = max(1, (os.cpu_count() or 1) // 2)
    tuning = f"narenas:{arenas},oversize_threshold:0,dirty_decay_ms:2000,muzzy_decay_ms:0"
    os.environ["_RJEM_MALLOC_CONF"] = ",".join(filter(None, [tuning, os.environ.get("_RJEM_MALLOC_CONF")]))
