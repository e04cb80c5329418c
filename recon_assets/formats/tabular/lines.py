"""A text file as blocks of whole lines in UTF-8, however it was encoded and its lines were ended."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from recon_assets.formats import limits
from recon_assets.formats.packing import head_of
from recon_schemas.problems import Problem, Rejected
from recon_schemas.settings.layouts import Layout

BLOCK_BYTES = 8 * limits.MIB


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8 are what Windows saved."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows", _as_windows_text)


@dataclass
class Block:
    line: int
    """The number of its first line in the file."""
    text: bytes
    """Each line ends in a line feed."""

    _height: int | None = None

    @property
    def height(self) -> int:
        return self.text.count(b"\n") if self._height is None else self._height

    def with_suffix(self, suffix: bytes) -> bytes:
        """The text with this at the end of each line. It counts the lines too, which would take as long again."""
        text = self.text.replace(b"\n", suffix + b"\n")
        self._height = (len(text) - len(self.text)) // len(suffix)
        return text

    def lines(self) -> list[str]:
        return self.text.decode().split("\n")[:-1]

    def after(self, lines: int) -> "Block":
        return Block(self.line + lines, self.text.split(b"\n", lines)[-1])


def encoding_of(head: bytes, layout: Layout) -> str:
    return layout.encoding or json.detect_encoding(head)


def read_blocks(path: Path, layout: Layout) -> Iterator[Block]:
    head = head_of(path)
    encoding = encoding_of(head, layout)
    with path.open("rb") as file:
        chunks = iter(partial(file.read, BLOCK_BYTES), b"")
        is_utf8 = codecs.lookup(encoding).name.startswith("utf-8") and not layout.record_length
        line = 1
        for text in _whole_lines(chunks if is_utf8 else _recoded(chunks, encoding, layout.record_length)):
            _check_line_lengths(text, line)
            text = text.removeprefix(codecs.BOM_UTF8) if line == 1 else text
            yield (block := Block(line, text if text.isascii() else _mended(text)))
            line += block.height


def _mended(text: bytes) -> bytes:
    try:
        pl.Series([text]).cast(pl.String)  # Three times as quick as decoding it.
    except pl.exceptions.PolarsError:
        return text.decode("utf-8", "windows").encode()
    return text


def _recoded(chunks: Iterator[bytes], encoding: str, record_length: int | None) -> Iterator[bytes]:
    try:
        if "A".encode(encoding) == b"\xc1":
            texts = _from_ebcdic(chunks, encoding)
        else:
            texts = codecs.iterdecode(chunks, encoding, "windows" if encoding.startswith("utf-8") else "strict")
        yield from map(str.encode, _records(texts, record_length) if record_length else texts)
    except UnicodeError:
        remedy = "Have it sent again, or set the right `encoding` in a layout."
        raise Rejected(Problem("UNREADABLE", f"The file is not whole text in {encoding}.", remedy)) from None


def _from_ebcdic(chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
    """EBCDIC ends lines with a character of its own. Its usual pages only reorder Latin-1, which is quick to undo."""
    page = bytes(range(256)).decode(encoding, "replace").replace("\x85", "\n")
    if max(page) > "\xff":
        return (chunk.decode(encoding).replace("\x85", "\n") for chunk in chunks)
    return (chunk.translate(page.encode("latin-1")).decode("latin-1") for chunk in chunks)


def _records(texts: Iterator[str], length: int) -> Iterator[str]:
    """Puts each record on a line, if they come back to back."""
    first = next(texts, "")
    if "\n" in first[: 2 * length] or "\r" in first[: 2 * length]:
        yield from chain([first], texts)
        return
    rest = ""
    for text in chain([first], texts):
        # Packed fields that the layout does not read may hold any byte.
        text = rest + text.replace("\n", " ").replace("\r", " ")
        whole = len(text) - len(text) % length
        yield "\n".join([*(text[start : start + length] for start in range(0, whole, length)), ""])
        rest = text[whole:]
    yield rest


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        # A carriage return at the very end may be the first half of a line end.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end:
            yield _line_feeds(b"".join([rest, memoryview(chunk)[:end]]))
            rest = chunk[end:]
        else:
            rest += chunk
        if len(rest) > limits.MAX_LINE_BYTES + BLOCK_BYTES:
            break  # What is left holds a line that is too long, and is refused as such.
    if rest := rest.rstrip(b"\x1a"):  # The end-of-file mark of DOS.
        yield _line_feeds(rest + b"\n")


def _line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _check_line_lengths(text: bytes, line: int) -> None:
    start = 0
    while len(text) - start > limits.MAX_LINE_BYTES:
        end = text.rfind(b"\n", start, start + limits.MAX_LINE_BYTES + 1)
        if end < 0:
            raise limits.exceeded("A line", "1 MiB", line + text.count(b"\n", 0, start))
        start = end + 1
