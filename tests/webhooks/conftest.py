import pytest

from tests.webhooks.homes import make_home
from tests.webhooks.partner import Partner


@pytest.fixture
def homes(tmp_path):
    """Makes the test's home, with any webhook settings."""
    made = []

    def make(**settings):
        made.append(make_home(tmp_path / "home", **settings))
        return made[-1]

    yield make
    for home in made:
        home.database.dispose()


@pytest.fixture
def home(homes):
    return homes()


@pytest.fixture
def partner():
    with Partner() as server:
        yield server
