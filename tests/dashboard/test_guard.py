import pytest

from millsight.dashboard.app import create_app
from millsight.dashboard.web import guard
from millsight.errors import UsageError
from millsight.manifests.files import parse_manifests

PASSWORD = "a long pässword"
SHEET = {"file": ("m.csv", b"load_id,species\nT-1,oak")}


@pytest.fixture
def locked(open_dashboard):
    return open_dashboard(password=PASSWORD).serve()


def sign_in(dashboard, password=PASSWORD, **query):
    return dashboard.http.post("/sign-in", data={"password": password}, params=query)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "mill.example"])
def test_any_address_but_loopback_needs_a_password(open_dashboard, host):
    without, with_one = open_dashboard("a"), open_dashboard("b", password=PASSWORD)
    with pytest.raises(UsageError, match=r"dashboard\.password"):
        create_app(without.stage, without, parse_manifests, host)
    assert create_app(with_one.stage, with_one, parse_manifests, host).title == "millsight"


def test_with_no_password_only_this_computer_by_its_own_name_is_answered(dashboard):
    def status(**headers):
        return dashboard.http.get("/api/loads", headers=headers).status_code

    assert status(host="localhost:1") == status(host="[::1]:1") == 200
    assert status(host="other.example") == status(host="127.0.0.1.other.example") == 403
    assert status(host="") == status(host="not a name") == 403
    assert status(**{"x-forwarded-for": "192.0.2.1"}) == 403


def test_another_site_may_link_to_a_page_and_nothing_else(dashboard):
    for headers in (
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"},
    ):
        assert dashboard.http.get("/", headers=headers).status_code == 403
        assert (
            dashboard.http.post("/api/manifests", files=SHEET, headers=headers).status_code == 403
        )
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert dashboard.http.get("/", headers=link).status_code == 200
    assert dashboard.http.post("/api/manifests", files=SHEET, headers=link).status_code == 403
    assert not dashboard.published
    own = {"origin": dashboard.url}
    assert dashboard.http.post("/api/manifests", files=SHEET, headers=own).status_code == 202


def test_every_route_needs_the_password(locked):
    bearer = {"authorization": f"Bearer {PASSWORD}".encode()}
    routes = locked.http.get("/api/openapi.json", headers=bearer).json()["paths"]
    pages = {
        path: ["get"] for path in ("/", "/cameras", "/api/openapi.json", "/static/%2e%2e/app.py")
    }
    for path, methods in (routes | pages).items():
        for method in methods:
            status = locked.http.request(method, path).status_code
            assert status == (404 if path.startswith("/static") else 401), path


def test_a_session_outlives_a_restart_but_not_a_new_password_or_its_time(
    open_dashboard, locked, monkeypatch
):
    def status(dashboard, session):
        cookie = {"cookie": f"{guard.SESSION_COOKIE}={session}"}
        return dashboard.http.get("/api/loads", headers=cookie).status_code

    session = sign_in(locked).cookies[guard.SESSION_COOKIE]
    assert status(open_dashboard(password=PASSWORD).serve(), session) == 200
    assert status(open_dashboard(password="another one").serve(), session) == 401
    assert status(locked, "9" + session) == 401
    monkeypatch.setattr(guard, "SESSION_S", -1)
    sign_in(locked)
    assert locked.http.get("/api/loads").status_code == 401


def test_guessing_is_slowed(locked):
    statuses = [sign_in(locked, "wrong").status_code for _ in range(guard.GUESSES_A_MINUTE + 1)]
    assert statuses == [401] * guard.GUESSES_A_MINUTE + [429]
    assert locked.http.get("/", headers={"authorization": "Bearer wrong"}).status_code == 429


def test_signing_in_never_leads_to_another_site(locked):
    for wanted in ("//other.example", "/\\other.example", "/\t/other.example", "http://a.example"):
        assert sign_in(locked, next=wanted).headers["location"] == "/"
