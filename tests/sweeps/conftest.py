import pytest


@pytest.fixture
def no_plots(monkeypatch):
    """They take most of a small sweep's time, and have tests of their own."""
    monkeypatch.setattr("elmsign.sweeps.write_plots", lambda _, ps: [[] for _ in ps])
