"""One HTTP attempt. Nothing that a receiver says, and no part of its URL, is kept beyond the status."""

import asyncio
import os
import socket
import ssl
from typing import Any

import aiohttp
from yarl import URL

from webhook_assets.delivery.addresses import is_public
from webhook_assets.delivery.retries import Answer

MAX_ANSWER_BYTES = 64 * 1024
_NOT_PUBLIC = "the address is not public"


def _public_socket(info: tuple[Any, ...]) -> socket.socket:
    """Sees the very address that is about to be connected to, so neither DNS nor a way of spelling gets past it."""
    family, kind, protocol, _, address = info
    if not is_public(address[0]):
        raise OSError(_NOT_PUBLIC)
    return socket.socket(family, kind, protocol)


def open_session(*, allow_private: bool) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(
        limit=0,  # Each endpoint has its own limit. A shared one is what a hanging endpoint would use up.
        keepalive_timeout=4,  # Many servers close at 5 s, and a request that races the close fails.
        socket_factory=None if allow_private else _public_socket,
    )
    return aiohttp.ClientSession(
        connector=connector,
        headers={"Content-Type": "application/json", "User-Agent": "Tieout-Webhooks/1", "Accept-Encoding": "identity"},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None),
        auto_decompress=False,
    )


async def post(session: aiohttp.ClientSession, url: URL, body: bytes, headers: dict[str, str], limit: float) -> Answer:
    answer = None
    try:
        async with (
            asyncio.timeout(limit),
            session.post(url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            status = response.status
            if 200 <= status < 300:
                answer = Answer(status, None)
            else:
                answer = Answer(status, f"HTTP {status}", response.headers.get("Retry-After"))
            # The answer is read only so that the connection can be used again.
            left = MAX_ANSWER_BYTES
            while left and not response.content.at_eof():
                left -= len(await response.content.read(left))
            return answer
    except Exception as error:  # Whatever one receiver provokes must not stop delivery to the others.
        return answer or Answer(None, _explain(error, limit))


def _explain(error: Exception, limit: float) -> str:
    match error:
        case TimeoutError():
            return f"timeout: no answer in {limit:g} s"
        case aiohttp.ClientConnectorDNSError():
            return "DNS: the name does not resolve"
        case aiohttp.ClientConnectorCertificateError():
            return f"TLS: {getattr(error.certificate_error, 'verify_message', 'bad certificate')}"
        case ssl.SSLError():
            return "TLS: the handshake failed"
        case aiohttp.ClientConnectorError() if _NOT_PUBLIC in str(error.os_error):
            return f"refused: {_NOT_PUBLIC}"
        case OSError(errno=int(number)):
            return f"connection: {os.strerror(number)}"
        case aiohttp.ClientResponseError():
            return "protocol: the answer is not HTTP"
        case _:
            return f"connection: {type(error).__name__}"
