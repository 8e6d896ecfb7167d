"""Where the docs are."""

from tests.support.pages import ROOT

DOCS = ROOT / "docs"
