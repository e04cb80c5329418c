"""What every writer does, and the standard layout."""

from pathlib import Path

from recon_assets.simulator.reports import Report
from recon_assets.simulator.scenario import Scenario


class Writer:
    """Writes the standard layout. Subclasses write the other formats."""

    suffix = ".csv"

    def write(self, report: Report, path: Path) -> None:
        report.as_text().sink_csv(path)

    def settings(self, scenario: Scenario, kind: str) -> str:
        """The TOML tables that Tieout needs in order to read these files."""
        return ""
