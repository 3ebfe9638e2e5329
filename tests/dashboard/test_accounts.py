"""Users, tokens and sessions, through the server."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.dashboard import mill

from millsight.dashboard import accounts
from millsight.dashboard.web import feeds
from millsight.dashboard.web.lock import GUESSES_A_MINUTE, SESSION_COOKIE

SHARED = "a long pässword"
OWN = "ett långt lösenord"


@pytest.fixture
def locked(open_dashboard):
    dashboard = open_dashboard(password=SHARED).serve()
    dashboard.accounts.add_user("Öst/1", "scaler", OWN)
    return dashboard


def sign_in(dashboard, name="Öst/1", password=OWN, address="127.0.0.1", **query):
    form, headers = {"name": name, "password": password}, {"x-forwarded-for": address}
    return dashboard.client().post("/sign-in", data=form, params=query, headers=headers)


def signed_in(dashboard, *credentials):
    client = dashboard.client()
    session = sign_in(dashboard, *credentials).cookies[SESSION_COOKIE]
    client.headers["cookie"] = f"{SESSION_COOKIE}={session}"
    return client


def with_bearer(dashboard, secret=SHARED):
    client = dashboard.client()
    client.headers = {"authorization": f"Bearer {secret}".encode()}
    return client


def who(client, at=""):
    return client.get(f"{at}/api/me").json().get("name")


def test_a_user_signs_in_as_a_phone_types_and_no_secret_is_stored(locked):
    client = signed_in(locked, " o\N{COMBINING DIAERESIS}ST/1 ")
    assert client.get("/api/me").json() == {"name": "Öst/1", "role": "scaler"}
    for wrong in (("Öst/1", SHARED), ("", OWN), ("nobody", OWN), ("nobody", SHARED)):
        assert sign_in(locked, *wrong).status_code == 401
    token = locked.accounts.add_token("ERP", "viewer")
    assert sign_in(locked, "ERP", token).status_code == 401
    assert who(with_bearer(locked, OWN)) is None
    files = list(locked.accounts.path.parent.glob("accounts.*"))
    stored = b"".join(file.read_bytes() for file in files)
    assert "Öst/1".encode() in stored
    for secret in (OWN, SHARED, token, client.headers["cookie"].partition("=")[2]):
        assert secret.encode() not in stored
    assert {file.stat().st_mode & 0o077 for file in files} == {0}


def test_the_shared_password_signs_in_and_is_a_bearer_token(locked):
    for client in (signed_in(locked, "", SHARED), with_bearer(locked)):
        assert client.get("/api/me").json() == {"name": "shared password", "role": "administrator"}


def test_a_session_outlives_a_restart_but_not_its_password_or_its_time(
    open_dashboard, locked, monkeypatch
):
    clients = signed_in(locked), signed_in(locked, "", SHARED)
    for password, shared in ((SHARED, "shared password"), ("another one", None), (None, None)):
        restarted = open_dashboard(password=password).serve()
        assert [who(client, restarted.url) for client in clients] == ["Öst/1", shared]
    monkeypatch.setattr(accounts, "SESSION_S", -1)
    assert who(signed_in(locked)) is None


ENDINGS = {
    "signing out": lambda admin, own: own.post("/sign-out"),
    "removal": lambda admin, own: admin.delete("/api/users/öst%2F1"),
    "a new password": lambda admin, own: admin.patch("/api/users/Öst/1", json={"password": SHARED}),
    "one's own new password": lambda admin, own: own.post(
        "/api/me/password", json={"current_password": OWN, "password": SHARED}
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_session_and_its_feeds_end_on_the_server(locked, monkeypatch, ending):
    monkeypatch.setattr(feeds, "KEEP_ALIVE_S", 3600)
    own, other = signed_in(locked), signed_in(locked, "", SHARED)
    with mill.following(own, "/loads") as pages:
        next(pages)
        assert ENDINGS[ending](with_bearer(locked), own).status_code < 400
        assert list(pages) == []
    assert (who(own), who(other)) == (None, "shared password")


def test_a_change_by_another_process_holds_at_once(locked):
    own, elsewhere = signed_in(locked), accounts.Accounts(locked.stage.settings)
    with mill.following(own, "/loads") as pages:
        next(pages)
        elsewhere.change_user("Öst/1", role="viewer")
        locked.feed(*mill.truck("T-1"))
        assert list(pages) == []
    assert own.get("/upload").status_code == 403
    elsewhere.remove("user", "Öst/1")
    elsewhere.add_user("Öst/1", "scaler", OWN)
    assert who(own) is None


def test_a_token_is_shown_once_and_can_be_withdrawn(dashboard):
    wanted = {"name": "Weighbridge", "role": "scaler"}
    token = dashboard.http.post("/api/tokens", json=wanted).json()["token"]
    script = with_bearer(dashboard, token)
    assert (script.get("/api/me").json(), who(dashboard.http)) == (wanted, "local user")
    assert token not in dashboard.get("/api/tokens").text + dashboard.get("/people").text
    assert dashboard.http.delete("/api/tokens/Weighbridge").status_code == 200
    assert script.get("/api/me").status_code == 401
    assert dashboard.http.delete("/api/tokens/Weighbridge").status_code == 404


def test_nobody_can_lock_everyone_out(dashboard):
    first = {"name": "chief", "role": "scaler", "password": OWN}
    assert "administrator first" in dashboard.http.post("/api/users", json=first).text
    dashboard.http.post("/api/users", json=first | {"role": "administrator"}).raise_for_status()
    assert who(dashboard.http) is None
    chief = signed_in(dashboard, "chief")
    assert chief.delete("/api/users/chief").status_code == 422
    chief.post("/api/users", json=first | {"name": "second"}).raise_for_status()
    assert chief.delete("/api/users/chief").status_code == 422
    assert chief.patch("/api/users/chief", json={"role": "viewer"}).status_code == 422
    chief.patch("/api/users/second", json={"role": "administrator"}).raise_for_status()
    assert chief.delete("/api/users/chief").status_code == 200


def test_bad_accounts_are_refused_with_the_cause(locked):
    admin = with_bearer(locked)
    for fields, cause in [
        ({"name": "ÖST/1 "}, "is taken"),
        ({"name": "Shared  Password"}, "is taken"),
        ({"name": ".."}, "letters or digits"),
        ({"name": "a\N{ZERO WIDTH SPACE}"}, "letters or digits"),
        ({"password": "short"}, "password: must have at least 8 characters"),
        ({"role": "owner"}, "role: must be 'viewer', 'scaler' or 'administrator'"),
        ({"rolle": "viewer"}, "rolle: there is no such field"),
    ]:
        user = {"name": "new", "role": "viewer", "password": OWN} | fields
        assert cause in admin.post("/api/users", json=user).json()["detail"]
    change = {"current_password": "not this one", "password": SHARED}
    assert "is wrong" in signed_in(locked).post("/api/me/password", json=change).text
    assert len(admin.get("/api/users").json()) == 1


def test_guessing_is_slowed_by_address_and_by_name_but_tokens_still_work(locked):
    def guess_together(address):
        with ThreadPoolExecutor(4) as threads:
            guesses = [
                threads.submit(sign_in, locked, "Öst/1", "wrong", address) for _ in range(12)
            ]
        return sorted(guess.result().status_code for guess in guesses)

    for _ in range(GUESSES_A_MINUTE + 1):
        assert who(with_bearer(locked)) == "shared password"
        assert who(with_bearer(locked, "millsight_" + 48 * "0")) is None
    assert guess_together("127.0.0.1") == [401] * GUESSES_A_MINUTE + [429] * 2
    assert sign_in(locked).status_code == with_bearer(locked).get("/").status_code == 429
    assert who(locked.client("viewer")) == "the viewer"
    assert sign_in(locked, address="127.0.0.2").status_code == 303
    guess_together("127.0.0.2")
    assert sign_in(locked, address="127.0.0.3").status_code == 429
    assert sign_in(locked, "", SHARED, "127.0.0.3").status_code == 303


def test_signing_in_never_leads_to_another_site(locked):
    for wanted in ("//other.example", "/\\other.example", "/\t/other.example", "http://a.example"):
        assert sign_in(locked, next=wanted).headers["location"] == "/"
