"""Delimited text: finds the header and the separator, and splits lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from recon_assets.formats import limits
from recon_assets.formats.tabular.controls import Controls
from recon_assets.formats.tabular.lines import Block
from recon_assets.formats.tabular.plan import NEW_VERSION, ReadPlan, empty_file, key
from recon_assets.formats.tabular.totals import is_label
from recon_schemas.problems import Problem, Rejected
from recon_schemas.settings.layouts import Place

HEADER_LINES = 100
"""How far down the column names are looked for."""
SEPARATORS = ",;\t|"
_ROW_END = "\x03"


def read_cells(
    blocks: Iterator[Block], plan: ReadPlan, controls: Controls, separator: str | None
) -> Iterator[tuple[pl.DataFrame, int]]:
    def pick(record: str, place: Place) -> str | None:
        fields = _split(record, separator or next((mark for mark in record if mark in SEPARATORS), ","), plan)
        return fields[place - 1] if isinstance(place, int) and place <= len(fields) else None

    blocks = controls.between(blocks, pick)
    first = next(blocks, Block(1, b""))
    top = [line.decode() for line in first.text.split(b"\n", HEADER_LINES + 20)[:-1]]
    if width := plan.layout.field_count:
        if not top and not plan.layout.controls:
            raise empty_file()
        plan.separator = max(separator or SEPARATORS, key=lambda mark: len(_split("".join(top[:1]), mark, plan)))
        positions = {wanted: place - 1 for wanted, place in plan.places.items() if isinstance(place, int)}
    else:
        above, plan.separator = _find_header(top, plan, separator or SEPARATORS)
        names, *sample = (_split(line, plan.separator, plan) for line in top[above : above + 20])
        positions = plan.locate(names, first.line + above)
        _check_titles(top[:above], first.line, positions, plan)
        width, first = _row_width(names, sample), first.after(above + 1)
    splitter = _Splitter(plan, positions, width)
    for block in chain([first], blocks):
        yield splitter.split(block), len(block.text)
    splitter.finish()


def _dialect(separator: str, plan: ReadPlan) -> dict[str, Any]:
    quoting = csv.QUOTE_MINIMAL if plan.layout.quoted else csv.QUOTE_NONE
    return {"delimiter": separator, "quoting": quoting, "skipinitialspace": separator != " "}


def _split(line: str, separator: str, plan: ReadPlan) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], **_dialect(separator, plan)))
    return []


def _find_header(top: list[str], plan: ReadPlan, separators: str) -> tuple[int, str]:
    """How many lines stand above the column names, and what separates those. Failing a full set, the nearest."""
    nearest = (0, 0, separators[0])
    for above, line in enumerate(top[:HEADER_LINES]):
        for separator in [mark for mark in separators if mark in line] or separators[0]:
            names = _split(line, separator, plan)[: limits.MAX_COLUMNS + 1]
            if plan.is_header(names):
                return above, separator
            if (found := plan.recognised(names)) > nearest[0]:
                nearest = (found, above, separator)
    if not "".join(top).strip():
        raise empty_file()
    if nearest[0] or (plan.layout.columns and "\0" not in top[0]):
        return nearest[1:]
    needed = ", ".join(map(str, plan.needed))
    message = f"This is not a {plan.kind} file in a known format: no line near the top has the columns {needed}."
    raise Rejected(Problem("UNREADABLE", message, "Check the kind, add a header, or describe the file in a layout."))


def _check_titles(titles: list[str], first_line: int, positions: dict[str, int], plan: ReadPlan) -> None:
    """A title is passed over. A row that sorting has moved above the header must not be."""
    needed = [positions[key(place)] for place in plan.needed]
    for line, title in enumerate(titles, first_line):
        fields = dict(enumerate(_split(title, plan.separator, plan)))
        cells = [fields.get(position, "").strip() for position in needed]
        if len(cells) > 2 and all(cells) and any(re.fullmatch(r"[-+(]?[\d.,]+\)?", cell) for cell in cells):
            plan.faults.add(Problem("BAD_ROW", "This row stands above the header.", "Move it below.", line))


def _row_width(names: list[str], sample: list[list[str]]) -> int:
    """The header's, unless only the header, or only the rows, end in a spare separator."""
    rows = [row for row in sample if any(row)]
    for width, times in Counter(map(len, rows)).most_common(1):
        if width == len(names) - 1 and not names[-1].strip():
            return width
        if width == len(names) + 1 and times == len(rows) > 1 and not any(row[-1] for row in rows):
            return width
    return len(names)


class _Splitter:
    """Polars splits a block in which each line is one whole row. Any other is gone through row by row, which is
    the only way to learn each row's own line and number of fields."""

    def __init__(self, plan: ReadPlan, positions: dict[str, int], width: int) -> None:
        self._plan, self._positions, self._width = plan, positions, width
        self._unclosed = Block(0, b"")
        """The lines of a row whose quoted field runs on into the next block."""

    def split(self, block: Block) -> pl.DataFrame:
        if self._unclosed.text:
            block, self._unclosed = Block(self._unclosed.line, self._unclosed.text + block.text), Block(0, b"")
        cells = self._all_at_once(block)
        return self._row_by_row(block) if cells is None else cells

    def finish(self) -> None:
        if self._unclosed.text:
            self._stray_quote(self._unclosed.line)

    def _all_at_once(self, block: Block) -> pl.DataFrame | None:
        # Polars pads a short row in silence. With a mark added to each line, a row is whole if its mark is in place.
        marked = block.ending_in(f"{self._plan.separator}{_ROW_END}".encode())
        try:
            cells = pl.read_csv(
                marked,
                has_header=False,
                schema={str(position): pl.String for position in range(self._width + 1)},
                separator=self._plan.separator,
                quote_char='"' if self._plan.layout.quoted else None,
            )
        except pl.exceptions.PolarsError:
            return None
        if cells.height != block.height or cells.to_series(-1).has_nulls():
            return None
        columns = {wanted: cells.to_series(position) for wanted, position in self._positions.items()}
        return pl.DataFrame(columns | {"line": pl.int_range(block.line, block.line + cells.height, eager=True)})

    def _row_by_row(self, block: Block) -> pl.DataFrame:
        rows, numbers = [], []
        for line, fields in self._rows(block):
            if 1 < len(fields) < self._width and is_label(fields[0]) and not self._plan.layout.field_count:
                fields = self._widened_totals(fields)
            if len(fields) == self._width:
                rows.append(fields)
                numbers.append(line)
            elif "".join(fields).strip():
                self._wrong_width(line, len(fields))
        columns = {wanted: [row[position] or None for row in rows] for wanted, position in self._positions.items()}
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).with_columns(
            line=pl.Series(numbers, dtype=pl.Int64)
        )

    def _widened_totals(self, fields: list[str]) -> list[str]:
        """A row of totals may stop after its last sum, or be only a label and the sum of the amounts."""
        source = self._plan.sources.get(self._plan.main_amount or "")
        position = self._positions.get(key(source.place)) if source and source.place else None
        if position and len(fields) == 2:
            fields = [fields[0], *[""] * (position - 1), fields[1]]
        return fields + [""] * (self._width - len(fields))

    def _rows(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        lines, separator = block.lines(), self._plan.separator
        reader = csv.reader((line + "\n" for line in lines), strict=True, **_dialect(separator, self._plan))
        while (start := reader.line_num) < len(lines):
            try:
                fields = next(reader)
            except csv.Error as error:
                if "end of data" in str(error) and len(block.after(start).text) <= limits.MAX_LINE_BYTES:
                    self._unclosed = block.after(start)
                elif "field limit" in str(error) and reader.line_num == start + 1:
                    raise limits.exceeded(
                        "A field", f"{csv.field_size_limit():,} characters", block.line + start
                    ) from None
                elif reader.line_num == start + 1 and lines[start].count('"') % 2 == 0:  # As in: "JOE'S" DINER
                    yield block.line + start, _split(lines[start], separator, self._plan)
                else:
                    self._stray_quote(block.line + start)
                continue
            # Two stray quotes make valid CSV, in which the rows between them vanish into one field.
            spanned = lines[start : reader.line_num]
            if len(spanned) > 1 and sum(line.count(separator) >= self._width - 1 for line in spanned) > 1:
                self._stray_quote(block.line + start)
            else:
                yield block.line + start, fields

    def _wrong_width(self, line: int, found: int) -> None:
        message = f"The row has {found} field{'s' * (found != 1)}, not {self._width}."
        if self._plan.layout.field_count:
            self._plan.faults.add(Problem("SHAPE_CHANGED", message, NEW_VERSION, line))
        elif found > self._width:
            self._plan.faults.add(Problem("BAD_ROW", message, "Put quotes round values that hold the separator.", line))
        else:
            remedy = "Remove notes from the table; if the file is cut short, have it sent again."
            self._plan.faults.add(Problem("BAD_ROW", message, remedy, line))

    def _stray_quote(self, line: int) -> None:
        remedy = "Close it, or set `quoted = false` in a layout if quotes are ordinary text in this file."
        self._plan.faults.add(Problem("BAD_ROW", "A quote opens here and is not closed in this row.", remedy, line))
