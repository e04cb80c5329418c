"""How a network's file is encoded and cut into records, as its first bytes show."""

import re
import unicodedata
from codecs import BOM_UTF8
from dataclasses import dataclass
from functools import cache

CTF_WIDTH = 168
ITF_WIDTH = 170

_IPM_START = re.compile(rb"(?s)(?:\0\0..|..\0\0)(?:1[2467]4[024]|\xf1[\xf2\xf4\xf6\xf7]\xf4[\xf0\xf2\xf4])[\x80-\xff]")
# The records that can open a file: a header, a draft, or a fee, advice, report or trailer.
_BASE2_START = re.compile(
    rb"(?s)(?:90[\d ]{6}\d\d[0-3]\d\d(?![,;|\t])"
    rb"|(?:[0-3][5-7]|0[12])\d0[\d ]{19}.{3}[\d ]{31}\d{4}[\d ]{15}\d{15}"
    rb"|(?:10|20|33|46|9[12])\d0\d{11})"
)
_BASE2_NEXT = re.compile(rb"\d\d")


@cache
def to_ascii(codec: str) -> bytes:
    """A table for `bytes.translate`. Accents are dropped, so that a position is the same in bytes and in text."""
    plain = (unicodedata.normalize("NFKD", letter)[0] for letter in bytes(range(256)).decode(codec))
    return "".join(plain).replace("\x85", "\n").replace("\0", " ").encode("ascii", "replace")


def is_ipm(head: bytes) -> bool:
    return bool(_IPM_START.match(head))


def hashed_line(end: bytes) -> re.Pattern[bytes]:
    """A line that may be an ITF record, whose hash bytes may happen to be a line end."""
    return re.compile(rb"(?s)((?:[0-9\xf0-\xf9]{2}..)?.*?)" + re.escape(end))


@dataclass(frozen=True)
class Base2Framing:
    start: int
    """Where the first record begins."""
    ebcdic: bool
    width: int
    line_end: bytes
    """As it stands in the file; empty when records come back to back."""


def base2_framing(head: bytes) -> Base2Framing | None:
    start = len(head) - len(head.removeprefix(BOM_UTF8).lstrip(b"\r\n"))
    head = head[start:]
    ebcdic = head[:1] >= b"\xf0"
    text = head.translate(to_ascii("cp037" if ebcdic else "latin-1"))
    may_be_itf = bool(_BASE2_START.match(text[:2] + text[4:]))
    if not (may_be_itf or _BASE2_START.match(text)):
        return None
    # The search keeps clear of ITF's hash bytes, which can have any value.
    line_end = re.compile(rb"\r?[\n\x15\x25]|\r" if ebcdic else rb"\r?\n|\r")
    if ending := line_end.search(head, 4, ITF_WIDTH + 2 if may_be_itf else 2 * CTF_WIDTH):
        lengths = set(map(len, hashed_line(ending[0]).findall(head, 0, head.rfind(ending[0]) + len(ending[0]))))
        hashed = may_be_itf and CTF_WIDTH not in lengths and max(lengths, default=0) > CTF_WIDTH
        return Base2Framing(start, ebcdic, ITF_WIDTH if hashed else CTF_WIDTH, ending[0])

    def codes_found(width: int) -> float:
        starts = range(0, len(text), width)
        return sum(bool(_BASE2_NEXT.match(text, at)) for at in starts) / len(starts) + (len(text) % width == 0) / 100

    return Base2Framing(start, ebcdic, max(CTF_WIDTH, ITF_WIDTH, key=codes_found), b"")
