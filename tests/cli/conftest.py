import pytest

from tests.cli.calling import ALL_ELECTRONICS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which holds the textbook's baskets as book.csv."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "book.csv").write_text(ALL_ELECTRONICS)
    return tmp_path
