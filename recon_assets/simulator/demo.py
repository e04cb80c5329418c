"""The demo's home: three programs up to a given day, and the corrected files that would mend one of them."""

import os
import tomllib
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from recon_assets.simulator.business_days import DAY, is_business_day
from recon_assets.simulator.landing import simulate
from recon_assets.simulator.scenario import DEFAULT_FAULTS, Scenario
from recon_assets.simulator.writers.statements import Bai2
from recon_assets.simulator.writers.visa import Base2, Vss110
from recon_schemas.errors import UsageError

PROGRAMS = {
    "wayfare": "three currencies on CSV, with many faults",
    "harbor": "credit cards, on Visa BASE II, VSS-110 and BAI2, with a few",
    "maple": "deposits with a sweep, ACH files and foreign purchases, with none",
}
MENDED_BY_FILES = frozenset({
    "DUPLICATE_POSTING", "WRONG_CARD", "DUPLICATE_ID", "BALANCE_MISMATCH", "BALANCE_MISSING", "INTERNAL_IMBALANCE",
    "STATEMENT_GAP",
})  # fmt: skip
"""The faults that the files in `corrections/` put right. The others take a decision."""

_MARKER = ".demo"
_CONTENTS = ("tieout.toml", "landing", "corrections", "lake", "state")


def choose_home(named: Path | None) -> Path:
    """The folder that was named, else the current one if it is empty or a demo's, else `demo-home` in it."""
    if os.environ.get("TIEOUT_DATABASE_URL"):
        raise UsageError("TIEOUT_DATABASE_URL is set. Unset it, so that the demo stays out of that database.")
    here = Path.cwd()
    home = Path(named or os.environ.get("TIEOUT_HOME") or (here if _is_free(here) else here / "demo-home")).resolve()
    if not _is_free(home):
        raise UsageError(f"{home} holds more than a demo, so it is left alone. Name an empty folder with --home.")
    return home


def _is_free(folder: Path) -> bool:
    if not (folder / _MARKER).exists():
        return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    # A demo's home in which someone has set up a program or storage of their own is theirs.
    try:
        settings = tomllib.loads((folder / "tieout.toml").read_text("utf-8-sig"))
    except FileNotFoundError:
        return True
    except ValueError:
        return False
    is_elsewhere = settings.keys() & {"landing", "lake", "database_url"}
    return not is_elsewhere and settings.get("programs", {}).keys() <= PROGRAMS.keys()


def fill_home(home: Path, last: date) -> Path | None:
    """A demo that already ends on `last` is kept as it is. An older one moves to a folder, which is returned."""
    home.mkdir(parents=True, exist_ok=True)
    marker = home / _MARKER
    old = [home / name for name in _CONTENTS if (home / name).exists()]
    if marker.exists() and marker.read_text() == str(last) and {home / "tieout.toml", home / "landing"} <= set(old):
        return None
    marker.write_text("unfinished")
    aside = None
    if old:
        aside = Path(mkdtemp(prefix="earlier-", dir=home))
        for path in old:
            path.rename(aside / path.name)

    wayfare, harbor, maple = scenarios(last)
    simulate(home, wayfare)
    simulate(home, harbor, {"network": Base2(ebcdic=True), "network_totals": Vss110(), "fbo": Bai2()})
    simulate(home, maple)
    _write_corrections(home, wayfare)
    marker.write_text(str(last))
    return aside


def scenarios(last: date) -> tuple[Scenario, Scenario, Scenario]:
    start = last - 10 * DAY
    while not is_business_day(start):
        start -= DAY
    common = Scenario(start=start, days=(last - start).days + 1, purchases=400, balances=300, ends=True)
    # Only money from the program would end a shortfall, and no analyst can send that.
    wayfare = replace(
        common, program="wayfare", seed=1, currencies=("USD", "EUR", "JPY"), faults=DEFAULT_FAULTS - {"FBO_SHORTFALL"}
    )
    harbor = replace(
        common,
        program="harbor",
        seed=2,
        networks=("visa",),
        network_files="both",
        reference_data=True,
        resent_records=False,
        parts=frozenset({"credit"}),
        faults=frozenset({"SETTLED_NOT_POSTED", "BANK_ENTRY_UNMATCHED"}),
    )
    parts = frozenset({"sweep", "ach", "foreign"})
    maple = replace(common, program="maple", seed=3, currencies=("USD", "GBP"), parts=parts, faults=frozenset())
    return wayfare, harbor, maple


def _write_corrections(home: Path, scenario: Scenario) -> None:
    """Second versions of the files that would have been different without the faults, laid out like `landing/`."""
    with TemporaryDirectory() as folder:
        simulate(Path(folder), replace(scenario, faults=scenario.faults - MENDED_BY_FILES))
        for right in Path(folder).glob("landing/*/*/*"):
            name = right.relative_to(Path(folder, "landing"))
            if right.read_bytes() != (home / "landing" / name).read_bytes():
                target = home / "corrections" / name.with_stem(f"{name.stem}_v2")
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(right.read_bytes())
