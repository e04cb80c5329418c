"""What routes are written with: who is asking, the home, and pages."""

import hmac
from collections.abc import Awaitable, Callable
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.security import HTTPBearer
from jinja2 import Environment, PackageLoader, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from recon_assets.casework.service import Casework
from recon_assets.formats.cards import mask
from recon_home.home import Home
from recon_schemas.settings.workbench import DAGSTER_PATH
from workbench.access.deciding import SignedInCasework
from workbench.access.keys import Key
from workbench.access.people import NOT_PERMITTED, NOT_SIGNED_IN, Person
from workbench.access.sessions import Session, keep_flashes
from workbench.filters import FILTERS, GLOBALS
from workbench.refusals import Refused, not_found

CSRF_FIELD = "csrf_token"
MAX_FLASHES = 20

GUARDS: set[Callable[..., Any]] = set()
"""The dependencies that say who may use a route. The application does not start with a route that has none."""


def guard(dependency: Callable[..., Any]) -> Any:
    GUARDS.add(dependency)
    return Depends(dependency)


def session_of(request: Request) -> Session | None:
    return getattr(request.state, "session", None)


def no_key() -> Refused:
    message = "Send a valid API key as `Authorization: Bearer KEY`."
    return Refused(401, "UNAUTHORIZED", message, {"WWW-Authenticate": "Bearer"})


def no_session() -> Refused:
    return Refused(401, NOT_SIGNED_IN.name, "You are not signed in, or your session has ended. Nothing was changed.")


async def require_csrf_token(request: Request, expected: str) -> None:
    given = request.headers.get("x-csrf-token") or (await request.form()).get(CSRF_FIELD)
    if not (expected and isinstance(given, str) and given.isascii() and hmac.compare_digest(given, expected)):
        raise Refused(403, "FORM_EXPIRED", "This form is too old, so nothing was changed. Load its page again.")


def _check_program(request: Request, person: Person) -> None:
    if "program" in request.path_params and not person.may_see(request.path_params["program"]):
        raise not_found()


def _with_role(role: str | None) -> Callable[[Request], Awaitable[Person]]:
    async def signed_in_person(request: Request) -> Person:
        if not (session := session_of(request)):
            raise no_session()
        person = session.person
        if role:
            person.require(role)
        if role == "partner" and not person.programs:
            raise NOT_PERMITTED.error("Your program is no longer served here.")
        _check_program(request, person)
        if request.method not in ("GET", "HEAD"):
            await require_csrf_token(request, session.csrf_token)
        return person

    return signed_in_person


# The gate has looked the key up. This parameter only puts the scheme into the API's description.
async def _api_key(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> Key:
    if not (key := getattr(request.state, "key", None)):
        raise no_key()
    _check_program(request, key)
    return key


async def _anyone() -> None:
    pass


async def _current_home(request: Request) -> Home:
    return request.state.home


CurrentHome = Annotated[Home, Depends(_current_home)]
"""Shared by all requests, and replaced when tieout.toml changes. Do not close it."""
Text = Annotated[str, Form()]
"""A field of a form."""
SignedIn = Annotated[Person, guard(_with_role(None))]
Viewer = Annotated[Person, guard(_with_role("viewer"))]
Analyst = Annotated[Person, guard(_with_role("analyst"))]
Admin = Annotated[Person, guard(_with_role("admin"))]
PartnerUser = Annotated[Person, guard(_with_role("partner"))]
ApiKey = Annotated[Key, guard(_api_key)]
PUBLIC = guard(_anyone)
"""In a route's `dependencies`, it says that the route needs no sign-in."""


async def _casework(home: CurrentHome, person: Viewer) -> Casework:
    return SignedInCasework(home, person)


Cases = Annotated[Casework, Depends(_casework)]
"""Casework that keeps to the signed-in person's role and programs."""


@pass_context
def _csrf_input(context: Context) -> Markup:
    return Markup('<input type="hidden" name="{}" value="{}">').format(CSRF_FIELD, context["csrf_token"])


templates = Environment(
    loader=PackageLoader("workbench"), autoescape=True, trim_blocks=True, lstrip_blocks=True, auto_reload=False
)
templates.filters |= FILTERS
templates.globals |= GLOBALS | {"csrf_input": _csrf_input}


def render(request: Request, template: str, /, *, status_code: int = 200, **values: Any) -> Response:
    """Every template also gets `request`, `home`, `person`, `flashes`, `csrf_token` and `dagster_url`."""
    session = session_of(request)
    common = {
        "request": request,
        "home": getattr(request.state, "home", None),
        "person": session and session.person,
        "flashes": list(session.flashes) if session else [],
        "csrf_token": session.csrf_token if session else "",
        "dagster_url": dagster_url(request),
    }
    page = templates.get_template(template).render(common | values)
    if session and session.flashes:
        session.flashes.clear()
        keep_flashes(request.state.home, session)
    return HTMLResponse(page, status_code)


def dagster_url(request: Request) -> str | None:
    """What a link to Dagster's UI starts with, or None if this person has no way to it."""
    settings, beside = request.state.home.settings.workbench, request.app.state.dagster
    if settings.dagster_url:
        return settings.dagster_url.rstrip("/")
    if beside and beside.endswith(DAGSTER_PATH):
        session = session_of(request)
        return DAGSTER_PATH if session and session.person.is_operator else None
    return beside or (None if settings.url else "http://127.0.0.1:3000")


def flash(request: Request, text: str, kind: str = "good") -> None:
    """Shows a message on the person's next page. The kinds are good, bad, wait and info."""
    if session := session_of(request):
        session.flashes[:] = [*session.flashes, [kind, mask(text)]][-MAX_FLASHES:]
        keep_flashes(request.state.home, session)


def local_path(given: str | None, otherwise: str = "/") -> str:
    """`given` if a browser would take it as a path on this site."""
    is_local = given and given.startswith("/") and not given.startswith("//")
    return given if given and is_local and "\\" not in given and given.isprintable() else otherwise


def redirect(path: str | None, otherwise: str = "/") -> Response:
    """To a page of this site and never to another, so `path` may come from a form."""
    return RedirectResponse(local_path(path, otherwise), 303)


def sign_in_address(then: str) -> str:
    return "/login" if then == "/" else f"/login?next={quote(then, safe='/')}"
