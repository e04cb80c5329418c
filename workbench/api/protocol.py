"""What all of the API's routes share: errors, rates, idempotency and paging."""

import re
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from workbench.api.replies import KEPT_HOURS, KeptReply
from workbench.partners import errors
from workbench.partners.errors import ApiError, describe_faults
from workbench.partners.models import Shown
from workbench.partners.rates import RATES, REQUESTS, WRITES
from workbench.refusals import Refused

MAX_PAGE = 1000
_IDEMPOTENCY_KEY = "^[!-~]{1,255}$"

DESCRIPTION = f"""What a program can ask of its sponsor bank's reconciliation. A key sees its own program alone.

- Send `Authorization: Bearer KEY`.
- Amounts are decimal text in major units. Fields and values may be added, so ignore those that you do not know.
- A list gives `data` and `next`. Send `next` as `cursor`, with the same filters, until it is null.
- A failure gives `error.code`, which stays, and `error.message`, which may be reworded.
- A write that is sent again under the same `Idempotency-Key` within {KEPT_HOURS} hours is not done again. It gets the \
first answer, with `Idempotent-Replayed: true`.
- A body has at most 1 MiB, except for a file to check.
- A program's keys and users share its rates. Past one, the answer is 429 with `Retry-After`.
""" + "".join(f"  - {rate.what}: {rate}.\n" for rate in RATES)

Cursor = Annotated[
    str | None, Query(max_length=8000, pattern="^[A-Za-z0-9_-]*$", description="The `next` of the page before.")
]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="The most rows to give.")]
SmallLimit = Annotated[int, Query(ge=1, le=100, description="The most rows to give.")]


class ErrorDetail(Shown):
    """Why a request failed."""

    code: str
    """It stays the same from release to release."""
    message: str
    """For a person to read. It never repeats what was sent."""


class Error(Shown):
    """The body of every answer that is not 2xx."""

    error: ErrorDetail
    """What went wrong."""


def error_response(request: Request, refused: Refused) -> Response:
    """The answer to any request under /api/ that fails."""
    known = errors.ERRORS.get(refused.code)
    if not known or known is errors.FAILED:  # What failed inside the bank is for its log.
        known = next((each for each in errors.ERRORS.values() if each.status == refused.status_code), errors.FAILED)
        refused = Refused(known.status, known.code, known.meaning, refused.headers)
    body = Error(error=ErrorDetail(code=refused.code, message=refused.message))
    return JSONResponse(body.model_dump(), refused.status_code, refused.headers)


_OF_ANY_REQUEST = (
    errors.UNKNOWN_HOST, errors.UNAUTHORIZED, errors.INVALID_REQUEST, errors.RATE_LIMITED, errors.FAILED,
    errors.UNAVAILABLE,
)  # fmt: skip
_OF_ANY_WRITE = (errors.BAD_REQUEST, errors.TOO_LARGE, errors.IN_PROGRESS, errors.KEY_REUSED)
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}


def reads(*own: ApiError) -> dict[str, Any]:
    """The options of a route that changes nothing, and has these errors of its own."""
    responses: dict[int, Any] = {}
    for status in sorted({error.status for error in (*_OF_ANY_REQUEST, *own)}):
        of_status = (error for error in (*_OF_ANY_REQUEST, *own) if error.status == status)
        responses[status] = {"model": Error, "description": " ".join(f"`{e.code}`: {e.meaning}" for e in of_status)}
        if status in (429, 503):
            responses[status]["headers"] = _RETRY_AFTER
    return {"responses": responses}


def writes(*own: ApiError) -> dict[str, Any]:
    """The same for a route that changes something. It takes an idempotency key."""
    return reads(*_OF_ANY_WRITE, *own) | {"dependencies": [Depends(_idempotency_key)]}


async def _idempotency_key(
    key: Annotated[
        str | None,
        Header(alias="Idempotency-Key", pattern=_IDEMPOTENCY_KEY, description="Any text of your own, such as a UUID."),
    ] = None,
) -> None:
    """Only describes and checks the header. `_Route` acts on it."""


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        is_write = any(each.dependency is _idempotency_key for each in self.dependencies)

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as invalid:
                raise errors.INVALID_REQUEST.refusal(describe_faults(invalid.errors())) from None

        async def count_and_answer(request: Request) -> Response:
            for rate in (REQUESTS, WRITES) if is_write else (REQUESTS,):
                rate.count(request, request.state.key.program)
            key = request.headers.get("idempotency-key", "")
            if not (is_write and re.fullmatch(_IDEMPOTENCY_KEY, key)):
                return await answer(request)
            api_key = request.headers["authorization"].split()[-1]
            asked = b"\n".join([request.method.encode(), request.scope["raw_path"], await request.body()])
            kept = KeptReply(request.state.home.database, api_key, key, asked)
            if earlier := await run_in_threadpool(kept.claim):
                return earlier
            try:
                response = await answer(request)
            except Exception:
                await run_in_threadpool(kept.release)
                raise
            await run_in_threadpool(kept.keep, response)
            return response

        return count_and_answer


def api_router(tag: str) -> APIRouter:
    return APIRouter(route_class=_Route, tags=[tag], generate_unique_id_function=lambda route: route.name)
