import pytest


@pytest.fixture
def small_pieces(monkeypatch):
    """Shrink every block, page and batch, so that a few hundred events take all the paths of a large window."""
    sizes = {
        "arena._PAGE": 16,
        "blocks._BLOCK": 8,
        "clock.TRUSTED_RANK": 30,
        "event_log._SPARE_NAMES": 5,
        "event_log.EVENTS_AT_ONCE": 25,
        "basket_index.EVENTS_AT_ONCE": 25,
        "basket_index._COUNTS_A_BASKET": 2,
        "window_set._FEW_EVENTS": 5,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"streamfim.window.{name}", size)
