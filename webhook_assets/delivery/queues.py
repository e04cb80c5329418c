"""Each endpoint's queue: the deliveries already made for it, then the part of the outbox that it has not reached.

Deliveries are made as the endpoint gets to them, so one that is a million events behind costs nothing while it waits.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from webhook_assets.delivery.endpoints import wants
from webhook_assets.outbox import BATCH_SIZE
from webhook_assets.tables import batches, deliveries, endpoints

IS_UNQUEUED = sa.and_(batches.c.program == endpoints.c.program, batches.c.id > endpoints.c.queued_through)
BATCH_FACTS = (batches.c.id, batches.c.type, batches.c.endpoint_id, batches.c.size, batches.c.created_at)

_AHEAD = (
    sa.select(*BATCH_FACTS)
    .where(batches.c.program == sa.bindparam("program"), batches.c.id > sa.bindparam("after"))
    .order_by(batches.c.id)
    .limit(BATCH_SIZE)
)
_ADVANCE = (
    endpoints.update()
    .where(endpoints.c.id == sa.bindparam("endpoint"), endpoints.c.revision == sa.bindparam("seen"))
    .where(endpoints.c.queued_through == sa.bindparam("after"))
    .values(queued_through=sa.bindparam("through"))
)


def json_rows(dialect: str, **types: type[sa.types.TypeEngine]) -> sa.Subquery:
    """The parameter `rows`, a JSON array of arrays, as a table. A driver would take a round trip for each row."""
    text = sa.bindparam("rows", type_=sa.Text)
    each = sa.func.json_each(text) if dialect == "sqlite" else sa.func.jsonb_array_elements(sa.cast(text, JSONB))
    value = each.table_valued("value").c.value

    def field(index: int) -> sa.ColumnElement[Any]:
        if dialect == "sqlite":
            return sa.func.json_extract(value, sa.literal_column(f"'$[{index}]'"))
        return value.op("->>")(sa.literal_column(str(index)))

    return sa.select(*(sa.cast(field(i), kind).label(name) for i, (name, kind) in enumerate(types.items()))).subquery()


def as_json_rows(dialect: str, query: sa.Select) -> sa.Select:
    """The query's rows as one JSON text, in no certain order. SQLite's driver would give up the GIL for each row."""
    columns = query.subquery().c
    if dialect == "sqlite":
        return sa.select(sa.func.json_group_array(sa.func.json_array(*columns)))
    return sa.select(sa.cast(sa.func.json_agg(sa.func.json_build_array(*columns)), sa.Text))


def is_for(endpoint: sa.Row, batch: sa.Row) -> bool:
    """Whether a batch of the endpoint's program is for it. What an operator addressed to it passes its filter."""
    return batch.endpoint_id == endpoint.id if batch.endpoint_id else wants(endpoint.events, batch.type)


@cache
def _insert(dialect: str) -> sa.Insert:
    new = json_rows(dialect, batch_id=sa.BigInteger, position=sa.Integer, due_at=sa.Double)
    values: dict[str, Any] = {
        "endpoint_id": sa.bindparam("endpoint", type_=sa.Text),
        "state": sa.literal("pending"),
        "queued_at": new.c.due_at,
        "attempts": sa.literal(0),
        "retries": sa.literal(0),
        **dict(new.c.items()),
    }
    return deliveries.insert().from_select(list(values), sa.select(*values.values()))


def enqueue(connection: sa.Connection, endpoint_id: str, some: Sequence[sa.Row], due_at: float | None = None) -> None:
    """Makes a delivery of each event of these batches, due from when it was made unless `due_at` says otherwise."""
    starts = [(batch.id, batch.size, due_at or batch.created_at) for batch in some]
    rows = json.dumps([(batch_id, position, due) for batch_id, size, due in starts for position in range(size)])
    connection.execute(_insert(connection.dialect.name), {"rows": rows, "endpoint": endpoint_id})


def top_up(connection: sa.Connection, endpoint: sa.Row) -> None:
    """Makes deliveries of the next thousand or so events in the outbox."""
    through, size, wanted = endpoint.queued_through, 0, []
    for batch in connection.execute(_AHEAD, {"program": endpoint.program, "after": through}).all():
        through = batch.id
        if is_for(endpoint, batch):
            wanted.append(batch)
            size += batch.size
            if size >= BATCH_SIZE:
                break
    step = {"endpoint": endpoint.id, "seen": endpoint.revision, "after": endpoint.queued_through, "through": through}
    if connection.execute(_ADVANCE, step).rowcount:
        enqueue(connection, endpoint.id, wanted)
