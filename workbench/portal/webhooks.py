"""A program's endpoints and what was sent to them. Partners and staff have the same pages, under two addresses."""

import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, ValidationError

from recon_assets.review.wording import counted
from recon_schemas.errors import UsageError
from recon_schemas.events import EVENTS
from webhook_assets.delivery.endpoints import MAX_CONCURRENCY, MAX_OVERLAP_HOURS, wants
from workbench.access.pages.common import actor_of
from workbench.partners import models
from workbench.partners.endpoints import Endpoints
from workbench.partners.errors import INVALID_REQUEST, describe_faults
from workbench.partners.rates import REPLAYS
from workbench.portal.visitors import Partner
from workbench.refusals import Refused, as_refusal
from workbench.web import Admin, CurrentHome, Viewer, flash, redirect, render

PAGE = 25
_TYPES = {name: event.__doc__ for name, event in EVENTS.items() if name in models.EVENT_PATTERNS}


class _EndpointForm(BaseModel):
    """As it was typed, so that it can be shown again if it is refused."""

    url: str = ""
    events: list[str] = []
    concurrency: str = "10"
    rate: str = ""
    dwolla_signature: bool = False
    allow_private: bool = False
    revision: int | None = None

    @classmethod
    def of(cls, endpoint: models.Endpoint) -> "_EndpointForm":
        return cls(
            events=[name for name in _TYPES if wants(endpoint.events, name)],
            concurrency=str(endpoint.concurrency),
            rate=f"{endpoint.rate:g}" if endpoint.rate else "",
            dwolla_signature=endpoint.dwolla_signature,
            allow_private=endpoint.managed_by_bank,
            revision=endpoint.revision,
        )

    def options(self) -> models.NewEndpoint:
        if not self.events:
            raise INVALID_REQUEST.refusal("Tick at least one type of event.")
        events = ["*"] if set(self.events) == set(_TYPES) else self.events
        typed = {"url": self.url.strip(), "events": events, "concurrency": self.concurrency, "rate": self.rate or None}
        try:
            return models.NewEndpoint.model_validate(typed | {"dwolla_signature": self.dwolla_signature}, strict=False)
        except ValidationError as invalid:
            raise INVALID_REQUEST.refusal(describe_faults(invalid.errors())) from None


def _base(endpoints: Endpoints) -> str:
    return "/portal/webhooks" if endpoints.is_partner else f"/programs/{endpoints.program}/webhooks"


def _show(request: Request, endpoints: Endpoints, page: str, /, **values: Any) -> Response:
    person = endpoints.actor.person
    return render(
        request,
        f"portal/{page}.html",
        program=endpoints.program,
        base=_base(endpoints),
        for_partner=endpoints.is_partner,
        may_act=endpoints.is_partner or (person is not None and person.can("admin")),
        types=_TYPES,
        max_concurrency=MAX_CONCURRENCY,
        **values,
    )


def _list_page(request: Request, endpoints: Endpoints, **values: Any) -> Response:
    values = {"endpoints": endpoints.all(), "form": _EndpointForm(events=list(_TYPES))} | values
    return _show(request, endpoints, "endpoints", **values)


def _endpoint_page(
    request: Request, endpoints: Endpoints, endpoint_id: str, cursor: str = "", failed: bool = False, **values: Any
) -> Response:
    endpoint = endpoints.one(endpoint_id)
    shown = {
        "endpoint": endpoint,
        "form": _EndpointForm.of(endpoint),
        "attempts": endpoints.attempts(endpoint_id, cursor, PAGE, failed_only=failed),
        "cursor": cursor,
        "failed": failed,
        "since": f"{datetime.now(UTC) - timedelta(7):%Y-%m-%dT00:00}",
        "max_overlap": MAX_OVERLAP_HOURS,
    }
    return _show(request, endpoints, "endpoint", **shown | values)


def _mendable(error: Refused | UsageError) -> dict[str, Any]:
    """What a form is shown again with. Any other refusal gets the error page."""
    if (refused := as_refusal(error)).status_code != 422:
        raise error
    return {"problem": refused.message, "status_code": 422}


def _back(request: Request, endpoints: Endpoints, endpoint_id: str, said: str, kind: str = "good") -> Response:
    flash(request, said, kind)
    return redirect(f"{_base(endpoints)}/{endpoint_id}")


def _queued(request: Request, endpoints: Endpoints, endpoint_id: str, done: models.Queued) -> Response:
    if not done.queued:
        return _back(request, endpoints, endpoint_id, "There was nothing to send.", "info")
    return _back(request, endpoints, endpoint_id, f"Queued {counted(done.queued, 'event')}.")


def _pages(reader: Callable[..., Awaitable[Endpoints]], manager: Callable[..., Awaitable[Endpoints]]) -> APIRouter:
    router, reading, managing = APIRouter(), Depends(reader), Depends(manager)

    @router.get("")
    def list_endpoints(request: Request, endpoints: Annotated[Endpoints, reading]) -> Response:
        return _list_page(request, endpoints)

    @router.post("")
    def add(
        request: Request, endpoints: Annotated[Endpoints, managing], form: Annotated[_EndpointForm, Form()]
    ) -> Response:
        try:
            added = endpoints.add(form.options(), allow_private=form.allow_private)
        except (Refused, UsageError) as error:
            return _list_page(request, endpoints, form=form, **_mendable(error))
        # Not by a redirect, which would have to keep the secret somewhere until the next page.
        return _show(request, endpoints, "secret", endpoint=added, secret=added.secret)

    @router.get("/events/{event_id}")
    def one_event(request: Request, endpoints: Annotated[Endpoints, reading], event_id: str) -> Response:
        event = endpoints.event(event_id)
        body = json.dumps(event.body, indent=2, ensure_ascii=False)
        present = {endpoint.id: endpoint for endpoint in endpoints.all()}
        return _show(request, endpoints, "event", event=event, body=body, endpoints=present)

    @router.get("/{endpoint_id}")
    def one_endpoint(
        request: Request,
        endpoints: Annotated[Endpoints, reading],
        endpoint_id: str,
        cursor: str = "",
        failed: bool = False,
    ) -> Response:
        return _endpoint_page(request, endpoints, endpoint_id, cursor, failed)

    @router.post("/{endpoint_id}")
    def change(
        request: Request,
        endpoints: Annotated[Endpoints, managing],
        endpoint_id: str,
        form: Annotated[_EndpointForm, Form()],
    ) -> Response:
        before = _EndpointForm.of(endpoints.one(endpoint_id))
        try:
            # What was left alone is not written: the stored URL has a query, and the stored types may be patterns.
            new = dict(form.options()) | {"allow_private": form.allow_private}
            changes = {name: value for name, value in new.items() if getattr(form, name) != getattr(before, name)}
            if not changes:
                return _back(request, endpoints, endpoint_id, "Nothing was changed.", "info")
            endpoints.change(endpoint_id, changes, form.revision)
        except (Refused, UsageError) as error:
            return _endpoint_page(request, endpoints, endpoint_id, form=form, **_mendable(error))
        return _back(request, endpoints, endpoint_id, "The endpoint was changed.")

    @router.post("/{endpoint_id}/rotate-secret")
    def rotate(
        request: Request,
        endpoints: Annotated[Endpoints, managing],
        endpoint_id: str,
        overlap_hours: Annotated[float, Form(ge=0, le=MAX_OVERLAP_HOURS)] = 24,
        revision: Annotated[int | None, Form()] = None,
    ) -> Response:
        new = endpoints.rotate(endpoint_id, models.Rotation(overlap_hours=overlap_hours), revision)
        return _show(
            request, endpoints, "secret", endpoint=endpoints.one(endpoint_id), overlaps=overlap_hours > 0, **dict(new)
        )

    @router.post("/{endpoint_id}/remove")
    def remove(request: Request, endpoints: Annotated[Endpoints, managing], endpoint_id: str) -> Response:
        endpoints.remove(endpoint_id)
        flash(request, "The endpoint was removed.")
        return redirect(_base(endpoints))

    @router.post("/{endpoint_id}/pause")
    def pause(request: Request, endpoints: Annotated[Endpoints, managing], endpoint_id: str) -> Response:
        endpoints.pause(endpoint_id)
        return _back(request, endpoints, endpoint_id, "Sending is paused. The endpoint keeps its events.")

    @router.post("/{endpoint_id}/resume")
    def resume(request: Request, endpoints: Annotated[Endpoints, managing], endpoint_id: str) -> Response:
        endpoints.resume(endpoint_id)
        return _back(request, endpoints, endpoint_id, "Sending has resumed.")

    @router.post("/{endpoint_id}/test")
    def send_test(request: Request, endpoints: Annotated[Endpoints, managing], endpoint_id: str) -> Response:
        event_id = endpoints.test(endpoint_id).event_id
        flash(request, "A test event is queued. Refresh this page to see how it fared.")
        return redirect(f"{_base(endpoints)}/events/{event_id}")

    @router.post("/{endpoint_id}/resend")
    def resend(
        request: Request, endpoints: Annotated[Endpoints, managing], endpoint_id: str, event_id: Annotated[str, Form()]
    ) -> Response:
        done = endpoints.resend(endpoint_id, models.Resend(event_id=event_id[:100]))
        return _queued(request, endpoints, endpoint_id, done)

    @router.post("/{endpoint_id}/recover")
    def recover(
        request: Request,
        endpoints: Annotated[Endpoints, managing],
        endpoint_id: str,
        since: Annotated[datetime, Form()],
        which: Annotated[Literal["dead", "all"], Form()] = "dead",
    ) -> Response:
        since = since.replace(tzinfo=since.tzinfo or UTC)
        if which == "dead":
            return _queued(
                request, endpoints, endpoint_id, endpoints.recover(endpoint_id, models.Recovery(since=since))
            )
        if endpoints.is_partner:
            REPLAYS.count(request, endpoints.program)
        return _queued(request, endpoints, endpoint_id, endpoints.replay(endpoint_id, models.Replay(since=since)))

    @router.post("/{endpoint_id}/send-open")
    def send_open(request: Request, endpoints: Annotated[Endpoints, managing], endpoint_id: str) -> Response:
        if endpoints.is_partner:
            REPLAYS.count(request, endpoints.program)
        return _queued(request, endpoints, endpoint_id, endpoints.send_open(endpoint_id))

    return router


async def _as_partner(request: Request, home: CurrentHome, person: Partner) -> Endpoints:
    return Endpoints(home, person.program, actor_of(request, person))


async def _as_viewer(request: Request, home: CurrentHome, person: Viewer, program: str) -> Endpoints:
    return Endpoints(home, program, actor_of(request, person))


async def _as_admin(request: Request, home: CurrentHome, person: Admin, program: str) -> Endpoints:
    return Endpoints(home, program, actor_of(request, person))


for_partners, for_staff = _pages(_as_partner, _as_partner), _pages(_as_viewer, _as_admin)
