"""Signatures as Standard Webhooks defines them."""

import base64
import hmac
import secrets
from functools import lru_cache
from typing import NamedTuple

_PREFIX = "whsec_"


class Secret(NamedTuple):
    text: str
    expires_at: float | None = None


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def key_of(secret: str) -> bytes:
    return base64.b64decode(secret.removeprefix(_PREFIX), validate=True)


@lru_cache(1024)
def _keyed(secret: str) -> hmac.HMAC:
    return hmac.new(key_of(secret), digestmod="sha256")


def signature(secret: str, event_id: str, timestamp: str, body: bytes) -> str:
    mac = _keyed(secret).copy()
    mac.update(f"{event_id}.{timestamp}.".encode() + body)
    return f"v1,{base64.b64encode(mac.digest()).decode()}"


def unexpired(known: list[Secret], now: float) -> list[Secret]:
    return [secret for secret in known if secret.expires_at is None or secret.expires_at > now]


def signed_headers(known: list[Secret], event_id: str, body: bytes, now: float, *, dwolla: bool) -> dict[str, str]:
    """The headers of one attempt, signed with each secret that is still valid. `known` is oldest first."""
    valid, timestamp = unexpired(known, now), str(int(now))
    headers = {
        "webhook-id": event_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join([signature(secret.text, event_id, timestamp, body) for secret in valid]),
    }
    if dwolla:
        # This header has room for one signature. The oldest secret is the one that the receiver is sure to have.
        headers["X-Request-Signature-SHA-256"] = hmac.digest(valid[0].text.encode(), body, "sha256").hex()
    return headers
