"""Real servers, each started on a free loopback port."""

import glob
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sa


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def need_program(name, *patterns):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    found = shutil.which(name) or next((path for pattern in patterns for path in sorted(glob.glob(pattern))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


class Postgres:
    def __init__(self):
        self.control = need_program("pg_ctl", "/usr/lib/postgresql/*/bin/pg_ctl")
        self.port = free_port()
        self.folder = tempfile.mkdtemp(prefix="tieout-postgres-")
        self.user = "postgres" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-o", "--auth=trust --username=tieout --no-sync --encoding=UTF8")

    def _run(self, *arguments):
        command = [self.control, *arguments, "-D", f"{self.folder}/data"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off -c max_connections=200"
        self._run("start", "-w", "-l", f"{self.folder}/log", "-o", options)

    def stop(self):
        self._run("stop", "-m", "immediate")

    def new_database(self):
        name, server = f"test_{uuid.uuid4().hex}", f"tieout@127.0.0.1:{self.port}"
        admin = sa.create_engine(f"postgresql+psycopg2://{server}/postgres", poolclass=sa.NullPool)
        with admin.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"create database {name}")
        return f"postgresql://{server}/{name}"


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    server.start()
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture(params=["sqlite", "postgres"])
def any_database(request, monkeypatch):
    """Runs the test on each database: homes that it opens, and commands that it starts, use that one."""
    if request.param == "postgres":
        monkeypatch.setenv("TIEOUT_DATABASE_URL", request.getfixturevalue("postgres").new_database())
    return request.param


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_listening(port), command[0])
            assert server.poll() is None, f"{command} exited"
            yield server
        finally:
            server.kill()


@pytest.fixture(scope="session")
def moto():
    """The address of a mock AWS."""
    port = free_port()
    with serving([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], port):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def aws(moto, monkeypatch):
    """Points this test, and the commands that it starts, at the mock. `aws("s3")` is a client."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", moto)
    return lambda service: boto3.client(service, endpoint_url=moto)


@pytest.fixture
def bucket(aws):
    """The name of an empty bucket."""
    name = f"test-{uuid.uuid4().hex}"
    aws("s3").create_bucket(Bucket=name)
    return name


@pytest.fixture
def redis_url():
    port = free_port()
    with serving([need_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port):
        yield f"redis://127.0.0.1:{port}/0"


@pytest.fixture
def browser():
    """A Playwright page in the system's Chromium. No name resolves in it, so it reaches only loopback."""
    from playwright.sync_api import sync_playwright

    path = need_program("chromium")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=[*quiet, offline]) as it,
    ):
        page = it.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(120_000)
        yield page
