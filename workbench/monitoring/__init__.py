"""What monitoring systems ask the server. Names and figures go only to those who have the metrics token."""

import hmac
import os
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from recon_home.home import MIN_KEY_LENGTH
from workbench.monitoring.metrics import as_text
from workbench.monitoring.readings import UNREADABLE, Monitor
from workbench.web import PUBLIC, CurrentHome

TOKEN_VARIABLE = "TIEOUT_METRICS_TOKEN"

router = APIRouter(dependencies=[PUBLIC])


async def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor


async def _has_token(request: Request) -> bool:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    return len(token) >= MIN_KEY_LENGTH and scheme.lower() == "bearer" and is_right


TheMonitor = Annotated[Monitor, Depends(_monitor)]
HasToken = Annotated[bool, Depends(_has_token)]


@router.api_route("/livez", methods=["GET", "HEAD"])
async def is_alive() -> Response:
    return PlainTextResponse("alive\n")


@router.api_route("/readyz", methods=["GET", "HEAD"])
def is_ready(home: CurrentHome, monitor: TheMonitor) -> Response:
    return PlainTextResponse("ready\n") if monitor.is_ready(home) else PlainTextResponse(f"{UNREADABLE}\n", 503)


@router.api_route("/healthz", methods=["GET", "HEAD"])
def is_healthy(home: CurrentHome, monitor: TheMonitor, has_token: HasToken) -> Response:
    if not (problems := list(monitor.read(home).problems())):
        return PlainTextResponse("healthy\n")
    hint = "The metrics token shows why. A load balancer should ask /readyz or /livez, and not this."
    return PlainTextResponse("\n".join(["unhealthy", *(problems if has_token else [hint]), ""]), 503)


@router.get("/metrics")
def metrics(home: CurrentHome, monitor: TheMonitor, has_token: HasToken) -> Response:
    if not has_token:
        message = f"Send the server's {TOKEN_VARIABLE}, of {MIN_KEY_LENGTH} characters or more, as a bearer token.\n"
        return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
    return Response(as_text(monitor.read(home)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
