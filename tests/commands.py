"""The `tieout` command, as a user runs it."""

import csv
import io

from click.testing import CliRunner

from tieout.cli import main


class Commands:
    """Runs `tieout` on one home, in this process."""

    def __init__(self, path):
        self.path = path

    def __call__(self, *args, status=0):
        result = CliRunner().invoke(main, ["--home", str(self.path), *map(str, args)])
        assert result.exit_code == status, result.output
        return result

    def rows(self, *args):
        return list(csv.DictReader(io.StringIO(self(*args).stdout)))

    def propose(self, *args, status=0):
        return self("decide", *args, "--reason", "Checked with the program.", "--as", "analyst", status=status)

    def agree(self, *args):
        """Decides, has it approved, and returns the numbers of the decisions."""
        ids = self.propose(*args).stdout.split()
        self("decide", "approve", *ids, "--as", "approver")
        return ids

    def refusal(self, *args):
        return self.propose(*args, status=2).stderr
