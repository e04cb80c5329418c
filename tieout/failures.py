"""Turns an exception into a message for a person and an exit status."""

import traceback

from recon_schemas.errors import TieoutError, UsageError

_OUTAGE_PACKAGES = ("sqlalchemy", "psycopg2", "sqlite3", "botocore", "aiobotocore")


def describe_failure(error: BaseException) -> tuple[str, int]:
    """A bug keeps its traceback. Trouble that a person can fix, and an outage, need only their cause."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TieoutError):
            return str(cause), 2 if isinstance(cause, UsageError) else 1
        if isinstance(cause, OSError) or type(cause).__module__.startswith(_OUTAGE_PACKAGES):
            reason = str(getattr(cause, "orig", cause)).strip()
            return f"{reason}\nNothing is lost: run the command again once the disk, bucket or database is back.", 1
        cause = cause.__cause__
    return "".join(traceback.format_exception(error)), 1
