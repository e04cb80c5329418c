"""Small files stay small. Whatever could grow is read in a child process, under a cap on memory."""

import gzip
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import duckdb
import polars as pl
import pytest

from recon_assets.formats import limits
from recon_assets.formats.confined import confined
from recon_schemas.problems import Rejected
from tests.formats import growing
from tests.formats.reading import problems, read
from tests.formats.test_saved_files import CLEAN, zipped
from tests.record.books import Books

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can cap a process's memory.")

CAP = "import resource; resource.setrlimit(resource.RLIMIT_DATA, ({0}, {0}))\n"
COMMAND = "from tieout.cli import main; main()"
COMMAND_A_LINE = """
import json, sys
from click.testing import CliRunner
from tieout.cli import main
for line in sys.stdin:
    done = CliRunner().invoke(main, json.loads(line))
    print(json.dumps({"returncode": done.exit_code, "stdout": done.stdout, "stderr": done.stderr}), flush=True)
"""
TWO_THREADS = os.environ | {"POLARS_MAX_THREADS": "2"}
"""Their stacks count toward the cap."""
NOISE = random.Random(1).randbytes(150_000)
"""Makes a file large enough to be allowed 60 MB of text."""
TEXT, MEMORY = "written out, is past the limit of", "memory needed to read the file is past the limit of 7"


@pytest.fixture(scope="module")
def capped_check(tmp_path_factory):
    """`tieout check`, in one process that has 1 GiB for all the files."""
    file, pipes = tmp_path_factory.mktemp("growth") / "small.bin", dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    command = [sys.executable, "-c", CAP.format(2**30) + COMMAND_A_LINE]
    with subprocess.Popen(command, text=True, env=TWO_THREADS, **pipes) as process:

        def check(content, *options):
            file.write_bytes(content)
            print(json.dumps(["check", "transactions", str(file), *options]), file=process.stdin, flush=True)
            return SimpleNamespace(**json.loads(process.stdout.readline()))

        yield check


GROWING = {
    "long dictionary value": (lambda: growing.long_value(500_000, 20_000), TEXT),
    "one value over a line's limit": (
        lambda: growing.long_value(2 * limits.MIB, 3),
        "A row is past the limit of 1 MiB",
    ),
    "many equal rows": (lambda: growing.same_rows(3_000_000), TEXT),
    "deep records": (lambda: growing.nested(70), "64 levels"),
    "gzipped parquet": (lambda: gzip.compress(growing.long_value(500_000, 20_000)), TEXT),
    "zip of files that each would pass": (
        lambda: zipped(**{f"part{n}": growing.long_value(100_000 + n, 100) for n in range(10)}),
        "In 'part0': The file's text",
    ),
    "long shared string": (lambda: growing.shared_string(30_000, 100_000), MEMORY),
    "shared string that fits in memory": (lambda: growing.shared_string(30_000, 5_000), TEXT),
    "zipped workbook": (lambda: zipped(book=growing.shared_string(30_000, 100_000)), MEMORY),
    "many sheets": (lambda: growing.many_sheets(5_000), "sheets is past the limit of 1,000"),
    "far cell, spaces around =": (lambda: growing.far_cell(' r\n= "XFD1048576"'), "20,000,000 cells"),
    "far cell, no space before it": (lambda: growing.far_cell(' s="0"r="XFD1048576"'), MEMORY),
    "far cell, in a row that has no number": (
        lambda: growing.edited_book(
            growing.with_rows("<row/>" * 50_000 + f"<row>{'<c/>' * 9_000}<c><v>1</v></c></row>")
        ),
        MEMORY,
    ),
}


@pytest.mark.parametrize("case", GROWING)
def test_a_small_file_that_grows_is_refused_with_its_name_the_limit_and_a_remedy(capped_check, case):
    make, limit = GROWING[case]
    content = make()
    assert len(content) < 100_000
    done = capped_check(content)
    assert (done.returncode, done.stdout) == (3, "")
    for part in ("small.bin", limit, "Check that this is the right file"):
        assert part in done.stderr


@pytest.mark.parametrize(
    ("make", "limit"),
    [GROWING["long dictionary value"], GROWING["zipped workbook"]],
    ids=["parquet", "zipped workbook"],
)
def test_a_proposal_names_the_limit_too(capped_check, make, limit):
    done = capped_check(make(), "--propose")
    assert done.returncode == 3
    assert "small.bin" in done.stderr
    assert limit in done.stderr


def test_a_run_rejects_the_file_and_reconciles_the_rest_and_the_next_program(tmp_path):
    books = Books(tmp_path / "home", "[programs.zenith]\nstart_date = 2026-11-02")
    books.post(2, "t1", "-12.00", arn="A1")
    books.clear(2, "r1", "-12.00", arn="A1")
    landing = books.land(2).path / "landing"
    shutil.copytree(landing / "acme", landing / "zenith")
    name = "transactions/more_20261102.xlsx"
    (landing / "acme" / name).write_bytes(growing.shared_string(30_000, 100_000))
    (landing / "acme/transactions/most_20261102.parquet").write_bytes(growing.long_value(500_000, 20_000))

    run = [sys.executable, "-c", CAP.format(2**31) + COMMAND, "--home", books.path, "run"]
    done = subprocess.run(run, capture_output=True, text=True, env=TWO_THREADS, timeout=120, check=False)

    assert done.returncode == 3
    causes = dict(books.export("breaks").filter(code="FILE_REJECTED")["subject", "cause"].rows())
    assert MEMORY in causes[name]
    assert TEXT in causes["transactions/most_20261102.parquet"]
    assert books.export("matches").height
    assert [row["status"] for row in books.tieout.rows("export", "fbo", "--program", "zenith")] == ["reconciled"]


def test_long_lists_that_no_layout_reads_cost_nothing(capped_check):
    done = capped_check(growing.long_lists())
    assert (done.returncode, done.stdout.count("t1,b1,1.50")) == (0, 10)


@pytest.mark.parametrize("claimed", [0, 100, 20_000])
@pytest.mark.parametrize("times", [1, 2, -1], ids=["by the file", "and by a column", "by all but the pages"])
def test_a_wrong_count_of_rows_loses_none_in_silence(claimed, times):
    assert problems(growing.claiming_rows(claimed, times)) == [("UNREADABLE", None, None)]


def test_a_damaged_page_is_the_files_fault_and_not_the_readers():
    row = {"transaction_id": "t1", "balance_id": "b1", "amount": "1.50", "currency": "USD", "transfer_type": "card"}
    pl.DataFrame([row]).write_parquet(buffer := io.BytesIO())
    file = bytearray(buffer.getvalue())
    file[4] = 0x55  # The first page's header now has a number where it should describe the page.

    assert problems(bytes(file)) == [("UNREADABLE", None, None)]


@pytest.mark.parametrize("height", [0, 600_000])
def test_rows_that_differ_only_in_an_id_that_counts_upwards_are_read(tmp_path, height):
    rest = "'b1' balance_id, '1.50' amount, 'USD' currency, 'card' transfer_type"
    rows = f"select range + 1000000000 transaction_id, {rest} from range({height})"
    duckdb.sql(f"copy ({rows}) to '{tmp_path / 'file'}' (format parquet, parquet_version v2)")
    file = (tmp_path / "file").read_bytes()

    assert len(file) < 10_000
    assert read(file).height == height


def test_long_rows_come_in_several_pieces_and_keep_their_lines():
    file = growing.same_rows(600, description=pl.lit("x" * 100_000, pl.Categorical), unread=pl.lit(NOISE))
    assert read(file)["line"].to_list() == list(range(1, 601))


@pytest.mark.parametrize("cell", ["<c t = 'e' r='F2'>", '<c r="F2"\nt="e">'])
def test_a_formulas_error_is_found_however_it_is_spelled(cell):
    book = growing.edited_book((growing.SHEET, "</row></sheetData>", f"{cell}<v>#REF!</v></c></row></sheetData>"))
    assert problems(book) == [("BAD_VALUE", 2, None)]


def spin(_path):
    while True:
        yield from ()


def hoard(_path):
    yield len(bytearray(600 * limits.MIB))


def be_killed(_path):
    yield os.kill(os.getpid(), signal.SIGKILL)


def own_id(_path):
    yield os.getpid()


def run(work, path):
    return list(confined(work, path, memory_bytes=500 * limits.MIB, seconds=0.3))


@pytest.mark.parametrize(("work", "what"), [(spin, "processor time"), (hoard, "memory")])
def test_the_next_file_is_read_after_one_that_took_too_much(tmp_path, work, what):
    with pytest.raises(Rejected) as caught:
        run(work, tmp_path)
    assert what in caught.value.problems[0].message
    assert read(growing.same_rows(2)).height == read(CLEAN).height == 2


def test_a_kill_from_outside_is_an_outage_and_not_the_files_fault(tmp_path):
    with pytest.raises(InterruptedError):
        run(be_killed, tmp_path)


def test_small_files_share_a_process(tmp_path):
    assert len({run(own_id, tmp_path)[0] for _ in range(10)} - {os.getpid()}) in (1, 2)
