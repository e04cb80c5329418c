"""The Celery application behind `tieout up --worker`. It takes whole runs, and errands of other machines' runs."""

import sys
from importlib import import_module
from typing import Any

from celery import bootsteps
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_execute_job_task

from recon_assets.defs.served_home import ServedHome
from recon_assets.pipeline.errands import TASK, run_errand
from recon_assets.pipeline.intake import FILE_ERRAND, read_for_a_run
from recon_assets.pipeline.spread_shards import SHARDS_ERRAND, work_on_shards
from recon_home.broker import broker_url

# Here, and not in the new process of each errand.
for module in ("pandera.polars", "pandera.api.extensions", "pandera.backends.polars.container"):
    import_module(module)

app = make_app({"broker": broker_url(), "backend": broker_url()})
app.conf.update(
    # A run uses every core, and a busy worker must not keep the next run from an idle one.
    worker_concurrency=1,
    worker_disable_prefetch=True,
    worker_prefetch_multiplier=1,
    worker_max_tasks_per_child=1,
    worker_redirect_stdouts=False,
    accept_content=["json"],
)
execute_job = create_execute_job_task(app)


class _ReplaceProcessSoon(bootsteps.StartStopStep):
    """Celery looks every 5 s for a process to replace. A run would have taken its next errand back by then."""

    requires = ("celery.worker.components:Timer", "celery.worker.components:Pool")

    def start(self, worker: Any) -> None:
        worker.timer.call_repeatedly(0.1, worker.pool.maintain_pool)


app.steps["worker"].add(_ReplaceProcessSoon)


@app.task(name=TASK, ignore_result=True)
def errand(name: object) -> None:
    try:
        with ServedHome() as home:
            outcome = run_errand(home, name, {FILE_ERRAND: read_for_a_run, SHARDS_ERRAND: work_on_shards})
    except Exception as error:  # Its message may quote a file's name. The run meets the same trouble, and words it.
        outcome = f"An errand failed with {type(error).__name__}, and is left to its run."
    print(outcome, file=sys.stderr, flush=True)
