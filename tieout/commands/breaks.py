"""`tieout breaks`"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click

from tieout.commands.shared import DAY, chosen_programs, open_casework, print_table, say

if TYPE_CHECKING:
    import polars as pl

_STATUSES = ("open", "accepted", "written_off", "resolved", "all")


def _amount(_: click.Context, __: click.Parameter, text: str | None) -> Decimal | None:
    if text is not None and not text.replace(".", "", 1).isdecimal():
        raise click.BadParameter("write it like 1250.00.")
    return Decimal(text) if text else None


@click.command()
@click.argument("ids", nargs=-1, metavar="[BREAK]...")
@click.option("--program", help="Only this program. [default: all]")
@click.option("--date", "day", type=DAY, help="As of this day. [default: the newest reconciled day]")
@click.option(
    "--status",
    "statuses",
    type=click.Choice(_STATUSES, case_sensitive=False),
    multiple=True,
    help="May be repeated. [default: open and accepted]",
)
@click.option("--code", "codes", multiple=True, help="Only this code; may be repeated.")
@click.option("--currency", help="Only this currency.")
@click.option("--assignee", help="Only those assigned to this person, or to `nobody`.")
@click.option("--min-amount", callback=_amount, help="Only those of this size or more, either way.")
@click.option("--min-age", type=click.IntRange(0, 36500), help="Only those open for this many days or more.")
@click.option(
    "--format", "form", type=click.Choice(["text", "csv", "json"]), help="[default: text on a terminal, else csv]"
)
def breaks(
    ids: tuple[str, ...],
    program: str | None,
    day: date | None,
    statuses: tuple[str, ...],
    form: str | None,
    **more: Any,
) -> None:
    """List breaks, each with its likely cause and remedy.

    BREAK is a break's id or its subject. One that is named is shown whatever its status.
    """
    from recon_assets.casework.breaks import BreakFilter
    from recon_schemas.tables.proof import STANDING

    casework = open_casework()
    statuses = () if "all" in statuses else statuses or (() if ids else STANDING)
    programs = [program] if program else chosen_programs(casework.home, None)
    rows = casework.breaks(programs, BreakFilter(ids=ids, statuses=statuses, **more), day)
    form = form or ("text" if sys.stdout.isatty() else "csv")
    if form != "text":
        return print_table(rows, form)
    for text in _as_text(rows):
        click.echo(text)
    say(f"{rows.height:,} break{'s' * (rows.height != 1)}.")


def _as_text(breaks: pl.DataFrame) -> Iterator[str]:
    import polars as pl

    from recon_schemas.money import in_major_units

    # A sender's id must not be able to steer the terminal.
    rows = in_major_units(breaks).with_columns(pl.col(pl.String).str.replace_all(r"\p{C}", "?"))
    for row in rows.iter_rows(named=True):
        money = f"  {row['amount']} {row['currency']}" if row["amount"] else ""
        state = f"{row['status'].replace('_', ' ')}, opened {row['opened_on']}"
        lines = [f"{row['break_id']}{money}  ({state})"]
        lines += [f"    {name + ':':<10}{row[name]}" for name in ("cause", "remedy", "assignee", "note") if row[name]]
        yield "\n".join(lines)
