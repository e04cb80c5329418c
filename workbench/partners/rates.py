"""How often a program may ask. Its keys and its users count together, in the memory of each server process."""

import math
import time
from dataclasses import dataclass

from fastapi import Request
from limits import RateLimitItem, parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from workbench.partners.errors import RATE_LIMITED


@dataclass(frozen=True)
class Rate:
    what: str
    limit: RateLimitItem

    def __str__(self) -> str:
        return f"{self.limit.amount:,} a {self.limit.GRANULARITY.name}".replace("a hour", "an hour")

    def count(self, request: Request, program: str) -> None:
        """Raises if this is one too many."""
        limiter: FixedWindowRateLimiter = request.app.state.limiter
        if not limiter.hit(self.limit, self.what, program):
            wait = math.ceil(limiter.get_window_stats(self.limit, self.what, program).reset_time - time.time())
            message = f"{self.what} are limited to {self}. Try again in {max(wait, 1):,} s."
            raise RATE_LIMITED.refusal(message, retry_after=max(wait, 1))


def new_limiter() -> FixedWindowRateLimiter:
    return FixedWindowRateLimiter(MemoryStorage())


REQUESTS = Rate("Requests", parse("6000/minute"))
WRITES = Rate("Requests that change something", parse("120/minute"))
FILE_CHECKS = Rate("File checks", parse("20/minute"))
REPLAYS = Rate("Replays and sendings of the open breaks", parse("10/hour"))
RATES = (REQUESTS, WRITES, FILE_CHECKS, REPLAYS)
