"""Visa BASE II: cleared transactions, and the VSS-110 reports that may come among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl

from recon_assets.formats.names import date_in
from recon_assets.formats.networks import vss
from recon_assets.formats.networks.base2_drafts import cleared_records
from recon_assets.formats.networks.base2_records import BATCH_TRAILER, FILE_TRAILER, HEADER, at, transactions
from recon_assets.formats.networks.base2_trailers import Trailers
from recon_assets.formats.networks.cleared import Cleared
from recon_assets.formats.networks.fields import fault, julian, marked_test
from recon_assets.formats.options import ReadOptions

VERSION = "base2/1"
REPORT = "46"


@dataclass(frozen=True)
class _Dates:
    processed: date | None
    settled: date | None = None


def _dates(header: str, line: int) -> _Dates:
    if header[29:33].upper() == "TEST":
        raise marked_test(line)
    if not (processed := julian(header[8:13])):
        raise fault("BAD_DATE", "The header's processing date is not a day written as YYDDD.", line)
    return _Dates(processed, julian(header[19:24]))


def _date_without_header(path: Path, options: ReadOptions) -> date | None:
    for records in transactions(path, options.networks.visa.code_page):
        trailers = records.filter(pl.col("tc").is_in([BATCH_TRAILER, FILE_TRAILER]))
        if trailers.height:
            return julian(trailers["text"][0][10:15]) or date_in(options.name)
    return date_in(options.name)


def _checked(path: Path, options: ReadOptions) -> Iterator[tuple[_Dates, pl.DataFrame]]:
    """Each batch with its file's dates. Trailers come after the caller's turn: a bad field says more than a bad sum."""
    trailers, dates, only_reports = Trailers(), None, True
    for records in transactions(path, options.networks.visa.code_page):
        if records["tc"][0] == HEADER:
            dates = _dates(records["text"][0], records["line"][0])
        dates = dates or _Dates(_date_without_header(path, options))
        yield dates, records
        trailers.check(records)
        only_reports = only_reports and (records["tc"] == REPORT).all()
    # Reports are also sent bare, cut out of their file. Their own arithmetic shows whether they are whole.
    if not only_reports:
        trailers.finish()


def _detail(path: Path, options: ReadOptions) -> Iterator[pl.DataFrame]:
    settings = options.networks.visa
    cleared, bare_reports = Cleared("visa", VERSION, settings.interchange_rounding), True
    for dates, records in _checked(path, options):
        bare_reports = bare_reports and (records["tc"] == REPORT).all()
        if bare_reports:
            continue
        if dates.processed is None:
            message = "Neither a header, a trailer nor the file's name gives the processing date."
            raise fault("NO_DATE", message, 1, "Put the business date in the name.")
        drafts = cleared_records(records, dates.processed, settings)
        if drafts.height:
            yield cleared.rows(drafts)
    if bare_reports:
        raise vss.not_detail()
    yield from cleared.remainders()


def _totals(path: Path, options: ReadOptions) -> pl.DataFrame:
    reports: list[vss.Report] = []
    for dates, records in _checked(path, options):
        for line, text in records.filter("starts", at(59, 63) == "V2110", tc=REPORT).select("line", "text").rows():
            # A report on the file's own records is compared with them, so it takes their date.
            vss.add_record(reports, line, text, {dates.settled: dates.processed}, options.networks.visa)
    return vss.totals(reports, options.networks.visa, "vss110/1")


def read(path: Path, kind: str, options: ReadOptions) -> Iterator[pl.DataFrame]:
    if kind == "network":
        yield from _detail(path, options)
    else:
        yield _totals(path, options)
