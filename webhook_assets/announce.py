"""Turns the difference between what was last announced and the newest reconciled day into events."""

import io
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from recon_home.assignments import with_assignees
from recon_home.database.base import upsert
from recon_home.home import Home
from recon_home.outcomes import Tables
from recon_home.snapshot import Snapshot
from recon_schemas.break_codes import BREAK_CODES, FILE_MISSING, REFERENCE_STALE
from recon_schemas.declared import rows_of
from recon_schemas.errors import TieoutError
from recon_schemas.events import Break, DayReconciled
from recon_schemas.money import major
from recon_schemas.tables.proof import BREAKS, STANDS
from webhook_assets import outbox
from webhook_assets.alarms import set_alarms
from webhook_assets.items import with_items
from webhook_assets.restated import outcome_tables, restated_batches
from webhook_assets.summary import summarise
from webhook_assets.tables import announcements
from webhook_assets.withheld import IS_OWN_FAILURE, KIND_OF_FILE, kinds_of, with_causes_to_tell

ANNOUNCED_TYPES = ("day.restated", "break.resolved", "break.updated", "break.opened", "day.reconciled")

_VERSION_EPOCH = datetime(2020, 1, 1, tzinfo=UTC).timestamp()
"""Versions count seconds from here, so that they fit a receiver's 32-bit column until 2088."""

_WORTH_TELLING = ("code", "amount_minor", "currency", "status", "opened_on")
_TOLD_SCHEMA = pl.Schema(BREAKS.schema | {"version": pl.Int64(), "business_date": pl.Date()})


@dataclass(frozen=True, kw_only=True)
class _Announced:
    """What a program has been told so far."""

    version: int
    summary: dict[str, Any] | None
    """Of the newest day."""
    standing: pl.DataFrame
    """The breaks announced and not resolved, each with the version and day of its last event."""
    days: dict[str, Tables]
    """Where each day's proof and controls were stored."""


def is_announced(home: Home, program: str) -> bool:
    """Whether the program's current results have been announced."""
    return _is_announced(home, Snapshot.open(home.lake, program))


def announce(home: Home, program: str) -> dict[str, int]:
    """Writes the events that the current results call for, and counts them by type."""
    counts = dict.fromkeys(ANNOUNCED_TYPES, 0)
    home.require_one_record()
    with outbox.writing(home.database, program):
        snapshot = Snapshot.open(home.lake, program)
        if _is_announced(home, snapshot):
            return counts
        day = snapshot.reconciled_day(None)
        last = _last_announced(home, program)
        version = next_version(last.version)
        all_standing = snapshot.read("breaks", day).filter(STANDS)
        own_failures = all_standing.filter(IS_OWN_FAILURE)
        to_tell = _for_the_partner(all_standing, own_failures, last.standing)
        changes, standing = _compare(snapshot, day, last.standing, to_tell, version)
        new = list(restated_batches(snapshot, last.days, version))
        new += [batch for event_type, rows in changes.items() for batch in _batches(home, snapshot, event_type, rows)]

        summary = summarise(snapshot, day, standing, own_failures, version)
        if not _says_the_same(last.summary, summary):
            new.append(outbox.pack_one(DayReconciled(timestamp=datetime.now(UTC), data=summary)))

        parquet = io.BytesIO()
        standing.write_parquet(parquet, compression_level=1, statistics=False)
        state = {
            "version": version,
            "head": snapshot.version,
            "summary": summary.model_dump_json(),
            "standing": parquet.getvalue(),
            "days": json.dumps(outcome_tables(snapshot)),
        }
        alarms = _alarms(program, all_standing)
        with home.database.begin() as connection:
            insert = upsert(connection, announcements).values(program=program, **state)
            replace = insert.on_conflict_do_update(
                index_elements=["program"],
                set_={name: insert.excluded[name] for name in state},
                where=announcements.c.version == last.version,
            )
            # Postgres frees a lock whose connection drops, without telling its holder.
            if connection.scalar(replace.returning(announcements.c.version)) is None:
                raise TieoutError(f"Another process announced {program} at the same time. Run again.")
            outbox.append(connection, program, new)
            set_alarms(connection, f"breaks {program}", alarms)
    for batch in new:
        counts[batch.type] += batch.size
    return counts


def announce_standing(home: Home, program: str, endpoint_id: str) -> int:
    """Tells one endpoint of every break that stands, each as `break.opened`."""
    with outbox.writing(home.database, program):
        last = _last_announced(home, program)
        # A new version and fresh ids: after a restore the receiver may hold a later version, and remember the old ids.
        version = next_version(last.version)
        standing = last.standing.with_columns(version=pl.lit(version, pl.Int64))
        new = _batches(home, Snapshot.open(home.lake, program), "break.opened", standing, salt=uuid.uuid4().hex)
        with home.database.begin() as connection:
            connection.execute(announcements.update().filter_by(program=program).values(version=version))
            outbox.append(connection, program, new, endpoint_id)
    return standing.height


def next_version(last: int) -> int:
    """It follows the clock. A count alone would go back when the database is restored from a backup."""
    return max(last + 1, int(time.time() - _VERSION_EPOCH))


def _is_announced(home: Home, snapshot: Snapshot) -> bool:
    if not snapshot.days:  # An empty lake is no evidence that any break is resolved.
        return True
    with home.database.connect() as connection:
        head = connection.scalar(sa.select(announcements.c.head).where(announcements.c.program == snapshot.program))
    return head == snapshot.version


def _last_announced(home: Home, program: str) -> _Announced:
    with home.database.connect() as connection:
        last = connection.execute(announcements.select().where(announcements.c.program == program)).first()
    if last is None:
        return _Announced(version=0, summary=None, standing=pl.DataFrame(schema=_TOLD_SCHEMA), days={})
    # Another version of Tieout may have stored other columns.
    standing = pl.read_parquet(last.standing).match_to_schema(
        _TOLD_SCHEMA, missing_columns="insert", extra_columns="ignore"
    )
    return _Announced(
        version=last.version, summary=json.loads(last.summary), standing=standing, days=json.loads(last.days or "{}")
    )


def _says_the_same(told: Any, now: Any) -> bool:
    """Compares JSON that was announced with a model. A field that older code did not have is no news."""
    if isinstance(now, BaseModel) and isinstance(told, dict):
        return all(_says_the_same(told[name], value) for name, value in now if name in told and name != "version")
    if isinstance(now, list) and isinstance(told, list):
        return len(told) == len(now) and all(map(_says_the_same, told, now))
    return told == to_jsonable_python(now)


def _for_the_partner(standing: pl.DataFrame, own_failures: pl.DataFrame, told: pl.DataFrame) -> pl.DataFrame:
    """Leaves out Tieout's own failures, and the new breaks that they may have caused.

    A file that was not read may hold any day or account. So until it is read, no other file of its kind is called
    missing or too old.
    """
    if own_failures.is_empty():
        return standing
    may_follow = rows_of(FILE_MISSING, REFERENCE_STALE) & KIND_OF_FILE.is_in(kinds_of(own_failures))
    is_told = pl.col("break_id").is_in(told["break_id"].implode())
    return standing.filter(~IS_OWN_FAILURE, is_told | ~may_follow)


def _compare(
    snapshot: Snapshot, day: date, before: pl.DataFrame, breaks: pl.DataFrame, version: int
) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
    """The breaks to announce by event type, and those that stand once they are announced."""
    stamp = {"version": pl.lit(version, pl.Int64), "business_date": pl.lit(day)}
    now = breaks.with_columns(**stamp)
    told = before.select("break_id", pl.col(*_WORTH_TELLING, *stamp).name.prefix("told_"))
    paired = now.join(told, on="break_id", how="left", validate="1:1")
    is_new = pl.col("told_version").is_null()
    is_same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"told_{name}")) for name in _WORTH_TELLING)
    gone = before.join(now, on="break_id", how="anti")
    changes = {
        "break.resolved": _endings(snapshot, day, gone).with_columns(**stamp),
        "break.updated": paired.filter(~is_new, ~is_same),
        "break.opened": paired.filter(is_new),
    }
    kept = (pl.when(is_same).then(f"told_{name}").otherwise(name).alias(name) for name in stamp)
    return changes, paired.with_columns(kept).select(now.columns)


def _endings(snapshot: Snapshot, day: date, gone: pl.DataFrame) -> pl.DataFrame:
    """How each break ended: as the lake last records it or, if a correction erased it, resolved on `day`."""
    if gone.is_empty():
        return BREAKS.empty()
    first: date = gone.select(pl.min("opened_on")).item()
    recorded = (
        snapshot.scan("breaks", sorted({day, *(other for other in snapshot.days if other >= first)}))
        .filter(~STANDS)
        .join(gone.lazy(), on="break_id", how="semi", maintain_order="left")
        .unique("break_id", keep="last")
        .collect()
    )
    erased = gone.join(recorded, on="break_id", how="anti").with_columns(status=pl.lit("resolved"), resolved_on=day)
    return pl.concat([recorded, BREAKS.conform(erased)])


def _batches(
    home: Home, snapshot: Snapshot, event_type: str, breaks: pl.DataFrame, salt: str = ""
) -> list[outbox.Batch]:
    if breaks.is_empty():
        return []
    timestamp, program = outbox.iso(time.time()), snapshot.program
    breaks = with_assignees(breaks, home.database, program).sort("break_id")
    breaks = with_items(snapshot, snapshot.reconciled_day(None), with_causes_to_tell(home.settings, breaks))
    breaks = breaks.with_columns(major("amount_minor"), program=pl.lit(program))
    events = breaks.select(type=pl.lit(event_type), timestamp=pl.lit(timestamp), data=pl.struct(*Break.model_fields))
    ids = breaks["break_id"]

    def batch_from(start: int) -> outbox.Batch:
        lines = io.BytesIO()
        events.slice(start, outbox.BATCH_SIZE).write_ndjson(lines)
        batch = outbox.pack(event_type, lines.getvalue(), timestamp, salt)
        return batch._replace(first_break=ids[start], last_break=ids[start + batch.size - 1])

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:  # Encoding, hashing and deflating all free the GIL.
        return list(pool.map(batch_from, range(0, events.height, outbox.BATCH_SIZE)))


def _alarms(program: str, standing: pl.DataFrame) -> dict[str, str]:
    wording = {name: code.alarm for name, code in BREAK_CODES.items() if code.alarm}
    alarming = standing.filter(pl.col("code").is_in(list(wording))).iter_rows(named=True)
    return {row["break_id"]: f"{program}: {wording[row['code']].format(row['subject'])}" for row in alarming}
