"""Locks that a dead process does not hold: the kernel frees a file lock, and Postgres frees a session's."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock


@contextmanager
def exclusive(engine: sa.Engine, name: str) -> Iterator[None]:
    """Waits for the lock called `name`, across all processes that share the database. Not re-entrant."""
    if engine.dialect.name == "sqlite":
        with FileLock(Path(str(engine.url.database)).with_name(f"{name}.lock"), mode=0o600):
            yield
        return
    number = int.from_bytes(hashlib.sha256(f"tieout {name}".encode()).digest()[:8], signed=True)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as session:
        try:
            # Without keepalives, the session of a machine that vanished would last for hours.
            session.exec_driver_sql("set tcp_keepalives_idle = 20; set tcp_keepalives_interval = 5")
            session.execute(sa.select(sa.func.pg_advisory_lock(number)))
            yield
        finally:
            session.invalidate()
