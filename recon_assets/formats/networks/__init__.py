"""The card networks' own files: Visa BASE II and VSS-110, and Mastercard IPM, recognised by their content."""

import re
from importlib import import_module

from recon_assets.formats.networks.framing import base2_framing, is_ipm
from recon_assets.formats.options import Reader

_VSS_PRINT = re.compile(rb"(?i)REPORT ID: *VSS-\d")


def recognise(head: bytes, kind: str) -> Reader | None:
    """The reader for a file that starts with these bytes, if it is a card network's."""
    if kind not in ("network", "network_totals"):
        return None
    if is_ipm(head):
        module = "ipm"
    elif base2_framing(head):
        module = "base2"
    elif _VSS_PRINT.search(head.replace(b"\0", b"")):
        module = "vss_print"
    else:
        return None
    return import_module(f"{__name__}.{module}").read
