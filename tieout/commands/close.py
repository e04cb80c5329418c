"""`tieout close`"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from tieout.commands.shared import (
    DAY,
    actor_option,
    chosen_programs,
    open_casework,
    open_casework_as,
    reason_option,
    report_decisions,
)

if TYPE_CHECKING:
    from recon_assets.casework.closing import ClosingStatus

_PROGRAM = click.option("--program", help="[default: the only one]")


@click.group(invoke_without_command=True)
@_PROGRAM
@click.option("--through", type=DAY, help="The last day to close.")
@click.option("--reason", help="Why, for the record.")
@actor_option
def close(program: str | None, through: date | None, reason: str | None, actor: str | None) -> None:
    """Sign the figures of the days through a date, so that nothing changes them without two people's say.

    This and the decisions below count once a second person approves them with `tieout decide approve`. To reopen days,
    revoke the decision that closed them.
    """
    ctx = click.get_current_context()
    if subcommand := ctx.invoked_subcommand:
        if program or through or reason or ctx.get_parameter_source("actor") is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"Give the options after `{subcommand}`.")
        return
    if not (through and reason):
        raise click.UsageError("Give --through and --reason. To see what is closed: tieout close status")
    casework, actor = open_casework_as(actor)
    report_decisions(casework, [casework.close(casework.choose_program(program), actor, through, reason)])


@close.command()
@click.option("--program", help="Only this program. [default: all]")
def status(program: str | None) -> None:
    """Show the closed days, the changes that are held, and what those would move."""
    casework = open_casework()
    for name in chosen_programs(casework.home, program):
        for line in _describe(name, casework.closing_status(name)):
            click.echo("".join(filter(str.isprintable, line)))


@close.command("let-in")
@_PROGRAM
@reason_option
@actor_option
def let_in(program: str | None, reason: str, actor: str | None) -> None:
    """Restate the closed days with all that is held, and sign them anew."""
    casework, actor = open_casework_as(actor)
    report_decisions(casework, [casework.let_in(casework.choose_program(program), actor, reason)])


@close.command("turn-down")
@click.argument("changes", nargs=-1, metavar="[CHANGE]...")
@_PROGRAM
@reason_option
@actor_option
def turn_down(changes: tuple[str, ...], program: str | None, reason: str, actor: str | None) -> None:
    """Keep held changes out of the closed days: those named as in `tieout close status`, or all."""
    casework, actor = open_casework_as(actor)
    report_decisions(casework, [casework.turn_down(casework.choose_program(program), actor, reason, changes)])


@close.command()
@_PROGRAM
@reason_option
@actor_option
def recheck(program: str | None, reason: str, actor: str | None) -> None:
    """Have the next run work out what a newer engine would move in closed days. This takes one person."""
    casework, actor = open_casework_as(actor)
    report_decisions(casework, [casework.recheck_closed_days(casework.choose_program(program), actor, reason)])


def _describe(program: str, found: ClosingStatus) -> Iterator[str]:
    from recon_assets.pipeline.undated import describe_effect

    yield (
        f"{program} is closed through {found.closed_through}."
        if found.closed_through
        else f"{program} has no closed day."
    )
    for each in found.signings:
        yield (
            f"  {each.first} to {each.through}: {'restated' if each.is_restatement else 'closed'} by decision "
            f"{each.decision} of {each.made_by}, approved by {each.approved_by} at {each.approved_at}, "
            f"signature {each.signature}"
        )
    if found.older_engines:
        versions = " and ".join(map(str, found.older_engines))
        yield f"  Version {versions} of the engine computed closed days. `tieout close recheck` tries today's on them."
    held = found.held
    for title, changes in (("Turned down", held.turned_down), ("Held", held.pending)):
        if changes:
            yield f"{title}:"
            yield from (f"  {change.name}: {change.description}" for change in changes)
    if held.alters:
        yield "Letting that in would change:"
        yield from (f"  {effect.day}: {describe_effect(effect)}" for effect in held.effects)
    elif held.pending:
        yield "That would alter no closed day, and needs no decision."
