"""Logs as JSON lines on standard error. Dagster owns structlog's global settings, so they are left alone."""

import logging
import sys

import structlog
from structlog.typing import FilteringBoundLogger as Log

__all__ = ["Log", "open_log"]


def open_log(*, quiet: bool = False) -> Log:
    """With `quiet`, only trouble is logged."""
    return structlog.wrap_logger(
        structlog.WriteLogger(sys.stderr),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING if quiet else logging.INFO),
    ).bind()
