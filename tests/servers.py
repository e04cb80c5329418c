"""Real servers, each started on a free loopback port."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid

import pytest
import sqlalchemy as sa


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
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
