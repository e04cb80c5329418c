"""Webhook delivery, side by side with a bare loop and with one shared queue: `python -m benchmarks.webhooks`.

Senders, receivers and the source of events are separate processes, all on loopback.
"""

import asyncio
import io
import json
import multiprocessing
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import aiohttp
import click
from aiohttp import web

from recon_home.home import Home
from recon_schemas.break_codes import BREAK_CODES
from webhook_assets import outbox
from webhook_assets.delivery.endpoints import add_endpoint, remove_endpoint

ENDPOINTS, HANGING, BEHIND, EVENTS_A_SECOND, SHARED_WORKERS = 100, 10, 50_000, 100, 100
CODE, DAY = "POSTED_NOT_SETTLED", date(2026, 11, 2)
PROCESSES = multiprocessing.get_context("spawn")

_DEFINITIONS = """
from recon_home.home import Home
from tieout.definitions import build

defs = build(Home())
"""


def serve(listener: socket.socket) -> None:
    """Notes, by path, when each event was made and when it first came. GET reads the notes."""
    notes: dict[str, dict[bytes, float]] = defaultdict(dict)

    async def handle(request: web.BaseRequest) -> web.Response:
        if request.method == "GET":
            came = notes[request.path].items()
            if "count" in request.query:
                return web.json_response(len(came))
            return web.json_response(
                [(datetime.fromisoformat(json.loads(b)["timestamp"]).timestamp(), t) for b, t in came]
            )
        notes[request.path].setdefault(await request.read(), time.time())
        if request.path.endswith("hanging"):
            await asyncio.sleep(60)
        return web.Response(status=204)

    async def run() -> None:
        await asyncio.get_running_loop().create_server(web.Server(handle, access_log=None), sock=listener, backlog=2048)
        await asyncio.Event().wait()

    asyncio.run(run())


@contextmanager
def receiver() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = PROCESSES.Process(target=serve, args=(listener,), daemon=True)
        process.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            ask(url + "/?count")
            yield url
        finally:
            process.kill()


def ask(url: str) -> Any:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as answer:
        return json.load(answer)


def wait_for(url: str, count: int, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while (got := ask(f"{url}?count")) < count:
        if time.monotonic() > deadline:
            raise click.ClickException(f"Only {got} of {count} events came.")
        time.sleep(0.25)


@contextmanager
def scratch_home(programs: int) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="tieout-bench-") as folder:
        run = uuid.uuid4().hex[:6]
        sections = (f"[programs.p{run}-{number}]\nstart_date = {DAY}\n" for number in range(programs))
        Path(folder, "tieout.toml").write_text("".join(sections))
        yield Home(folder)


@contextmanager
def running(home: Home, *arguments: str) -> Iterator[None]:
    environment = os.environ | {"TIEOUT_HOME": str(home.path), "DAGSTER_HOME": str(home.path)}
    with (home.path / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments], env=environment, stdout=log, stderr=log, process_group=0
        )
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def new_bodies(program: str, count: int) -> tuple[list[bytes], str]:
    timestamp = datetime.now(UTC).isoformat()
    data = {"program": program, "version": 1, "business_date": str(DAY), "code": CODE, "amount": "12.30"}
    data |= {"currency": "USD", "status": "open", "opened_on": str(DAY), "remedy": BREAK_CODES[CODE].remedy}
    data |= dict.fromkeys(["resolved_on", "cause", "assignee"])
    subjects = (
        {"break_id": f"{program}:{CODE}:{name}", "subject": name} for name in (uuid.uuid4().hex for _ in range(count))
    )
    events = ({"type": "break.opened", "timestamp": timestamp, "data": data | subject} for subject in subjects)
    return [json.dumps(event, separators=(",", ":")).encode() for event in events], timestamp


def publish(home: Home, program: str, count: int = 1) -> list[bytes]:
    bodies, timestamp = new_bodies(program, count)
    parts = (bodies[start : start + outbox.BATCH_SIZE] for start in range(0, count, outbox.BATCH_SIZE))
    batches = [outbox.pack("break.opened", b"\n".join(part) + b"\n", timestamp) for part in parts]
    with home.database.begin() as connection:
        outbox.append(connection, program, batches)
    return bodies


async def post_from(queue: asyncio.Queue[tuple[str, bytes]], session: aiohttp.ClientSession) -> None:
    while True:
        url, body = await queue.get()
        with suppress(TimeoutError):
            async with session.post(url, data=body, headers={"Content-Type": "application/json"}) as response:
                await response.read()
        queue.task_done()


async def one_queue(workers: int, backlog: list[tuple[str, bytes]], feed: list[str]) -> None:
    """No ledger, signature or retry: posts the backlog, while an event for each URL of `feed` joins the queue."""
    queue: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue()
    for job in backlog:
        queue.put_nowait(job)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(15)) as session:
        posting = [asyncio.create_task(post_from(queue, session)) for _ in range(workers)]
        start = time.monotonic()
        for number, url in enumerate(feed):
            await asyncio.sleep(start + number / EVENTS_A_SECOND - time.monotonic())
            queue.put_nowait((url, new_bodies("shared", 1)[0][0]))
        await queue.join()
        for task in posting:
            task.cancel()


def throughput(events: int, rounds: int) -> None:
    def rate(url: str) -> float:
        wait_for(url, events)
        times = [came for _, came in ask(url)]
        return (events - 1) / (max(times) - min(times))

    bare, ours = [], []
    for _ in range(rounds):
        with receiver() as url, scratch_home(1) as home:
            (program,) = home.settings.programs
            endpoint = add_endpoint(home, program, f"{url}/tieout", allow_private=True)
            bodies = publish(home, program, events)
            asyncio.run(one_queue(10, [(f"{url}/bare", body) for body in bodies], []))
            bare.append(rate(f"{url}/bare"))
            with running(home, "-m", "tieout", "webhooks", "deliver"):
                ours.append(rate(f"{url}/tieout"))
            remove_endpoint(home, endpoint["id"])
    ratio = statistics.median(a / b for a, b in zip(ours, bare, strict=True))
    click.echo(f"{events:,} events to one endpoint, 10 at a time, median of {rounds}")
    click.echo(f"  bare aiohttp loop  {statistics.median(bare):8,.0f} a second")
    click.echo(f"  tieout             {statistics.median(ours):8,.0f} a second: {ratio:.2f} x (target: 0.5 or more)")


def roles(*, bad_neighbours: bool) -> list[str]:
    bad = ["behind", *["hanging"] * HANGING] if bad_neighbours else []
    return bad + ["healthy"] * (ENDPOINTS - len(bad))


def report_latency(title: str, url: str, expected: int) -> float:
    wait_for(f"{url}/healthy", expected)
    waits = sorted(came - made for made, came in ask(f"{url}/healthy"))
    p50, p99 = waits[len(waits) // 2], waits[len(waits) * 99 // 100]
    click.echo(f"  {title:46} p50 {p50:7.3f} s   p99 {p99:7.3f} s   max {waits[-1]:7.3f} s   of {len(waits):,}")
    return p99


def latency(title: str, seconds: float, *, bad_neighbours: bool, sensor: bool = False) -> float:
    with receiver() as url, scratch_home(ENDPOINTS + 1) as home:
        warm_up, *programs = home.settings.programs
        role_of = dict(zip(programs, roles(bad_neighbours=bad_neighbours), strict=True))
        targets = (role_of | {warm_up: "warm"}).items()
        added = [add_endpoint(home, program, f"{url}/{role}", allow_private=True) for program, role in targets]
        command = ["-m", "tieout", "webhooks", "deliver"]
        if sensor:
            (home.path / "defs.py").write_text(_DEFINITIONS)
            (home.path / "dagster.yaml").write_text("telemetry: {enabled: false}\nsensors: {use_threads: true}\n")
            command = ["-c", "from dagster._daemon.cli import main; main()", "run", "-f", str(home.path / "defs.py")]
        with running(home, *command):
            publish(home, warm_up)
            wait_for(f"{url}/warm", 1)
            for program, role in role_of.items():
                if role != "healthy":
                    publish(home, program, BEHIND if role == "behind" else 100)
            start, feed = time.monotonic(), programs * round(seconds * EVENTS_A_SECOND / ENDPOINTS)
            for number, program in enumerate(feed):
                time.sleep(max(0, start + number / EVENTS_A_SECOND - time.monotonic()))
                publish(home, program)
            drained = ask(f"{url}/behind?count")
            p99 = report_latency(title, url, sum(role_of[program] == "healthy" for program in feed))
        if bad_neighbours:
            click.echo(f"    the endpoint that was behind got {drained:,} events meanwhile")
        for endpoint in added:
            remove_endpoint(home, endpoint["id"])
        return p99


def isolation(seconds: float) -> None:
    quiet = latency("continuous, no bad neighbours", seconds, bad_neighbours=False)
    noisy = latency("continuous, bad neighbours", seconds, bad_neighbours=True)
    click.echo(f"    p99 with them is {noisy / quiet:.2f} x p99 without (target: 2 or less)")


def shared_queue(seconds: float) -> None:
    with receiver() as url:
        urls = [f"{url}/{role}" for role in roles(bad_neighbours=True)]
        backlog = [(urls[0], body) for body in new_bodies("shared", BEHIND)[0]]
        feed = urls * round(seconds * EVENTS_A_SECOND / ENDPOINTS)
        asyncio.run(one_queue(SHARED_WORKERS, backlog, feed))
        report_latency(f"one shared queue, {SHARED_WORKERS} workers, no ledger", url, feed.count(f"{url}/healthy"))


def bad_day(breaks: int) -> None:
    import polars as pl

    from recon_home.snapshot import Snapshot, StoredDay
    from recon_schemas.sides import LEDGER
    from recon_schemas.tables.matching import OPEN_ITEMS
    from recon_schemas.tables.proof import BREAKS
    from webhook_assets.announce import announce

    with scratch_home(1) as home:
        (program,) = home.settings.programs
        rows = pl.select(amount_minor=pl.int_range(breaks)).with_columns(subject=pl.format("txn_{}", pl.first().hash()))
        rows = rows.with_columns(break_id=f"{program}:{CODE}:" + pl.col("subject"), opened_on=DAY)
        text = {"code": CODE, "currency": "USD", "status": "open", "remedy": BREAK_CODES[CODE].remedy}
        rows = BREAKS.conform(rows.with_columns(pl.lit(value).alias(name) for name, value in text.items()))
        days = {"all open": rows, "none changes": rows, "all but 50 resolve": rows[:50], "50 others open": rows[:100]}
        click.echo(f"Announcing {breaks:,} breaks")
        for title, standing in days.items():
            items = standing.with_columns(LEDGER.literal, item_id="subject", item_date=DAY, status=pl.lit("break"))
            home.require_one_record()
            parts = {}
            for table, frame in ((BREAKS, standing), (OPEN_ITEMS, items)):
                table.conform(frame).write_parquet(parquet := io.BytesIO())
                home.lake.write(part := f"{sha256(parquet.getvalue()).hexdigest()}.parquet", parquet.getvalue())
                parts[table.name] = [part]
            Snapshot(home.lake, program, {DAY: StoredDay(title, parts)}).commit()
            start, cpu = time.monotonic(), time.process_time()
            events = sum(announce(home, program).values())
            took, cpu = time.monotonic() - start, time.process_time() - cpu
            click.echo(f"  {title:20} {took:7.3f} s   CPU {cpu:7.3f} s   {events:9,} events")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["throughput", "isolation", "sensor", "shared", "announce"]))
@click.option("--events", type=click.IntRange(100, 200_000), default=30_000, help="For throughput.")
@click.option("--rounds", type=click.IntRange(1, 9), default=3, help="For throughput.")
@click.option("--seconds", type=click.IntRange(1, 60), default=15, help="Of load; five times this for the sensor.")
@click.option("--postgres", metavar="URL", help="An empty database to use instead of SQLite.")
def main(parts: tuple[str, ...], events: int, rounds: int, seconds: int, postgres: str | None) -> None:
    """Runs the named parts, by default all."""
    for name in [name for name in os.environ if name.startswith(("TIEOUT_", "DAGSTER_"))]:
        del os.environ[name]  # A developer's own database has real endpoints in it.
    os.environ |= {
        "TIEOUT_DATABASE_URL": postgres or "",
        "TIEOUT_WEBHOOK_KEY": "the benchmark's key, which guards nothing",
    }
    every: dict[str, Callable[[], object]] = {
        "throughput": lambda: throughput(events, rounds),
        "announce": lambda: bad_day(1_000_000),
        "isolation": lambda: isolation(seconds),
        "sensor": lambda: latency(
            "sensor, bad neighbours (target: p99 < 10 s)", 5 * seconds, bad_neighbours=True, sensor=True
        ),
        "shared": lambda: shared_queue(seconds),
    }
    chosen = [name for name in every if name in parts or not parts]
    first_latency = next((name for name in chosen if name in ("isolation", "sensor", "shared")), None)
    for name in chosen:
        if name == first_latency:
            click.echo(
                f"Outbox to receipt at healthy endpoints: {ENDPOINTS} endpoints, {EVENTS_A_SECOND} events a second."
            )
            click.echo(f"Bad neighbours: {HANGING} that hang, and one that is {BEHIND:,} events behind.")
        every[name]()


if __name__ == "__main__":
    main()
