"""Which sources Set-up takes. The guard connects to nothing, and no name here is looked up."""

import socket

import pytest

from millsight.app.viewfinder import allowed_source, with_login
from millsight.errors import InputError
from millsight.ingest.sources import camera_addresses


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    names = {"camera.test": ["192.0.2.7"], "two-faced.test": ["192.0.2.7", "169.254.1.1"]}
    numeric = socket.getaddrinfo

    def look_up(host, port, **options):
        hosts = names.get(host, [host])
        options |= {"flags": socket.AI_NUMERICHOST}
        return [found for each in hosts for found in numeric(each, port, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it connected"))


@pytest.mark.parametrize(
    "address",
    ["rtsp://admin:p%40ss@camera.test:554/1?a=b", "https://192.0.2.7/a.jpg", "http://[::1]:81/"],
)
def test_a_cameras_address_is_taken(address):
    assert allowed_source(address, []) == address


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.1.1", "2851995905", "0xa9fe0101", "169.254.257", "[::ffff:169.254.1.1]"),
        *("[fe80::1]", "0.0.0.0", "[::]", "224.0.0.1", "a:hush@169.254.1.1:80"),
    ],
)
def test_a_link_local_address_is_refused_however_it_is_spelt(host):
    with pytest.raises(InputError, match="link-local") as refusal:
        allowed_source(f"http://{host}/", [])
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    "address",
    [
        *("file:///srv/notes.txt", "ftp://a:hush@camera.test/", "admin:hush@camera.test/1"),
        *("http://camera.test\\@192.0.2.7/", "rtsp://camera.test/1\r\nCSeq: 2", "http:///a"),
        *("http://[fe80::1%25eth0]/", "http://a:hush@unknown.test/", "http://camera.test:99999/"),
    ],
)
def test_other_schemes_and_unclear_addresses_are_refused(address):
    with pytest.raises(InputError) as refusal:
        allowed_source(address, [])
    assert "hush" not in str(refusal.value)


def test_only_the_allowed_addresses_of_a_name_are_used():
    assert [address.startswith("192.") for address in camera_addresses("two-faced.test")] == [True]


def test_folders_are_confined_and_what_lies_outside_is_not_told(tmp_path):
    allowed, outside = tmp_path / "mill", tmp_path / "mill-private"
    (allowed / "gate").mkdir(parents=True)
    outside.mkdir()
    (allowed / "link").symlink_to(outside)
    (allowed / "mill.toml").write_text("password = 'hush'")
    assert allowed_source("gate", [allowed]) == str(allowed / "gate")
    refusals = set()
    for typed in (outside, tmp_path / "not-there", "../mill-private", "link", "gate/../.."):
        with pytest.raises(InputError, match="camera_folders") as refusal:
            allowed_source(str(typed), [allowed])
        refusals.add(str(refusal.value))
    assert len(refusals) == 1
    for typed in ("mill.toml", "missing", "a\0b", "a" * 300):
        with pytest.raises(InputError, match="no folder"):
            allowed_source(typed, [allowed])


def test_a_login_may_hold_any_character():
    assert with_login("rtsp://host/1", "a b", "p@/:#") == "rtsp://a%20b:p%40%2F%3A%23@host/1"
    assert with_login("rtsp://admin:old@host:1/1", "", "new") == "rtsp://admin:new@host:1/1"
