import pytest
from tests.dashboard.mill import Dashboard

from millsight.telemetry import health


@pytest.fixture
def open_dashboard(tmp_path):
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
