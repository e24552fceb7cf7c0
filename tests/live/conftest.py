import pytest

from tests import harness


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A real model takes its time."""
    monkeypatch.setattr(harness, "PATIENCE", 300)
