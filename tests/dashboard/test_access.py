"""Every route, tried with each role. A new route that is in no list here gets the safe default."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from tests.dashboard import mill

from millsight.dashboard.people import ROLES

FOR_ANYONE = {"GET /sign-in", "POST /sign-in", "POST /sign-out"}
NOT_BY_DEFAULT = {
    "POST /api/me/password": "viewer",
    "GET /gate": "scaler",
    "GET /gate/{number}": "scaler",
    "POST /api/cameras/{camera}/load": "scaler",
    "DELETE /api/cameras/{camera}/load": "scaler",
    "GET /upload": "scaler",
    "POST /api/photos": "scaler",
    "POST /api/photos/preview": "scaler",
    "POST /api/manifests": "scaler",
    "POST /api/loads/{event_id}/edits": "scaler",
    "POST /api/alerts/{alert_id}/reviews": "scaler",
    "POST /api/species/names": "scaler",
    "POST /api/species/skips": "scaler",
    "POST /api/loads/{event_id}/calipers": "scaler",
    "POST /api/approvals": "scaler",
    "POST /api/manifests/typed": "scaler",
    "POST /api/manifests/{delivery_id}/edits": "scaler",
    "GET /setup": "administrator",
    "GET /setup/camera": "administrator",
    "GET /api/setup/cameras": "administrator",
    "GET /people": "administrator",
    "GET /api/users": "administrator",
    "GET /api/tokens": "administrator",
}


@pytest.fixture
def locked(open_dashboard):
    return open_dashboard(password="a long password").serve()


def routes(dashboard):
    for route in iter_route_contexts(dashboard.app.routes):
        for method in set(route.methods or ()) - {"HEAD"}:
            yield f"{method} {route.path_format}", method, re.sub("{.*?}", "x", route.path_format)


def test_each_role_is_refused_exactly_what_it_may_not_do(locked):
    @locked.app.put("/api/undeclared")
    def undeclared():
        pass

    clients = {role: locked.client(role) for role in ROLES}
    every = list(routes(locked))
    assert {name for name, *_ in every} >= {*NOT_BY_DEFAULT, *FOR_ANYONE, "PUT /api/undeclared"}
    for name, method, path in every:
        assert (locked.http.request(method, path).status_code == 401) != (name in FOR_ANYONE), name
        least = NOT_BY_DEFAULT.get(name, "viewer" if method == "GET" else "administrator")
        for role, client in clients.items():
            status = client.request(method, path).status_code
            is_refused = ROLES.index(role) < ROLES.index(least) and name not in FOR_ANYONE
            assert (status == 403, status == 401 or status >= 500) == (is_refused, False), name
    assert locked.http.get("/static/%2e%2e/app.py").status_code == 404


def test_every_api_route_refuses_a_parameter_that_it_does_not_know(dashboard):
    for name, method, path in routes(dashboard):
        if path.startswith("/api/") and path != "/api/openapi.json":
            answer = dashboard.http.request(method, path, params={"colour": "red"})
            assert answer.status_code == 422, name
            assert answer.json()["detail"].startswith("colour: there is no such parameter"), name
    assert "first_day, last_day" in dashboard.http.get("/api/logs.csv?day=1").json()["detail"]
    assert dashboard.http.get("/loads?colour=red").status_code == 200


def test_a_page_offers_only_what_its_role_may_do_also_when_it_is_live(locked):
    load, *_ = results = mill.truck("T-1")
    alert = mill.alert("T-1")
    locked.feed(*results, alert)
    scaler, viewer = locked.client("scaler"), locked.client("viewer")
    for path in (f"/loads/{load.id}", f"/alerts/{alert.id}"):
        with mill.following(scaler, path) as for_scaler, mill.following(viewer, path) as for_viewer:
            pages = [
                next(for_scaler),
                scaler.get(path).text,
                next(for_viewer),
                viewer.get(path).text,
            ]
        for offered in ("data-post", 'href="/upload'):
            assert [offered in page for page in pages] == [True, True, False, False]
        assert ["the scaler" in page for page in pages] == [False, True, False, False]
        assert not any('href="/people"' in page for page in pages)


def test_a_change_is_signed_by_its_caller_whatever_they_claim(dashboard):
    load, first, second, *_ = results = mill.truck("T-1")
    alert = mill.alert("T-1")
    dashboard.feed(*results, alert)
    review = {"revision": 1, "outcome": "confirmed", "note": "Counted", "name": "the chief"}
    for client, end in ((dashboard.client("scaler"), first), (dashboard.http, second)):
        change = {"action": "remove", "log_id": end.id, "by": "the chief"}
        case = client.post(f"/api/loads/{load.id}/edits", json=change).json()
        reviewed = client.post(f"/api/alerts/{alert.id}/reviews", json=review).json()
    assert [each["by"] for each in case["revisions"]] == [None, "the scaler", "local user"]
    assert [each["name"] for each in reviewed["reviews"]] == [
        "the scaler",
        "the chief (local user)",
    ]
