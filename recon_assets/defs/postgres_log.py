"""Dagster's Postgres event log, made quick enough for thousands of partitions in one run."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from dagster._serdes import ConfigurableClassData
from dagster_postgres import PostgresEventLogStorage
from dagster_postgres.utils import pg_url_from_config


class PooledPostgresEventLog(PostgresEventLogStorage):
    """The same tables. Dagster's own class connects and logs in twice for each event."""

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]
    ) -> "PooledPostgresEventLog":
        log = cls(pg_url_from_config(config_value), inst_data=inst_data)
        log._engine = sa.create_engine(
            log.postgres_url, isolation_level="AUTOCOMMIT", pool_size=1, max_overflow=-1, pool_pre_ping=True
        )
        return log

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()
