"""Text that a person typed, made safe to store and to repeat."""

import re
import unicodedata
from itertools import accumulate

from recon_assets.formats.card_search import RUN, find_cards
from recon_assets.formats.cards import mask
from recon_schemas.errors import OVER_LIMIT

MAX_TEXT = 2000
"""Characters in a reason or a name."""
_MOST_GROUPS = 19
"""The longest card number, with a gap after each digit."""


def as_logged(text: str) -> str:
    """On one line, without invisible characters, and with card numbers masked."""
    if len(text) > MAX_TEXT:
        raise OVER_LIMIT.error(f"A reason or a name has at most {MAX_TEXT:,} characters.")
    return mask(on_one_line(text))


def on_one_line(text: str) -> str:
    words = " ".join(unicodedata.normalize("NFKC", text).split())
    return " ".join("".join(filter(str.isprintable, words)).split())


def mask_search(text: str) -> str:
    """Masked only if it holds a number that a card network could have issued, however its digits are grouped.

    `mask` also hides other long numbers, such as the time in `TX-20261102123001`. The tables keep those in an id.
    """
    if (masked := mask(text)) == text:
        return text
    for run in re.findall(RUN, text):
        groups = re.findall("[0-9]+", run)
        for first in range(len(groups)):
            if any(find_cards(digits.lstrip("0")) for digits in accumulate(groups[first : first + _MOST_GROUPS])):
                return masked
    return text


def quoted(name: str) -> str:
    """As an error's message may repeat it."""
    return repr(mask(name)[:200])
