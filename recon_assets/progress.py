"""Progress messages for long work."""

import time
from collections.abc import Callable

Progress = Callable[[str], None]


def throttled(say: Progress, seconds: float = 3) -> Progress:
    """Says nothing of quick work, and of long work a line every few seconds."""
    last = time.monotonic()

    def tell(message: str) -> None:
        nonlocal last
        if time.monotonic() - last >= seconds:
            last = time.monotonic()
            say(message)

    return tell
