import pytest

from recon_assets.formats import limits
from recon_assets.formats.tabular import lines


@pytest.fixture
def tiny_batches(monkeypatch):
    """Makes a file of a few lines cross the edges of blocks and batches, as a large one does."""
    monkeypatch.setattr(lines, "BLOCK_BYTES", 200)
    monkeypatch.setattr(limits, "BATCH_BYTES", 400)
