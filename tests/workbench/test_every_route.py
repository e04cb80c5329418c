"""Every route, as every role, as people and keys of another program, and as nobody."""

import pytest
from fastapi.routing import iter_route_contexts

from tests.workbench.sites import USERS
from tests.workbench.walk import all_routes, ask, request_of

ROUTES = all_routes()
KEYS = {"key": "acme", "other-key": "zenith"}
VISITORS = ["nobody", *KEYS, *USERS]
ALLOWED = {
    "nothing": set(VISITORS),
    "signed in": set(USERS),
    "viewer": {"viewer", "analyst", "approver", "admin", "other-admin"},
    "analyst": {"analyst", "approver", "admin", "other-admin"},
    "admin": {"admin", "other-admin"},
    "partner": {"partner", "other-partner"},
    "key": set(KEYS),
}


def visit(site, route, visitor, without=None):
    """Each visit has a session or a key of its own."""
    client = site.api(KEYS[visitor]) if visitor in KEYS else site.client(None if visitor == "nobody" else visitor)
    if without:
        del client.headers[without]
    return ask(client, route, request_of(site, route))


def test_no_route_is_unknown_to_this_test(shared_site):
    served = {
        f"{method} {route.path_format}"
        for route in iter_route_contexts(shared_site.app.routes)
        for method in (route.methods or {"GET"}) - {"HEAD"}
    }
    assert sorted(served) == sorted(route.route for route in ROUTES), "List each in tests/workbench/routes_*.py"


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.route)
def test_a_route_answers_only_those_whom_it_is_for(shared_site, route):
    is_get = route.route.startswith("GET")
    of_acme = route.needs != "nothing" and ("{" in route.route if route.of_acme is None else route.of_acme)
    for visitor in VISITORS:
        answer = visit(shared_site, route, visitor)
        status, said = answer.status_code, f"{visitor} got {answer.status_code}: {answer.text[-1500:]}"
        is_stranger = visitor.startswith("other-")
        if visitor in ALLOWED[route.needs] and is_stranger and of_acme:
            assert status == 404, said
        elif visitor in ALLOWED[route.needs]:
            assert status == route.status if route.status else status < 400, said
            assert route.needs == "nothing" or "/login?" not in answer.headers.get("location", ""), said
            assert not (is_stranger and "acme" in answer.text), said
        elif visitor in USERS and route.needs != "key":
            assert status == 403 or (is_stranger and of_acme and status == 404), said
        elif is_get and route.needs != "key":
            assert (status, answer.headers.get("location", "")[:6]) == (303, "/login"), said
        else:
            assert status == 401, said
    if not is_get and route.needs not in ("nothing", "key"):
        forged = visit(shared_site, route, "partner" if route.needs == "partner" else "admin", without="X-CSRF-Token")
        assert (forged.status_code, "FORM_EXPIRED" in forged.text) == (403, True)
