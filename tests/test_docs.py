import re
from pathlib import Path

import pytest

from docs.generate import pages

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(("name", "text"), pages().items(), ids=pages())
def test_generated_pages_are_current(name, text):
    assert (ROOT / "docs" / name).read_text() == text, "run: python docs/generate.py"


def test_links_between_pages_lead_somewhere():
    links = [
        (page, target)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    ]

    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []
