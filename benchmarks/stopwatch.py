"""Times a whole process.

A child starts life with its parent's peak memory on its record. So the measured command is started by this small file,
run as a script, and not by the benchmark, which may hold gigabytes.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parent.parent


class Run(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    """Of the largest process, if the command starts several."""


@dataclass
class Timing:
    runs: list[Run] = field(default_factory=list)

    @property
    def best(self) -> float:
        return min(run.wall for run in self.runs)

    @property
    def median(self) -> float:
        return median(run.wall for run in self.runs)

    @property
    def cpu(self) -> float:
        return median(run.cpu for run in self.runs)

    @property
    def peak_mb(self) -> float:
        return max(run.peak_mb for run in self.runs)


def environment(source: Path = ROOT, **variables: str) -> dict[str, str]:
    """For running the Tieout in `source`. A developer's own database or keys have no part in a benchmark."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TIEOUT_", "DAGSTER_"))}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is not compiled at every start.
    inherited.pop("_RJEM_MALLOC_CONF", None)  # Importing Polars set it for this process.
    return inherited | {"PYTHONPATH": os.pathsep.join(map(str, (source, source / "schemas")))} | variables


def on_core(core: int | None) -> list[str]:
    """What to put before a command, to hold it to one core."""
    return [] if core is None else ["taskset", "--cpu-list", str(sorted(os.sched_getaffinity(0))[core])]


def python(module: str, *arguments: object, source: Path = ROOT, core: int | None = None, **variables: str) -> Run:
    """Runs `python -m module arguments`, which has to succeed."""
    command = [*on_core(core), sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(
        [sys.executable, __file__, *command],
        cwd=source,
        env=environment(source, **variables),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{done.stderr[-3000:]}\n`{' '.join(command)}` exited with {done.returncode}")
    return Run(*json.loads(done.stdout))


if __name__ == "__main__":
    os.sync()  # Or the command's first write would wait for all that was written before it started.
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6]))
    sys.exit(os.waitstatus_to_exitcode(status))
