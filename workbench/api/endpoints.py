"""Endpoints, and what was sent to them."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from workbench.access.pages.common import actor_of
from workbench.api.protocol import Cursor, Limit, api_router, reads, writes
from workbench.partners import models
from workbench.partners.endpoints import Endpoints
from workbench.partners.errors import (
    BACKLOG,
    INVALID_CURSOR,
    MANAGED_BY_BANK,
    NOT_FOUND,
    NOT_PUBLIC,
    OVER_LIMIT,
)
from workbench.partners.models import Endpoint, Page, Queued
from workbench.partners.paging import page_of, place_in
from workbench.partners.rates import REPLAYS
from workbench.web import ApiKey, CurrentHome

router = api_router("Webhooks")


async def _own_endpoints(request: Request, home: CurrentHome, key: ApiKey) -> Endpoints:
    return Endpoints(home, key.program, actor_of(request, key))


Own = Annotated[Endpoints, Depends(_own_endpoints)]
Id = Annotated[str, Path(description="The endpoint's id.")]


@router.get("/endpoints", **reads(INVALID_CURSOR))
def list_endpoints(endpoints: Own, cursor: Cursor = None, limit: Limit = 100) -> Page[Endpoint]:
    """Your endpoints, oldest first."""
    after = place_in("endpoints", cursor, tuple[float, str])
    placed = [((each.created_at.timestamp(), each.id), each) for each in endpoints.all()]
    return page_of("endpoints", [(place, each) for place, each in placed if not after or place > after], limit)


@router.post("/endpoints", status_code=201, **writes(NOT_PUBLIC, OVER_LIMIT))
def add_endpoint(endpoints: Own, new: models.NewEndpoint) -> models.EndpointWithSecret:
    """Adds an endpoint, which gets your events from now on. Only this answer has its secret."""
    return endpoints.add(new)


@router.get("/endpoints/{endpoint_id}", **reads(NOT_FOUND))
def get_endpoint(endpoints: Own, endpoint_id: Id) -> Endpoint:
    """One endpoint, and how it is doing."""
    return endpoints.one(endpoint_id)


@router.patch("/endpoints/{endpoint_id}", **writes(NOT_FOUND, MANAGED_BY_BANK, NOT_PUBLIC))
def change_endpoint(endpoints: Own, endpoint_id: Id, change: models.EndpointChange) -> Endpoint:
    """Changes an endpoint. Narrowing its `events` cancels the waiting ones that no longer pass."""
    return endpoints.change(endpoint_id, change.model_dump(exclude_unset=True))


@router.delete("/endpoints/{endpoint_id}", status_code=204, **writes(NOT_FOUND, MANAGED_BY_BANK))
def remove_endpoint(endpoints: Own, endpoint_id: Id) -> None:
    """Removes an endpoint for good, and cancels what waits for it."""
    endpoints.remove(endpoint_id)


@router.post("/endpoints/{endpoint_id}/rotate-secret", **writes(NOT_FOUND, MANAGED_BY_BANK))
def rotate_secret(endpoints: Own, endpoint_id: Id, rotation: models.Rotation | None = None) -> models.NewSecret:
    """Gives an endpoint a new secret. During the overlap, each request has a signature for each secret."""
    return endpoints.rotate(endpoint_id, rotation or models.Rotation())


@router.post("/endpoints/{endpoint_id}/pause", **writes(NOT_FOUND, MANAGED_BY_BANK))
def pause_endpoint(endpoints: Own, endpoint_id: Id) -> Endpoint:
    """Stops sending. The endpoint keeps its events."""
    return endpoints.pause(endpoint_id)


@router.post("/endpoints/{endpoint_id}/resume", **writes(NOT_FOUND, MANAGED_BY_BANK))
def resume_endpoint(endpoints: Own, endpoint_id: Id) -> Endpoint:
    """Sends all that waits for a paused, disabled or failing endpoint, now."""
    return endpoints.resume(endpoint_id)


@router.post("/endpoints/{endpoint_id}/test", status_code=202, **writes(NOT_FOUND))
def send_test_event(endpoints: Own, endpoint_id: Id) -> models.QueuedTest:
    """Queues an `endpoint.test` event, whatever types the endpoint takes."""
    return endpoints.test(endpoint_id)


@router.get("/endpoints/{endpoint_id}/attempts", **reads(NOT_FOUND, INVALID_CURSOR))
def list_attempts(
    endpoints: Own,
    endpoint_id: Id,
    failed: Annotated[bool, Query(description="Only those that failed.")] = False,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Page[models.EventAttempt]:
    """The requests that were made to an endpoint, newest first."""
    return endpoints.attempts(endpoint_id, cursor, limit, failed_only=failed)


@router.post("/endpoints/{endpoint_id}/resend", status_code=202, **writes(NOT_FOUND))
def resend_event(endpoints: Own, endpoint_id: Id, event: models.Resend) -> Queued:
    """Sends one event again, under the same id. It must be of a type that the endpoint takes."""
    return endpoints.resend(endpoint_id, event)


@router.post("/endpoints/{endpoint_id}/recover", status_code=202, **writes(NOT_FOUND))
def recover_dead_letters(endpoints: Own, endpoint_id: Id, recovery: models.Recovery) -> Queued:
    """After an outage, tries again the events whose retries were used up."""
    return endpoints.recover(endpoint_id, recovery)


@router.post("/endpoints/{endpoint_id}/replay", status_code=202, **writes(NOT_FOUND, BACKLOG, OVER_LIMIT))
def replay_events(request: Request, endpoints: Own, endpoint_id: Id, period: models.Replay) -> Queued:
    """Sends a period's events again, under the same ids."""
    REPLAYS.count(request, endpoints.program)
    return endpoints.replay(endpoint_id, period)


@router.post("/endpoints/{endpoint_id}/send-open", status_code=202, **writes(NOT_FOUND, BACKLOG, OVER_LIMIT))
def send_open_breaks(request: Request, endpoints: Own, endpoint_id: Id) -> Queued:
    """Sends `break.opened`, under a new id, for each break that is open or accepted. It starts a new endpoint off."""
    REPLAYS.count(request, endpoints.program)
    return endpoints.send_open(endpoint_id)


@router.get("/events/{event_id}", **reads(NOT_FOUND))
def get_event(endpoints: Own, event_id: Annotated[str, Path(description="Its `webhook-id`.")]) -> models.SentEvent:
    """An event's body, and each delivery of it."""
    return endpoints.event(event_id)
