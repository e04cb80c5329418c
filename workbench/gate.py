"""What every request passes first: it finds out who is asking, before any of the body is read."""

import time
import traceback
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recon_assets.casework.typed_text import mask_search
from recon_assets.formats.cards import mask
from webhook_assets.delivery.logs import open_log
from workbench import api
from workbench.access.keys import find_key
from workbench.access.sessions import find_session
from workbench.cookies import SESSION, get_cookie
from workbench.homes import WatchedHome
from workbench.index import IndexBehind
from workbench.refusals import FAILED, Refused, as_refusal
from workbench.serving import is_loopback
from workbench.web import local_path, no_key, no_session, redirect, render, session_of, sign_in_address

_PROBES = ("/livez", "/healthz", "/readyz", "/metrics")
"""A load balancer asks for these by the server's own address, and they must answer while the database is away."""
_SEARCHES = ("q", "id", "left_q", "right_q")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Gate:
    def __init__(self, app: ASGIApp, homes: WatchedHome) -> None:
        self.app, self.homes = app, homes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, began, status, is_too_large = Request(scope), time.perf_counter(), 0, False
        request.state.home = self.homes.current()

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                _add_headers(request, MutableHeaders(scope=message))
            await send(message)

        async def send_unless_too_large(message: Message) -> None:
            """Starlette's own answer to a body over its limit has no code, and is no page. Ours takes its place."""
            nonlocal is_too_large
            if message.get("status") == 413 and Headers(scope=message)["content-type"].startswith("text/plain"):
                is_too_large = True
            if not is_too_large:
                await send_with_headers(message)

        try:
            if scope["path"] not in _PROBES:
                _check_host(request)
                await run_in_threadpool(_admit, request)
            await self.app(scope, receive, send_unless_too_large)
            if is_too_large:
                raise HTTPException(413)
        except Exception as error:
            if status:  # Part of the answer has gone. Left unfinished, it makes the server drop the connection.
                _log_failure(error)
            else:
                if session := session_of(request):
                    session.flashes.clear()  # Showing them takes the database, which may be what failed.
                await answer_error(request, error)(scope, receive, send_with_headers)
        finally:
            _log_request(request, status, time.perf_counter() - began)


def answer_error(request: Request, error: Exception) -> Response:
    refused = as_refusal(error)
    if refused.status_code >= 500 and not isinstance(error, IndexBehind):
        _log_failure(error)
    if refused.status_code == 500 and not ((session := session_of(request)) and session.person.can("viewer")):
        refused = Refused(500, refused.code, FAILED)  # The reason can name the bank's files and other programs.
    if _is_for_the_api(request):
        return api.error_response(request, refused)
    if refused.status_code == 401 and request.method in ("GET", "HEAD") and request.scope["path"] not in _PROBES:
        path, query = request.scope["raw_path"].decode("latin-1"), request.scope["query_string"].decode("latin-1")
        return redirect(sign_in_address(_with_searches_masked(f"{path}?{query}")))
    came_from = _came_from(request)
    ways_on = {"came_from": came_from, "sign_in_again": sign_in_address(came_from or "/")}
    page = render(request, "error.html", status_code=refused.status_code, refused=refused, error=error, **ways_on)
    page.headers.update(refused.headers or {})
    return page


def _came_from(request: Request) -> str:
    """The page of this site that led here, if one did."""
    after_scheme = request.headers.get("referer", "").partition("://")[2]
    return _with_searches_masked(local_path(after_scheme.removeprefix(request.headers.get("host", "")), ""))


def _with_searches_masked(address: str) -> str:
    """For an address that a page repeats as the way back. What was searched for may be a card number."""
    path, _, query = address.partition("?")
    pairs = [(name, mask_search(value) if name in _SEARCHES else value) for name, value in parse_qsl(query)]
    return f"{path}?{urlencode(pairs)}" if pairs else path


def _is_for_the_api(request: Request) -> bool:
    return request.scope["path"].startswith("/api/")


def _check_host(request: Request) -> None:
    """A page elsewhere could otherwise point a name of its own at this server."""
    public = urlsplit(request.state.home.settings.workbench.url or "//localhost").hostname
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname
    except ValueError:
        host = None
    if host != public and not is_loopback(host or ""):
        message = "The workbench does not go by this name. Set its address as url under [workbench] in tieout.toml."
        raise Refused(400, "UNKNOWN_HOST", message)


def _admit(request: Request) -> None:
    """The API takes only keys, and pages take only sessions. Without either, only a sign-in's body is read."""
    home, path, changes = request.state.home, request.scope["path"], request.method not in ("GET", "HEAD")
    if _is_for_the_api(request):
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        request.state.key = find_key(home, key.strip()) if scheme.lower() == "bearer" else None
        if not request.state.key:
            raise no_key()
    elif not path.startswith("/static/"):
        if changes and is_from_another_site(request):
            raise Refused(403, "OTHER_SITE", "This form was sent from another site, so nothing was changed.")
        token = get_cookie(request, SESSION)
        request.state.session = find_session(home, token) if token else None
        if changes and not request.state.session and path != "/login":
            raise no_session()


def is_from_another_site(request: HTTPConnection) -> bool:
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        return True
    scheme = request.scope["scheme"].replace("ws", "http")
    own = (request.state.home.settings.workbench.address, f"{scheme}://{request.headers.get('host')}")
    return request.headers.get("origin", own[0]).lower() not in map(str.lower, own)


def _add_headers(request: Request, headers: MutableHeaders) -> None:
    for name, value in _HEADERS.items():
        headers.setdefault(name, value)
    headers.setdefault("Cache-Control", "no-cache" if request.scope["path"].startswith("/static/") else "no-store")
    if request.state.home.settings.workbench.uses_tls:
        headers["Strict-Transport-Security"] = "max-age=31536000"


def _log_request(request: Request, status: int, seconds: float) -> None:
    """By its route and never by its address, in which a search or an id may be a card number."""
    if request.scope["path"] in _PROBES or request.scope["path"].startswith("/static/"):
        return
    session = session_of(request)
    who = session.person if session else getattr(request.state, "key", None)
    route = getattr(request.scope.get("route"), "path", None)
    method, milliseconds = mask(request.method[:20]), round(seconds * 1000)
    open_log().info("request", method=method, route=route, status=status, who=who and who.name, ms=milliseconds)


def _log_failure(error: Exception) -> None:
    open_log().error("failed", exception=mask("".join(traceback.format_exception(error))))
