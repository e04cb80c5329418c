"""`tieout export`"""

import sys
from datetime import date

import click

from tieout.commands.shared import DAY, open_home


@click.command()
@click.argument("table")
@click.option("--program", required=True)
@click.option("--date", "day", type=DAY, help="As of this day. [default: the newest reconciled day]")
def export(table: str, program: str, day: date | None) -> None:
    """Print matches, breaks, open-items, fbo or any other table."""
    from recon_assets.exports import export_table
    from recon_schemas.money import in_major_units
    from recon_schemas.snapshot import Snapshot

    home = open_home()
    home.settings.program(program)
    in_major_units(export_table(Snapshot.open(home.lake, program), table, day)).write_csv(sys.stdout.buffer)
