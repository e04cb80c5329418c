"""Dagster's SQLite event log, made quick enough for thousands of partitions in one run."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import dagster as dg
import sqlalchemy as sa
from dagster._core.events import StepMaterializationData
from dagster._core.instance.utils import RUNLESS_JOB_NAME, RUNLESS_RUN_ID
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable

_BATCH = 500


def report_runless(instance: dg.DagsterInstance, events: Iterable[dg.AssetMaterialization]) -> None:
    """`report_runless_asset_event` for many events, with each asset's materializations written in batches."""
    by_asset: dict[dg.AssetKey, list[dg.EventLogEntry]] = {}
    for event in events:
        kind, data = dg.DagsterEventType.ASSET_MATERIALIZATION.value, StepMaterializationData(event)
        wrapped = dg.DagsterEvent(kind, RUNLESS_JOB_NAME, event_specific_data=data)
        entry = dg.EventLogEntry(None, "INFO", "", RUNLESS_RUN_ID, time.time(), None, RUNLESS_JOB_NAME, wrapped)
        by_asset.setdefault(event.asset_key, []).append(entry)
    for entries in by_asset.values():
        for start in range(0, len(entries), _BATCH):
            instance.event_log_storage.store_event_batch(entries[start : start + _BATCH])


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

    def has_table(self, table_name: str) -> bool:
        return table_name in self._tables

    @cached_property
    def _tables(self) -> set[str]:
        return set(sa.inspect(self._engine).get_table_names())

    def _has_asset_key_index_cols_on_connection(self, conn: sa.Connection) -> bool:
        return True  # Every schema that Tieout has made has them, and Dagster would look for each event.

    def store_event_batch(self, events: Sequence[dg.EventLogEntry]) -> None:
        """One asset's materializations go in together, as they do on Postgres."""
        batch = [event.get_dagster_event() for event in events]
        if not all(event.is_step_materialization and event.asset_key == batch[0].asset_key for event in batch):
            return super().store_event_batch(events)
        insert = SqlEventLogStorageTable.insert().returning(SqlEventLogStorageTable.c.id)
        with self._connect() as connection:
            ids = sorted(connection.scalars(insert, [self._event_to_row(event) for event in events]))
            self._store_asset_event_tags(connection, events, ids)
            self._store_asset_event(connection, events[-1], ids[-1])

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()


def _sync_at_checkpoints(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("pragma synchronous = normal")
