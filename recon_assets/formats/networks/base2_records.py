"""A BASE II file as batches of whole transactions, in ASCII and CTF positions however it was framed."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import polars as pl

from recon_assets.formats import limits
from recon_assets.formats.networks.fields import Check, cut, fault, refuse
from recon_assets.formats.networks.framing import (
    CTF_WIDTH,
    ITF_WIDTH,
    Base2Framing,
    base2_framing,
    hashed_line,
    to_ascii,
)

MAX_RECORDS_IN_TRANSACTION = 1000

HEADER, BATCH_TRAILER, FILE_TRAILER = "90", "91", "92"


def at(first: int, last: int, record: str = "text") -> pl.Expr:
    """A field by the positions that Visa's layouts give: from 1, both ends included."""
    return pl.col(record).str.slice(first - 1, last - first + 1)


def _back_to_back(path: Path, framing: Base2Framing, table: bytes) -> Iterator[pl.Series]:
    width, count = framing.width, 0
    with path.open("rb") as file:
        file.seek(framing.start)
        while data := file.read(max(limits.BATCH_BYTES // width, 1) * width):
            whole = len(data) // width
            count += whole
            if data[whole * width :].translate(table).strip(b" \r\n\x1a"):
                raise fault("BAD_ROW", f"The file ends inside a record of {width} bytes.", count + 1)
            if whole:
                starts = pl.int_range(0, whole * width, width, eager=True)
                yield cut(data.translate(table), starts, width)


def _line_by_line(path: Path, framing: Base2Framing, table: bytes) -> Iterator[pl.Series]:
    end, rest, count = framing.line_end[-1:], b"", 0
    with path.open("rb") as file:
        file.seek(framing.start)
        while data := file.read(limits.BATCH_BYTES) + (b"" if file.peek(1) else end):
            data, last = rest + data, not file.peek(1)
            if framing.width == ITF_WIDTH:
                lines = hashed_line(end).findall(data, 0, data.rfind(end) + 1)
                if not last:  # The last line found may have been cut at its hash.
                    lines = lines[:-1]
                rest = data[sum(map(len, lines)) + len(lines) :]
                texts = pl.Series([line.translate(table) for line in lines], dtype=pl.Binary)
            else:
                whole = data.rfind(end) + 1
                rest = data[whole:]
                texts = pl.Series(data[:whole].translate(_ending_lines(table, end)).split(b"\n")[:-1], dtype=pl.Binary)
            count += texts.len()
            if len(rest) > limits.MAX_LINE_BYTES:
                raise limits.exceeded("A line", f"{limits.MAX_LINE_BYTES // limits.MIB} MiB", count + 1)
            yield texts
            if last:
                return


def _ending_lines(table: bytes, end: bytes) -> bytes:
    return table[: end[0]] + b"\n" + table[end[0] + 1 :]


def _records(path: Path, code_page: str) -> Iterator[pl.DataFrame]:
    with path.open("rb") as file:
        framing = base2_framing(file.read(limits.HEAD_BYTES))
    if framing is None:
        raise fault("UNREADABLE", "The file does not start with a BASE II record.", 1)
    table = to_ascii(code_page if framing.ebcdic else "latin-1")
    text = pl.col("text")
    line = 1
    for texts in (_line_by_line if framing.line_end else _back_to_back)(path, framing, table):
        records = pl.DataFrame({"text": texts.cast(pl.String)}).with_columns(
            line=pl.int_range(line, line + texts.len(), dtype=pl.Int64)
        )
        line += texts.len()
        if framing.width == ITF_WIDTH:
            records = records.with_columns(text.str.head(2) + text.str.slice(4))
        if framing.line_end:
            records = records.with_columns(text.str.strip_chars_end(" \r\x1a"))
        records = records.with_columns(tc=at(1, 2), tcr=at(4, 4))
        # Zero records fill out a block, and are not counted.
        records = records.filter(pl.col("tc") != "00", text.str.strip_chars_start() != "")
        refuse(
            records,
            Check(text.str.len_bytes() > CTF_WIDTH, "BAD_ROW", f"The record is longer than {framing.width} bytes."),
            Check(~pl.col("tc").str.contains("^[0-9]{2}$"), "BAD_ROW", "The record starts with no transaction code."),
        )
        yield records


def transactions(path: Path, code_page: str) -> Iterator[pl.DataFrame]:
    """Batches of `line`, `text`, `tc`, `tcr` and `starts`. A header always opens a batch, and no batch is empty."""
    starts = (pl.col("tcr") == "0") | pl.col("tc").is_in([HEADER, BATCH_TRAILER, FILE_TRAILER])
    held = None
    for records in _records(path, code_page):
        records = records.with_columns(starts=starts)
        if held is not None:
            records = pl.concat([held, records], rechunk=True)
        orphan = ~pl.col("starts") & pl.col("tc").ne_missing(pl.col("tc").shift())
        refuse(records, Check(orphan, "BAD_ROW", "The record continues a transaction whose TCR 0 is absent."))
        if records.is_empty():
            continue
        # The last transaction may go on in the next batch.
        last = records["starts"].arg_true()[-1]
        records, held = records[:last], records[last:]
        if held.height > MAX_RECORDS_IN_TRANSACTION:
            raise limits.exceeded("A transaction", f"{MAX_RECORDS_IN_TRANSACTION:,} records", held["line"][0])
        cuts = sorted({0, *(records["tc"] == HEADER).arg_true(), last})
        yield from (records[first:end] for first, end in pairwise(cuts))
    if held is not None:
        yield held
