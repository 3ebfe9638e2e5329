import pytest
from tests.dashboard.mill import Dashboard

from millsight.app.species import background
from millsight.dashboard import accounts
from millsight.dashboard.web import feeds


@pytest.fixture(autouse=True)
def _without_delays(monkeypatch):
    # Nothing else runs here that a live page should rest for.
    for pace, value in {"CHECK_EVERY_S": 0.05, "LEAST_REST_S": 0, "REST_FACTOR": 0}.items():
        monkeypatch.setattr(feeds, pace, value)
    monkeypatch.setattr(accounts, "SCRYPT_COST", (16, 1, 1))
    # At the lowest priority, a busy machine would give training no time at all.
    monkeypatch.setattr(background, "NICENESS", 0)
    monkeypatch.setattr(background, "START_METHOD", "forkserver")


@pytest.fixture
def open_dashboard(tmp_path):
    opened = []

    def open_one(folder="mill", **settings):
        opened.append(Dashboard(tmp_path / folder, **settings))
        return opened[-1]

    yield open_one
    for dashboard in opened:
        dashboard.close()


@pytest.fixture
def dashboard(open_dashboard):
    return open_dashboard().serve()
