"""Where an endpoint may be. A URL comes from a partner, and must not lead into the bank's own network."""

import string
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import quote, urlsplit

from yarl import URL

from recon_schemas.errors import UsageError

MAX_URL_LENGTH = 2048
NOT_PUBLIC = "the address is not public"

_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
# Special ranges that some versions of Python count as global, and the address of Azure's host agent.
_SPECIAL = [
    ip_network(block)
    for block in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16", "2001::/23", "2002::/16", "3fff::/20")
]


class NotPublic(OSError):
    def __init__(self) -> None:
        super().__init__(NOT_PUBLIC)


def is_public(text: str) -> bool:
    """Whether an IP address is on the public internet. One that wraps an IPv4 address is judged by that."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            address = ip_address(address.packed[-4:])
        elif address not in _UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _SPECIAL)


def check_url(text: str, *, allow_private: bool) -> None:
    """Refuses what the URL itself gives away. What its name resolves to is checked at each connection."""
    if len(text) > MAX_URL_LENGTH:
        raise UsageError(f"A URL has at most {MAX_URL_LENGTH} characters.")
    try:
        url = URL(text)
        is_web = url.scheme in ("http", "https") and url.port and text.isprintable() and " " not in text
        host = url_to_send(text).host if is_web else None
    except ValueError:
        host = None
    if not host:
        raise UsageError("That is not a URL like https://partner.example/webhooks.")
    if url.user is not None or url.password is not None:
        raise UsageError("Leave the user name and password out of the URL. The signature shows who is calling.")
    if allow_private:
        return
    if url.scheme != "https":
        raise UsageError("The URL must start with https://. For a receiver on your own network, add --allow-private.")
    if _is_plainly_private(host):
        raise UsageError(f"{host} is not a public address. For a receiver on your own network, add --allow-private.")


def url_to_send(text: str) -> URL:
    """Its path and query are as they were typed, since a signature may cover them. Only non-ASCII is encoded."""
    typed = urlsplit(text)
    path, query = (quote(part, safe=string.punctuation) for part in (typed.path, typed.query))
    return URL(f"{URL(text).origin()}{path or '/'}{'?' if query else ''}{query}", encoded=True)


def _is_plainly_private(host: str) -> bool:
    try:
        return not is_public(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
