"""Today, a program's days, its files, approvals and sign-off."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from workbench.catch_up import catch_up_of
from workbench.days import approvals, files, lines, overview, sign_off, trace, uploads
from workbench.worker import worker


@asynccontextmanager
async def _in_the_background(app: FastAPI) -> AsyncIterator[None]:
    catch_up_of(app).start()
    yield
    catch_up_of(app).stop()
    worker.stop()


router = APIRouter(lifespan=_in_the_background)
for _pages in (overview, lines, trace, approvals, sign_off, files, uploads):
    router.include_router(_pages.router)
