"""The Celery application behind `tieout up --worker`."""

import os

from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_execute_job_task

from recon_assets.defs.instance import BROKER_VARIABLE

app = make_app({"broker": os.environ[BROKER_VARIABLE], "backend": os.environ[BROKER_VARIABLE]})
app.conf.update(
    # A run uses every core, and a busy worker must not keep the next run from an idle one.
    worker_concurrency=1,
    worker_disable_prefetch=True,
    worker_prefetch_multiplier=1,
    worker_max_tasks_per_child=1,
    worker_redirect_stdouts=False,
)
execute_job = create_execute_job_task(app)
