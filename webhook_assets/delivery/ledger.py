"""A dispatcher's side of the database: one exchange records what was sent and fetches what to send next."""

import json
import time
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from recon_schemas.home import Home
from webhook_assets import outbox
from webhook_assets.delivery.leases import MAX_TAKEN_AT_ONCE, Leases
from webhook_assets.delivery.queues import as_json_rows, json_rows, top_up
from webhook_assets.delivery.retries import Delivery
from webhook_assets.tables import attempts, batches, deliveries, endpoints

PAGE = 500


class Outcome(NamedTuple):
    delivery_id: int
    started_at: float
    seconds: float
    status: int | None
    error: str | None
    state: str
    due_at: float | None
    retries: int


class Report(NamedTuple):
    """What a lane has done since the last exchange, and what it needs."""

    revision: int
    outcomes: list[Outcome]
    health: dict[str, Any]
    in_hand: list[int]
    is_hungry: bool


class Grant(NamedTuple):
    endpoint: sa.Row
    page: list[Delivery]


class Reply(NamedTuple):
    grants: list[Grant]
    """One for each endpoint that the dispatcher now holds."""
    more_to_take: bool


_DUE = sa.select(*deliveries.c["due_at", "id", "batch_id", "position", "retries"]).where(
    deliveries.c.endpoint_id == sa.bindparam("endpoint"),
    deliveries.c.state == "pending",
    deliveries.c.due_at <= sa.bindparam("now"),
    deliveries.c.id.not_in(sa.bindparam("in_hand", expanding=True)),
)
_OLDEST = _DUE.order_by(deliveries.c.due_at, deliveries.c.id).limit(PAGE)
# A probe takes what came due last, so that retries keep to their schedule however long the backlog is.
_PROBE = _DUE.order_by(deliveries.c.due_at.desc(), deliveries.c.id.desc()).limit(1)
_BATCH = sa.select(batches.c.digest, batches.c.bodies).where(batches.c.id == sa.bindparam("batch"))
# An operator's change, such as resuming, outranks what the dispatcher concluded before it.
_SAVE_HEALTH = endpoints.update().where(
    endpoints.c.id == sa.bindparam("endpoint"),
    endpoints.c.revision == sa.bindparam("seen"),
    endpoints.c.leased_by == sa.bindparam("holder"),
)


def _recording(dialect: str) -> tuple[sa.Update, sa.Insert]:
    types = (sa.BigInteger, sa.Double, sa.Double, sa.Integer, sa.Text, sa.Text, sa.Double, sa.Integer)
    done = json_rows(dialect, **dict(zip(Outcome._fields, types, strict=True)))
    its_delivery = deliveries.c.id == done.c.delivery_id
    # A delivery that was cancelled meanwhile, or finished by the lease's next holder, does not come back to life.
    stays = (deliveries.c.state != "pending") & (done.c.state != "delivered")
    settle = deliveries.update().where(its_delivery)
    settle = settle.values(
        state=sa.case((stays, deliveries.c.state), else_=done.c.state),
        due_at=sa.func.coalesce(done.c.due_at, deliveries.c.due_at),
        retries=done.c.retries,
        attempts=deliveries.c.attempts + 1,
    )
    facts = done.c["delivery_id", "started_at", "seconds", "status", "error"]
    source = sa.select(*facts, deliveries.c.attempts, deliveries.c.endpoint_id).where(its_delivery)
    return settle, attempts.insert().from_select([*facts.keys(), "number", "endpoint_id"], source)


class Ledger:
    """Blocks, so the dispatcher calls it from one thread of its own."""

    def __init__(self, home: Home, *, standing: bool) -> None:
        self._database, self._settings, self._standing = home.database, home.settings.webhooks, standing
        self._leases = Leases(self._database.dialect.name, self._settings.lease_seconds)
        self._recording = _recording(self._database.dialect.name)
        self._oldest, self._probe = (as_json_rows(self._database.dialect.name, query) for query in (_OLDEST, _PROBE))
        self._events = lru_cache(128)(self._read_batch)
        self._connection: sa.Connection

    def exchange(self, reports: dict[str, Report], *, renew: bool, passing_over: Collection[str] | None) -> Reply:
        """Takes no new endpoint if `passing_over` is None."""
        with self._database.connect() as self._connection:
            connection, now = self._connection, time.time()
            if renew:
                self._leases.renew(connection)
                if self._standing:
                    self._leases.stand(connection)
            self._record(reports)
            busy = {endpoint_id: report for endpoint_id, report in reports.items() if report.in_hand}
            self._leases.release(connection, sorted(reports.keys() - busy))
            free = 0 if passing_over is None else self._leases.take(connection, now, passing_over)
            connection.commit()
            held = self._leases.held(connection, now)
            grants = self._grant(held, busy)
        return Reply(grants, free > MAX_TAKEN_AT_ONCE)

    def close(self) -> None:
        with self._database.begin() as connection:
            self._leases.stand_down(connection)

    def _record(self, reports: dict[str, Report]) -> None:
        health = [
            {"endpoint": endpoint_id, "seen": report.revision, "holder": self._leases.holder, **report.health}
            for endpoint_id, report in reports.items()
            if report.outcomes
        ]
        if health:
            self._connection.execute(_SAVE_HEALTH, health)
            rows = json.dumps([outcome for report in reports.values() for outcome in report.outcomes])
            for statement in self._recording:
                self._connection.execute(statement, {"rows": rows})

    def _grant(self, held: list[sa.Row], busy: dict[str, Report]) -> list[Grant]:
        now = time.time()
        hungry = [
            endpoint
            for endpoint in held
            if endpoint.state == "active"
            and endpoint.held_until <= now
            and (endpoint.id not in busy or busy[endpoint.id].is_hungry)
        ]
        in_hand = {endpoint_id: report.in_hand for endpoint_id, report in busy.items()}
        due = {
            endpoint.id: self._due(endpoint, in_hand.get(endpoint.id, [])) for endpoint in hungry if endpoint.has_due
        }
        short = [e for e in hungry if e.has_unqueued and len(due.get(e.id, ())) < (1 if self._is_probed(e) else PAGE)]
        for endpoint in short:
            top_up(self._connection, endpoint)
        self._connection.commit()
        due |= {endpoint.id: self._due(endpoint, in_hand.get(endpoint.id, [])) for endpoint in short}
        return [Grant(endpoint, [self._with_body(*row) for _, *row in due.get(endpoint.id, ())]) for endpoint in held]

    def _is_probed(self, endpoint: sa.Row) -> bool:
        return endpoint.failures >= self._settings.probe_after_failures and endpoint.concurrency > 1

    def _due(self, endpoint: sa.Row, in_hand: list[int]) -> list[list[Any]]:
        query = self._probe if self._is_probed(endpoint) else self._oldest
        parameters = {"endpoint": endpoint.id, "now": time.time(), "in_hand": in_hand}
        return sorted(json.loads(self._connection.scalar(query, parameters) or "[]"))

    def _with_body(self, delivery_id: int, batch_id: int, position: int, retries: int) -> Delivery:
        digest, bodies = self._events(batch_id)
        return Delivery(delivery_id, outbox.event_id(digest, position), bodies[position], retries)

    def _read_batch(self, batch_id: int) -> tuple[str, list[bytes]]:
        digest, bodies = self._connection.execute(_BATCH, {"batch": batch_id}).one()
        return digest, outbox.unpack(bodies)
