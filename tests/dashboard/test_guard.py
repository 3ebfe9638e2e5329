import pytest

from millsight.dashboard.app import create_app
from millsight.errors import UsageError

PASSWORD = "a long pässword"
SHEET = {"file": ("m.csv", b"load_id,species\nT-1,oak")}


def app_on(host, dashboard):
    return create_app(dashboard.stage, dashboard, dashboard.trainer, dashboard.commissioning, host)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "mill.example"])
def test_any_address_but_loopback_needs_a_password(open_dashboard, host):
    without, with_one = open_dashboard("a"), open_dashboard("b", password=PASSWORD)
    with pytest.raises(UsageError, match=r"dashboard\.password"):
        app_on(host, without)
    assert app_on(host, with_one).title == "millsight"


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


def test_a_user_is_enough_for_any_address_but_a_token_is_not(dashboard):
    dashboard.accounts.add_token("ERP", "administrator")
    with pytest.raises(UsageError, match="millsight users add"):
        app_on("0.0.0.0", dashboard)
    dashboard.accounts.add_user("chief", "administrator", PASSWORD)
    assert app_on("0.0.0.0", dashboard).title == "millsight"
