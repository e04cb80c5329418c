"""A text file as blocks of whole lines in UTF-8, however it was encoded and its lines were ended."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from recon_assets.formats import limits
from recon_assets.formats.decoding import decode, not_in
from recon_assets.formats.packing import head_of
from recon_assets.formats.tabular.plan import ReadPlan
from recon_schemas.settings.layouts import Layout

BLOCK_BYTES = 8 * limits.MIB


_NOT_ASCII = bytes(range(0x80, 0x100))


@dataclass(frozen=True)
class Block:
    line: int
    """The number of its first line in the file."""
    text: bytes
    """Each line ends in a line feed."""

    @cached_property
    def height(self) -> int:
        return self.text.count(b"\n")

    def ending_in(self, mark: bytes) -> bytes:
        """The text with a mark at the end of each line. What that adds tells the height, and saves counting."""
        marked = self.text.replace(b"\n", mark + b"\n")
        vars(self)["height"] = (len(marked) - len(self.text)) // len(mark)
        return marked

    def lines(self) -> list[str]:
        return self.text.decode().split("\n")[:-1]

    def after(self, lines: int) -> "Block":
        return Block(self.line + lines, self.text.split(b"\n", lines)[-1])


def encoding_of(head: bytes, layout: Layout) -> str | None:
    """The stated one, or UTF-16 or UTF-32, whose line ends cannot be found before the text is decoded."""
    return layout.encoding or (None if (found := json.detect_encoding(head)).startswith("utf-8") else found)


def read_blocks(path: Path, plan: ReadPlan) -> Iterator[Block]:
    encoding, record_length = encoding_of(head_of(path), plan.layout), plan.layout.record_length
    with path.open("rb") as file:
        chunks: Iterator[bytes] = iter(partial(file.read, BLOCK_BYTES), b"")
        if not record_length and codecs.lookup(encoding or "utf-8").name.startswith("utf-8"):
            blocks: Iterator[bytes] = (_as_utf8(text, encoding, plan) for text in _whole_lines(chunks))
        else:
            texts = _in_encoding(chunks, encoding) if encoding else _in_unstated_encoding(chunks, plan)
            blocks = _whole_lines(map(str.encode, _records(texts, record_length) if record_length else texts))
        line = 1
        for text in blocks:
            _check_line_lengths(text, line)
            yield (block := Block(line, text.removeprefix(codecs.BOM_UTF8) if line == 1 else text))
            line += block.height


def _as_utf8(lines: bytes, stated: str | None, plan: ReadPlan) -> bytes:
    if lines.isascii():
        return lines
    decoded = decode(lines, stated)
    plan.code_page_assumed |= decoded.is_assumed
    return lines if stated or decoded.encoding == "utf-8" else decoded.text.encode()


def _in_unstated_encoding(chunks: Iterator[bytes], plan: ReadPlan) -> Iterator[str]:
    """For records that may have no line ends. Each piece ends on an ASCII byte, so that no character is split."""
    rest = b""
    for chunk in chain(chunks, [b""]):
        data = rest + chunk
        end = (chunk and len(data.rstrip(_NOT_ASCII))) or len(data)
        decoded, rest = decode(data[:end], None), data[end:]
        plan.code_page_assumed |= decoded.is_assumed
        yield decoded.text


def _in_encoding(chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
    try:
        is_ebcdic = "A".encode(encoding) == b"\xc1"
        yield from from_ebcdic(chunks, encoding) if is_ebcdic else codecs.iterdecode(chunks, encoding)
    except UnicodeError:
        raise not_in(encoding) from None


def from_ebcdic(chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
    """EBCDIC ends lines with a character of its own. Its usual pages only reorder Latin-1, which is quick to undo.

    `python -m benchmarks.formats` compares that with Python's own codec.
    """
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
