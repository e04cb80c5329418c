"""Partners' own layouts, each with the settings that describe it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import polars as pl

from recon_assets.simulator.money import major_column
from recon_assets.simulator.reports import Report
from recon_assets.simulator.writers.base import Writer
from recon_assets.simulator.writers.records import Field, joined, line, lines

_TRANSFER_CODES = {"card": "CRD", "ach": "ACH", "wire": "WIR", "check": "CHK", "internal": "BK", "program": "FEE"}
_WIDTHS = {"currency": 3, "auth_code": 6, "arn": 23, "network_txn_id": 15, "description": 30}
_AMOUNT_WIDTH, _DATE_WIDTH, _TEXT_WIDTH = 15, 8, 20


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return json.dumps(value)


def _layout(report: Report, columns: Mapping[str, object], **settings: object) -> list[str]:
    table = [f"[[programs.{report.scenario.program}.layouts.{report.kind}]]"]
    table += [f"{key} = {_toml(value)}" for key, value in settings.items()]
    table += [f"columns.{name} = {_toml(source)}" for name, source in columns.items()]
    return ["\n".join(table)]


def _names(report: Report) -> list[str]:
    return report.rows.collect_schema().names()


class Delimited(Writer):
    """A core banking export: pipes, Windows text, short codes, decimal commas, a debit/credit column and a trailer."""

    suffix = ".txt"

    def write(self, report: Report, path: Path) -> None:
        amounts = [
            column
            for name in report.money_columns
            for column in (
                major_column(pl.col(name).abs(), report.scenario.currencies).str.replace(r"\.", ",").alias(name),
                pl.when(pl.col(name) < 0).then(pl.lit("DR")).otherwise(pl.lit("CR")).alias(f"{name}_sign"),
            )
        ]
        codes = pl.col("^transfer_type$").cast(pl.String).replace_strict(_TRANSFER_CODES)
        rows = report.rows.with_columns(*amounts, codes).rename(self._name).collect()
        body = rows.write_csv(separator="|", date_format="%d/%m/%Y", line_terminator="\r\n")
        path.write_bytes(f"HDR|{report.day:%d/%m/%Y}\r\n{body}TRL|{rows.height}\r\n".encode("cp1252"))

    def _name(self, column: str) -> str:
        return f"F_{column.upper()}"

    def settings(self, report: Report) -> list[str]:
        columns: dict[str, dict[str, object]] = {name: {"from": self._name(name)} for name in _names(report)}
        for name in report.money_columns:
            columns[name]["sign"] = {"from": self._name(f"{name}_sign")}
        if "transfer_type" in columns:
            columns["transfer_type"]["map"] = {code: word for word, code in _TRANSFER_CODES.items()}
        controls = {"header": {"starts_with": "HDR", "date": 2}, "trailer": {"starts_with": "TRL", "count": 2}}
        return _layout(report, columns, name="core", date_format="%d/%m/%Y", decimal_mark=",", **controls)


@dataclass
class FixedWidth(Writer):
    """A mainframe extract: overpunched minor units, and a trailer with the count and the net."""

    ebcdic: bool = False
    """EBCDIC records back to back, rather than Latin-1 lines."""
    suffix = ".dat"

    def write(self, report: Report, path: Path) -> None:
        places, length = self._places(report)
        fields: dict[int, Field] = {1: "D"}
        for name, (first, last) in places.items():
            if name in report.money_columns:
                text = _overpunched(pl.col(name), _AMOUNT_WIDTH)
            else:
                text = pl.col(name).dt.strftime("%Y%m%d") if name.endswith("_date") else pl.col(name).cast(pl.String)
            fields[first] = text, last - first + 1
        end = "" if self.ebcdic else "\n"
        rows = report.rows.select(report.money_columns[0], text=lines(length, fields) + end).collect()
        net = rows.select(_overpunched(pl.first().sum(), 18)).item()
        header, trailer = line(length, {1: f"H{report.day:%Y%m%d}"}), line(length, {1: f"T{rows.height:09d}{net}"})
        path.write_bytes(f"{header}{end}{joined(rows['text'])}{trailer}{end}".encode(self._encoding))

    @property
    def _encoding(self) -> str:
        return "cp037" if self.ebcdic else "latin-1"

    def _places(self, report: Report) -> tuple[dict[str, tuple[int, int]], int]:
        """Each column's first and last position, and the record's length."""
        places, filled = {}, 1
        for name in _names(report):
            usual = _AMOUNT_WIDTH if name in report.money_columns else _DATE_WIDTH if "_date" in name else _TEXT_WIDTH
            width = _WIDTHS.get(name, usual)
            places[name] = filled + 1, filled + width
            filled += width
        return places, filled

    def settings(self, report: Report) -> list[str]:
        places, length = self._places(report)
        amounts = {name: {"from": places[name], "overpunch": True} for name in report.money_columns}
        return _layout(
            report,
            {**places, **amounts},
            name="mainframe",
            encoding=self._encoding,
            record_length=length,
            rows_start_with="D",
            date_format="%Y%m%d",
            implied_decimals="currency",
            header={"starts_with": "H", "date": (2, 9)},
            trailer={"starts_with": "T", "count": (2, 10), "net": (11, 28)},
        )


def _overpunched(amount: pl.Expr, width: int) -> pl.Expr:
    last = pl.lit(pl.Series(list("{ABCDEFGHI}JKLMNOPQR"))).gather(amount.abs() % 10 + (amount < 0).cast(pl.Int64) * 10)
    return (amount.abs() // 10).cast(pl.String).str.zfill(width - 1) + last


class JsonLines(Writer):
    """An API's export: its own names, and whole minor units signed from the bank's side."""

    suffix = ".jsonl"

    def write(self, report: Report, path: Path) -> None:
        report.rows.with_columns(-pl.col(report.money_columns)).rename(self._name).sink_ndjson(path)

    def _name(self, column: str) -> str:
        return "x" + column.title().replace("_", "")

    def settings(self, report: Report) -> list[str]:
        columns: dict[str, object] = {name: self._name(name) for name in _names(report)}
        columns |= {name: {"from": self._name(name), "negate": True} for name in report.money_columns}
        return _layout(report, columns, name="api", implied_decimals="currency")


class Parquet(Writer):
    """A warehouse's export: the standard names, with true decimals and dates."""

    suffix = ".parquet"

    def write(self, report: Report, path: Path) -> None:
        dates = pl.col("^.*_date$").str.to_date("%Y-%m-%d")
        report.as_text().with_columns(pl.col(report.money_columns).cast(pl.Decimal(18, 3)), dates).sink_parquet(path)


class Xlsx(Writer):
    """A workbook as a person saves it: a title, capitalised names, and cells that hold numbers and dates."""

    suffix = ".xlsx"

    def write(self, report: Report, path: Path) -> None:
        from xlsxwriter import Workbook

        with Workbook(path, {"default_date_format": "mm/dd/yyyy"}) as workbook:
            workbook.set_properties({"created": datetime(2026, 1, 1)})  # The same bytes every time.
            sheet = workbook.add_worksheet("Daily")
            sheet.write_string(0, 0, f"{report.kind.title()} report")
            for at, column in enumerate(report.as_text().collect()):
                sheet.write_string(2, at, column.name.replace("_", " ").title())
                if column.name in report.money_columns:
                    sheet.write_column(3, at, map(Decimal, column))
                else:
                    sheet.write_column(3, at, column.str.to_date("%Y-%m-%d") if "_date" in column.name else column)
