"""Dagster's SQLite event log, made quick enough for thousands of partitions in one run."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import sqlalchemy as sa
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage


class PooledEventLog(ConsolidatedSqliteEventLogStorage):
    """The same file and schema. Dagster's own class makes an engine, connects and syncs the disk for each event."""

    @cached_property
    def _engine(self) -> sa.Engine:
        engine = sa.create_engine(self._conn_string, connect_args={"timeout": 60}, max_overflow=-1)
        sa.event.listen(engine, "connect", _sync_at_checkpoints)
        return engine

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()


def _sync_at_checkpoints(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("pragma synchronous = normal")
