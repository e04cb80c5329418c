import pytest

from tests.commands import Commands


@pytest.fixture
def purchase(story):
    """Two days, with one purchase that is posted, cleared and funded."""
    story.post(2, "t1", "-10.00", arn="1")
    story.clear(2, "r1", "-10.00", arn="1")
    return story.land(3)


@pytest.fixture
def tieout(story):
    return Commands(story.path)
