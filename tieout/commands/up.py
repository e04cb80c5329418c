"""`tieout up`"""

import click

from tieout.commands.shared import open_home, say

_SIZES = ("small", "large")


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The UI has no login: guard any other address.")
@click.option("--port", "-p", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option("--worker", is_flag=True, help="Be a Celery worker instead.")
@click.option("--size", "sizes", type=click.Choice(_SIZES), multiple=True, help="A worker's runs. [default: both]")
@click.option("--verbose", "-v", is_flag=True, help="Log every tick and launch.")
def up(host: str, port: int, worker: bool, sizes: tuple[str, ...], verbose: bool) -> None:
    """Serve the Dagster UI, and reconcile and deliver as files land."""
    if sizes and not worker:
        raise click.UsageError("--size goes with --worker.")
    home, log_level = open_home(), "info" if verbose else "warning"
    from recon_assets.defs.services import serve, work

    if worker:
        work(home, sizes or _SIZES, log_level)
    else:
        say(f"Starting Dagster on {home.path}")
        serve(home, host, port, log_level, say)
