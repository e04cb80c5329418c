import shutil

import pytest

from tests.commands import Commands
from tests.review.worked import work


@pytest.fixture(scope="session")
def worked(tmp_path_factory):
    """Commands on a home with a week's history. Tests only read it."""
    return Commands(work(tmp_path_factory.mktemp("worked") / "home"))


@pytest.fixture
def copied(worked, tmp_path):
    """Commands on a copy of that home, to damage."""
    return Commands(shutil.copytree(worked.path, tmp_path / "copy"))


@pytest.fixture
def tieout(story):
    return Commands(story.path)
