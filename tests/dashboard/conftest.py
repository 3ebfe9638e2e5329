import pytest
from tests.dashboard.mill import Dashboard

from millsight.dashboard import accounts
from millsight.dashboard.web import feeds
from millsight.telemetry import health


@pytest.fixture
def open_dashboard(tmp_path, monkeypatch):
    # Nothing else runs here that a live page should rest for.
    for pace, value in {"CHECK_EVERY_S": 0.05, "LEAST_REST_S": 0, "REST_FACTOR": 0}.items():
        monkeypatch.setattr(feeds, pace, value)
    monkeypatch.setattr(accounts, "SCRYPT_COST", (16, 1, 1))
    opened = []

    def open_one(folder="mill", **settings):
        opened.append(Dashboard(tmp_path / folder, **settings))
        return opened[-1]

    for part in health.problems():
        health.clear(part)
    yield open_one
    for dashboard in opened:
        dashboard.close()
    health.clear("history")


@pytest.fixture
def dashboard(open_dashboard):
    return open_dashboard().serve()
