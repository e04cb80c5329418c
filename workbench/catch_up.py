"""Brings the figures up to date after a decision, and tells pages while they are not.

The work is `tieout run --due` in a process of its own, so webhooks and Dagster hear of it as of any other run.
"""

import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import Literal, NamedTuple

from fastapi import FastAPI, Request

from recon_assets.casework.freshness import (
    Freshness,
    check_freshness,
    files_mark,
    head_mark,
    is_decided_since_the_last_run,
    last_decided,
)
from recon_assets.formats.cards import mask
from recon_assets.pipeline.landing import landed
from recon_assets.review.wording import counted
from recon_home.database.locks import is_held
from recon_home.home import Home
from recon_schemas.errors import TieoutError
from webhook_assets.announce import is_announced
from webhook_assets.delivery.logs import open_log
from workbench.homes import WatchedHome
from workbench.index import refresh_soon

RUNS_AT_ONCE = 2
RETRY_SECONDS = (15, 60, 300)
LOOK_SECONDS = 2
"""How often the log is looked at, for decisions that were made elsewhere."""
_LISTING_SECONDS, _BUCKET_LISTING_SECONDS = 3, 60
_LOGGED_CHARACTERS = 5000
_DONE = (0, 3)
"""The exit statuses of a run that did its work. With 3, a file is missing or rejected, which the pages show."""

log = open_log()


class Lag(NamedTuple):
    """Why a program's figures may not be the last word."""

    program: str
    state: Literal["working", "waiting", "failed"]
    """While it is `waiting`, no run is known to be on its way."""
    why: str


class _KeptFreshness:
    """One program's, which is worked out again only when something that it rests on has changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files: object = None
        self._list_files_at = 0.0
        self._basis: object = None
        self._freshness: Freshness | None = None

    def list_files_again(self) -> None:
        self._list_files_at = 0

    def get(self, home: Home, program: str, *, afresh: bool) -> Freshness:
        with self._lock:
            if afresh or time.monotonic() >= self._list_files_at:
                is_bucket = home.settings.landing.startswith("s3://")
                self._files = hash(tuple(landed(home, program).items())), files_mark(home, program)
                self._list_files_at = time.monotonic() + (_BUCKET_LISTING_SECONDS if is_bucket else _LISTING_SECONDS)
            basis = home, last_decided(home, program), head_mark(home, program), self._files
            if self._freshness is None or basis != self._basis:
                self._freshness, self._basis = check_freshness(home, program), basis
            return self._freshness


@dataclass
class _Progress:
    """What the server remembers of one program's runs."""

    is_nudged: bool = False
    """Whether a page has recorded a decision since the last look."""
    is_wanted: bool = False
    """Whether someone asked for a run since the last one began."""
    was_wanted: bool = False
    """Whether someone asked for the one that is under way."""
    is_checking: bool = False
    """Whether a thread is finding out if a run is needed, or making it."""
    is_running: bool = False
    decided: int | None = None
    """The last decision that a catch-up has seen. None until the server first looks."""
    failure: str | None = None
    failed_on: str = ""
    """The head's mark at the time. Once any run has moved the figures on, the failure is no longer shown."""
    failures: int = 0
    retry_at: float | None = None
    freshness: _KeptFreshness = field(default_factory=_KeptFreshness)


class CatchUp:
    def __init__(self, homes: WatchedHome) -> None:
        self._homes = homes
        self._programs: dict[str, _Progress] = {}
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._slots = threading.Semaphore(RUNS_AT_ONCE)
        self._children: set[subprocess.Popen[bytes]] = set()
        self._watcher = threading.Thread(target=self._watch, name="catch-up", daemon=True)

    def start(self) -> None:
        self._watcher.start()

    def stop(self) -> None:
        """A run that is cut short loses nothing, and the next one goes on from there."""
        self._stopping.set()
        self._wake.set()
        self._watcher.join()
        for child in list(self._children):
            child.terminate()

    def is_on(self, home: Home) -> bool:
        return self._watcher.is_alive() and home.settings.workbench.catch_up

    def nudge(self, program: str) -> None:
        """Starts a run if a decision has come into force and left the figures behind."""
        self._of(program).is_nudged = True
        self._wake.set()

    def run_now(self, program: str) -> None:
        progress = self._of(program)
        progress.freshness.list_files_again()
        progress.is_wanted, progress.failure = True, None
        self._wake.set()

    def lag(self, home: Home, program: str) -> Lag | None:
        progress = self._of(program)
        if progress.failure and progress.failed_on == head_mark(home, program) and not progress.is_running:
            return Lag(program, "failed", progress.failure)
        try:
            freshness = self.freshness(home, program)
        except TieoutError as error:
            return Lag(program, "failed", mask(str(error)))
        is_on = self.is_on(home)
        if freshness.is_behind:
            why = "A decision, a file or a setting is newer than these figures."
        elif freshness.unread_uploads:
            why = "An upload is approved, and no run has read it."
        elif freshness.unread_files:
            why = f"The landing folder has {counted(freshness.unread_files, 'file')} that no run has read."
        elif is_on and (progress.is_wanted or progress.was_wanted):
            why = "A run is under way."
        else:
            return None
        is_coming = is_on and (progress.is_wanted or progress.is_checking or progress.is_nudged)
        return Lag(program, "working" if is_coming or is_run_under_way(home, program) else "waiting", why)

    def freshness(self, home: Home, program: str, *, afresh: bool = False) -> Freshness:
        """With `afresh`, the landing folder is listed now, however lately that was done."""
        return self._of(program).freshness.get(home, program, afresh=afresh)

    def _of(self, program: str) -> _Progress:
        return self._programs.setdefault(program, _Progress())

    def _watch(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                home = self._homes.current()
                for program in home.settings.programs if home.settings.workbench.catch_up else ():
                    self._look(home, program)
            except Exception as error:  # The database may be away. The next look tries again.
                log.error("cannot look for decisions", cause=mask(str(error)))
            self._wake.wait(LOOK_SECONDS)

    def _look(self, home: Home, program: str) -> None:
        progress = self._of(program)
        if progress.is_checking:
            return
        is_nudged, progress.is_nudged = progress.is_nudged, False
        decided = last_decided(home, program)
        is_news = decided != progress.decided and (is_nudged or home.settings.deployment.automatic)
        is_retry = progress.retry_at is not None and time.monotonic() >= progress.retry_at
        if (is_news and decided) or is_retry or progress.is_wanted:
            is_first = progress.decided is None and not is_nudged
            progress.is_checking, progress.decided, progress.was_wanted = True, decided, progress.is_wanted
            progress.is_wanted, is_forced = False, is_retry or progress.was_wanted
            threading.Thread(target=self._catch_up, args=(home, program, is_forced, is_first), daemon=True).start()
        elif progress.decided is None:
            progress.decided = decided

    def _needs_run(self, home: Home, program: str, is_first: bool) -> bool:
        """A server that starts does not restate days for a new release or setting: they may be about to be signed."""
        freshness = self.freshness(home, program)
        if freshness.unread_uploads:
            return True
        if freshness.is_behind:
            return not is_first or is_decided_since_the_last_run(home, program)
        return not is_announced(home, program)

    def _catch_up(self, home: Home, program: str, is_forced: bool, is_first: bool) -> None:
        progress = self._of(program)
        try:
            if is_forced or self._needs_run(home, program, is_first):
                progress.is_running = True
                with self._slots:
                    self._note_outcome(home, program, self._run(home, program))
                refresh_soon(home, program)
        except Exception as error:
            log.error("cannot start a run", program=program, cause=mask(str(error)))
            self._note_outcome(
                home, program, str(error) if isinstance(error, TieoutError) else "The run could not be started."
            )
        finally:
            progress.freshness.list_files_again()
            progress.is_running = progress.is_checking = progress.was_wanted = False
            self._wake.set()

    def _note_outcome(self, home: Home, program: str, failure: str | None) -> None:
        progress = self._of(program)
        progress.failure, progress.failures = (mask(failure), progress.failures + 1) if failure else (None, 0)
        progress.retry_at = None
        if failure:
            if progress.failures <= len(RETRY_SECONDS):
                progress.retry_at = time.monotonic() + RETRY_SECONDS[progress.failures - 1]
            progress.failed_on = head_mark(home, program)

    def _run(self, home: Home, program: str) -> str | None:
        """Returns what went wrong, if anything did."""
        if self._stopping.is_set():
            return None
        command = [sys.executable, "-P", "-m", "tieout", "run", "--due", f"--program={program}", f"--home={home.path}"]
        with TemporaryFile() as output:
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            self._children.add(child)
            status = child.wait()
            self._children.discard(child)
            if status in _DONE or self._stopping.is_set():
                return None
            output.seek(0)
            said = output.read().decode(errors="replace")
        log.error("a run failed", program=program, status=status, output=mask(said)[-_LOGGED_CHARACTERS:])
        return describe_failed_run(status, said)


def describe_failed_run(status: int, output: str) -> str:
    if status < 0:
        return f"The run was ended by signal {-status}. The machine may have run out of memory."
    _, found, error = output.rpartition("Error: ")
    if "Traceback (most recent call last)" in output:
        return "Tieout failed. The server's log says where."
    return (error if found else output.strip().rpartition("\n")[2]).strip()[:1000] or f"The exit status was {status}."


def is_run_under_way(home: Home, program: str) -> bool:
    return is_held(home.database, f"program-{program}")


def catch_up_of(app: FastAPI) -> CatchUp:
    return app.state.catch_up


def catch_up(request: Request, program: str) -> None:
    """Call it after a decision, so that the figures start to follow at once."""
    catch_up_of(request.app).nudge(program)


def lags(request: Request, programs: list[str]) -> list[Lag]:
    found = (catch_up_of(request.app).lag(request.state.home, program) for program in programs)
    return [lag for lag in found if lag]
