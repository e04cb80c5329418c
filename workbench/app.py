"""The application: every package's routes, behind the gate."""

from fastapi import FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute, iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.staticfiles import StaticFiles

from recon_home.home import Home
from recon_schemas.errors import TieoutError
from recon_schemas.settings.workbench import DAGSTER_PATH
from workbench import api, dagster_ui, days, monitoring, portal, queue
from workbench.access import pages as access_pages
from workbench.catch_up import CatchUp
from workbench.gate import Gate, answer_error
from workbench.homes import WatchedHome
from workbench.monitoring.readings import Monitor
from workbench.partners.rates import new_limiter
from workbench.web import GUARDS

MAX_BODY_BYTES = 1024 * 1024
"""A route that takes files states its own `max_body_size`."""


def create_app(home: Home, dagster: str | None = None) -> FastAPI:
    """`dagster` is where a Dagster on this machine is. If it ends in /dagster, the workbench passes that path on."""
    app = FastAPI(
        title="Tieout",
        version="1",
        docs_url=None,  # Both of FastAPI's pages load scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.homes, app.state.dagster = WatchedHome(home), dagster
    app.state.catch_up, app.state.monitor, app.state.limiter = CatchUp(app.state.homes), Monitor(), new_limiter()
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(Gate, homes=app.state.homes)
    for expected in (HTTPException, RequestValidationError, TieoutError):
        app.add_exception_handler(expected, answer_error)

    app.include_router(api.router)
    app.openapi = api.document  # type: ignore[method-assign]
    for package in (access_pages, days, queue, portal, monitoring):
        app.include_router(package.router, include_in_schema=False)
    if dagster and dagster.endswith(DAGSTER_PATH):
        app.include_router(dagster_ui.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("workbench", "static")]), name="static")
    require_guards(app)
    return app


def require_guards(app: FastAPI) -> None:
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, APIRoute) and not _is_guarded(route.dependant):
            raise TypeError(f"The route {route.path} does not say who may use it. See workbench/web.py.")


def _is_guarded(dependant: Dependant) -> bool:
    return dependant.call in GUARDS or any(map(_is_guarded, dependant.dependencies))
