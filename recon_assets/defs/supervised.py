"""Runs one of Dagster's own programs for `tieout up`: `python -m recon_assets.defs.supervised MODULE ARGUMENTS`."""

import os
import runpy
import signal
import sys
import threading
import warnings

import dagster as dg
from dagster._daemon import controller

BACKFILL_LOOP_SECONDS = 3
"""Dagster looks at backfills every 30 s and has no setting for it: up to a minute to start and end each one."""


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    for category in (dg.PreviewWarning, dg.BetaWarning, dg.SupersessionWarning):
        warnings.filterwarnings("ignore", category=category)
    warnings.filterwarnings("ignore", "Task name .* is already registered")  # dagster-celery does so at each launch.
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = BACKFILL_LOOP_SECONDS
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
