"""`tieout up`"""

import os

import click

from tieout.commands.shared import open_home, say, tune_allocator

_SIZES = ("small", "large")
_PORT = click.IntRange(1, 65535)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The workbench's. Dagster stays on loopback.")
@click.option("--port", "-p", type=_PORT, default=3000, show_default=True, help="Dagster's.")
@click.option("--workbench-port", type=_PORT, help="[default: port under [workbench], else 8300]")
@click.option("--worker", is_flag=True, help="Be a Celery worker instead.")
@click.option("--size", "sizes", type=click.Choice(_SIZES), multiple=True, help="A worker's runs. [default: both]")
@click.option("--verbose", "-v", is_flag=True, help="Log every tick and launch.")
def up(host: str, port: int, workbench_port: int | None, worker: bool, sizes: tuple[str, ...], verbose: bool) -> None:
    """Serve the workbench and the Dagster UI, and reconcile and deliver as files land.

    Dagster has no login. With another --host, or a url under [workbench], admins reach it at /dagster on the workbench.
    """
    if sizes and not worker:
        raise click.UsageError("--size goes with --worker.")
    tune_allocator()
    home, log_level = open_home(), "info" if verbose else "warning"
    from recon_assets.defs.services import Beside, serve, work

    if worker:
        return work(home, sizes or _SIZES, log_level)
    from recon_schemas.settings.workbench import ADDRESS_VARIABLE, DAGSTER_PATH
    from workbench.serving import advice_for, choose_port, is_loopback, local_address

    settings = home.settings.workbench
    is_local = is_loopback(host) and not settings.url
    is_fixed = bool(workbench_port) or "port" in settings.model_fields_set or not is_local
    workbench_port = choose_port(host, workbench_port or settings.port, besides=port, is_fixed=is_fixed)
    os.environ[ADDRESS_VARIABLE] = local_address(host, workbench_port)
    dagster_host, prefix = (host, "") if is_local else ("127.0.0.1", DAGSTER_PATH)
    dagster = local_address(dagster_host, port) + prefix
    workbench = Beside(
        name="workbench",
        arguments=("tieout", "serve", "--host", host, "--port", str(workbench_port), "--beside", dagster),
        url=local_address(host, workbench_port),
    )

    def announce() -> None:
        shown = dagster if is_local else settings.address + prefix
        for advice in advice_for(home, host):
            say(advice)
        say(f"Tieout is up at {shown} (Dagster) and {settings.address} (the workbench). Press Ctrl-C to stop.")

    say(f"Starting Dagster on {home.path}")
    serve(home, dagster, workbench, log_level, say, announce)
