"""`python -m recon_assets.simulator HOME`: adds a simulated program to a home."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from recon_assets.simulator import DEFAULT_FAULTS, PART_FAULTS, PARTS, Scenario, simulate
from recon_assets.simulator.writers.lead import LEAD

_FAULTS = ", ".join(sorted(DEFAULT_FAULTS | PART_FAULTS))


def _words(_: click.Context, __: click.Parameter, text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


@click.command(context_settings={"show_default": True})
@click.argument("home", type=click.Path(file_okay=False, path_type=Path))
@click.option("--program", default=Scenario.program)
@click.option("--seed", default=Scenario.seed)
@click.option("--start", type=click.DateTime(["%Y-%m-%d"]), default=str(Scenario.start))
@click.option("--days", default=Scenario.days)
@click.option("--purchases", default=Scenario.purchases, help="A day.")
@click.option("--balances", default=Scenario.balances)
@click.option("--currencies", default="USD", callback=_words)
@click.option("--networks", default="visa,mastercard", callback=_words)
@click.option("--network-files", type=click.Choice(["records", "totals", "both"]), default="records")
@click.option("--parts", default="", callback=_words, help=f"Any of {', '.join(PARTS)}.")
@click.option("--faults", default=_FAULTS, callback=_words, help="Break codes; '' for none.")
@click.option("--reference-data", is_flag=True, help="Also send entities, accounts and cards.")
@click.option("--shapes", is_flag=True, help="Add the ways in which real programs settle, and frauds like them.")
@click.option("--unmatched", default=0, help="Card items with no partner on the last day.")
@click.option("--identical", default=0, help="Purchases with one card, amount and date on the last day.")
@click.option("--lead", is_flag=True, help="Write Lead Bank's file set, in USD, with its ready-made layouts.")
def main(
    home: Path, start: datetime, faults: tuple[str, ...], parts: tuple[str, ...], lead: bool, **options: Any
) -> None:
    """Add a simulated program to HOME, and print the breaks that Tieout should find."""
    try:
        scenario = Scenario(start=start.date(), faults=frozenset(faults), parts=frozenset(parts), **options)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if lead and (parts or scenario.shapes or scenario.currencies != ("USD",)):
        raise click.UsageError("Lead's files are written in USD, and without --parts or --shapes.")
    if (home / "landing" / scenario.program).exists():
        raise click.UsageError(f"{home} already has a program called {scenario.program}.")
    click.echo("code,subject,currency,amount_minor,status,opened_on,resolved_on")
    for finding, known in sorted(simulate(home, scenario, LEAD if lead else None).breaks().items()):
        click.echo(",".join("" if value is None else str(value) for value in (*finding, *known)))


if __name__ == "__main__":
    main()
