"""Simulated programs, made once and kept, and homes that take their files in up to a chosen day."""

import os
import pickle
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path

from benchmarks.stopwatch import Run, python
from recon_assets import simulator
from recon_assets.simulator import Answers, Scenario, simulate


@dataclass(frozen=True)
class Dataset:
    scenario: Scenario
    folder: Path

    @property
    def landing(self) -> Path:
        return self.folder / "landing" / self.scenario.program

    def answers(self) -> Answers:
        return pickle.loads((self.folder / "answers.pickle").read_bytes())


def dataset(cache: Path, scenario: Scenario) -> Dataset:
    """Made afresh if the scenario or the simulator has changed."""
    name = f"{scenario.purchases}x{scenario.days}-{scenario.unmatched}-{scenario.identical}"
    sources = b"".join(path.read_bytes() for path in sorted(Path(simulator.__file__).parent.glob("*.py")))
    settings = repr(vars(scenario) | {"faults": sorted(scenario.faults)}).encode()
    folder, version = cache / name, sha256(sources + settings).hexdigest()
    marker = folder / "version"
    if not marker.exists() or marker.read_text() != version:
        print(f"Simulating {scenario.days} days of {scenario.purchases:,} purchases", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        # In a process of its own, which gives its memory back before anything is timed.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(_generate, folder, scenario).result()
        marker.write_text(version)
    return Dataset(scenario, folder)


def _generate(folder: Path, scenario: Scenario) -> None:
    answers = simulate(folder, scenario, pairs_from=scenario.last - timedelta(1))
    (folder / "answers.pickle").write_bytes(pickle.dumps(answers))


class Trial:
    """A home that sees a dataset's files only once they are delivered, and that can be wound back."""

    def __init__(self, data: Dataset, folder: Path) -> None:
        self.data, self.home, self._saved = data, folder / "home", folder / "saved"
        self.home.mkdir(parents=True)
        shutil.copy(data.folder / "tieout.toml", self.home)

    def deliver(self, through: date) -> None:
        for file in self.data.landing.glob("*/*"):
            target = self.home / file.relative_to(self.data.folder)
            if file.stem[-8:] <= f"{through:%Y%m%d}" and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                os.link(file, target)

    def tieout(self, *arguments: object) -> Run:
        return python("tieout", *arguments, "--home", self.home)

    def ready_for(self, day: date) -> None:
        """Reconciles the days before, then delivers this one's files."""
        self.deliver(day - timedelta(1))
        self.tieout("run")
        self.save()
        self.deliver(day)

    def save(self) -> None:
        self._saved.mkdir(exist_ok=True)
        _copy_results(self.home, self._saved)

    def run_from_saved(self) -> Run:
        _copy_results(self._saved, self.home)
        return self.tieout("run")


def _copy_results(source: Path, target: Path) -> None:
    for name in ("lake", "state"):
        shutil.rmtree(target / name, ignore_errors=True)
        if (source / name).exists():
            shutil.copytree(source / name, target / name, symlinks=True, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    """Parquet files never change, so that a link is as good as a copy."""
    (os.link if source.endswith(".parquet") else shutil.copy2)(source, target)
