"""How webhooks are delivered."""

from typing import Annotated

from pydantic import Field

from recon_schemas.settings.base import Section

_HOUR = 3600


class WebhookSettings(Section):
    """How webhooks are delivered."""

    timeout_seconds: float = Field(15, gt=0, le=15)
    """The time for one attempt, from the DNS lookup to the end of the answer."""
    retry_seconds: tuple[Annotated[float, Field(ge=0, le=168 * _HOUR)], ...] = Field(
        (5, 60, 300, 1800, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 14 * _HOUR, 18 * _HOUR, 22 * _HOUR), max_length=100
    )
    """The wait before each retry, give or take a fifth. A delivery that has used them all is a dead letter."""
    max_retry_after_seconds: float = Field(_HOUR, ge=0, le=24 * _HOUR)
    """The longest wait that a receiver can ask for with `Retry-After`."""
    probe_after_failures: int = Field(5, ge=1)
    """Failures in a row after which an endpoint gets one request at a time, until one succeeds."""
    pause_after_hours: float = Field(72, ge=0)
    """How long an endpoint may do nothing but fail before it is paused."""
    lease_seconds: float = Field(10, ge=0.5, le=300)
    """How long the endpoints of a dispatcher that died wait before another takes them."""
    overdue_minutes: float = Field(15, ge=0)
    """How long an event may be due before it raises an alarm."""
    keep_attempts_days: float = Field(90, ge=0)
    """How long the record of an attempt is kept. Events, and how each delivery ended, are kept for good."""
