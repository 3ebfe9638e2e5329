"""Set-up, the sort plan and the Status page, through the API. Every server here is our own."""

import base64
import http.server
import os
import socket
import stat
import threading

import cv2
import httpx
import numpy as np
import pytest
from tests.dashboard import mill

from millsight.app.commissioning import Commissioning
from millsight.app.live_settings import LiveSettings
from millsight.config.loading import load_settings
from millsight.ingest import sources
from millsight.simulator.stacks import draw_stack
from millsight.telemetry import health
from millsight.telemetry.web import with_probes
from millsight.vision.pictures import encode_jpeg

GATE = "/api/setup/cameras/gate"
PLAN = """\
[cameras.east]
mm_per_px = 1
[cameras.west]
mm_per_px = 1

[[sorting.rules]]
name = "pulp"  # for the paper mill
bin = 1
max_diameter_mm = 100
"""


@pytest.fixture(scope="module")
def stack():
    return draw_stack(3, 8, (70, 90))


@pytest.fixture
def start(open_dashboard, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.chdir(tmp_path / "site")

    def start(text=None, **options):
        file = tmp_path / "site/millsight.toml"
        if text:
            file.write_text(text)
        dashboard, live = open_dashboard(), LiveSettings.load(None, options, file)
        live.listeners.append(dashboard.stage.reconfigure)
        dashboard.commissioning = Commissioning(live)
        dashboard.file = file
        return dashboard.serve()

    return start


@pytest.fixture
def web_server(stack):
    """Each asks for a login, and keeps those that it is sent."""
    servers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.paths.add(self.path)
            login = self.headers.get("authorization")
            self.server.logins.add(login and base64.b64decode(login.split()[1]).decode())
            status, kind, body = {
                "/locked": (200 if login else 401, "image/jpeg", encode_jpeg(stack.picture)),
                "/padded": (200, "image/jpeg", encode_jpeg(stack.picture) + b"\0hush"),
                "/page": (200, "text/html", b"<p>hush"),
                "/disguised": (200, "image/jpeg", b"hush hush hush"),
                "/moved": (302, "text/html", b"hush"),
            }.get(self.path, (500, "text/plain", b"hush"))
            self.server.paths.add(self.path)
            self.send_response(status, "hush")
            self.send_header("content-type", kind)
            self.send_header("location", f"http://localhost:{self.server.server_port}/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def start():
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.logins, server.paths = set(), set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def refusal(answer):
    assert answer.status_code == 422, answer.text
    return answer.json()["detail"]


def test_a_scale_is_clicked_tried_and_saved(start, stack, tmp_path):
    dashboard, change = start(), {"kind": "truck", "source": "gate"}
    (tmp_path / "site/gate").mkdir()
    assert "no picture" in refusal(dashboard.http.post(f"{GATE}/look", json=change))
    cv2.imwrite(str(tmp_path / "private.jpg"), stack.picture)
    (tmp_path / "site/gate/link.jpg").symlink_to(tmp_path / "private.jpg")
    assert "no picture" in refusal(dashboard.http.post(f"{GATE}/look", json=change))
    cv2.imwrite("gate/stack.jpg", stack.picture)
    look = dashboard.http.post(f"{GATE}/look", json=change).json()
    assert [end["diameter_mm"] for end in look["ends"]] == [None] * 8

    corners = [[300, 220], [20, 20], [20, 220], [300, 20]]
    for marks in (
        {"method": "length", "points": [[20, 20], [300, 20]], "length_mm": 840},
        {"method": "rectangle", "points": corners, "length_mm": 840, "height_mm": 600},
    ):
        marks["picture_id"] = look["picture_id"]
        change["calibration"] = dashboard.http.post(f"{GATE}/scale", json=marks).json()
        ends = dashboard.http.post(f"{GATE}/look", json=change).json()["ends"]
        assert [end["diameter_mm"] / end["diameter_px"] for end in ends] == pytest.approx(
            [3] * 8, abs=0.01
        )
    in_centimetres = {"picture_size": [look["width"], look["height"]]} | {
        "stick": {"from_px": [20, 20], "to_px": [300, 20], "length_mm": 84}
    }
    tried = dashboard.http.post(f"{GATE}/look", json=change | {"calibration": in_centimetres})
    assert "in millimetres" in tried.json()["advice"][0]["text"]
    no_markers = marks | {"method": "markers"}
    assert "no markers" in refusal(dashboard.http.post(f"{GATE}/scale", json=no_markers))
    assert not dashboard.file.exists()

    dashboard.http.put(GATE, json=change).raise_for_status()
    camera = load_settings(dashboard.file).cameras["gate"]
    assert (camera.kind, len(camera.calibration.points)) == ("truck", 4)
    assert [each["camera_id"] for each in dashboard.get("/api/cameras").json()] == ["gate"]
    assert "count twice" in refusal(dashboard.http.put(f"{GATE}-2", json=change))
    dashboard.http.put(GATE, json={"view_checked": True}).raise_for_status()
    assert load_settings(dashboard.file).cameras["gate"].view_checked_at
    dashboard.http.delete(GATE).raise_for_status()
    assert dashboard.get("/api/cameras").json() == []


def test_a_password_is_never_shown_nor_sent_to_another_host(start, web_server):
    dashboard, camera, other = start(), web_server(), web_server()
    login = {"source": f"{camera.url}/locked", "user": "admin", "password": "hush@1"}
    answers = [dashboard.http.put(GATE, json=login), dashboard.http.post(f"{GATE}/look", json={})]
    assert [answer.status_code for answer in answers] == [200, 200]
    assert "admin:hush@1" in camera.logins
    assert stat.S_IMODE(dashboard.file.stat().st_mode) == 0o600

    moved = {"source": f"{other.url}/locked"}
    answers.append(dashboard.http.post(f"{GATE}/look", json=moved))
    assert "401" in refusal(answers[-1])
    assert other.logins == {None}
    answers += map(dashboard.get, ("/setup", "/setup/camera?name=gate", "/api/setup/cameras"))
    answers.append(dashboard.http.put(GATE, json=login | {"region": [0, 0, 0, 0]}))
    assert not any("hush" in answer.text for answer in answers)
    dashboard.http.put(GATE, json=moved).raise_for_status()
    assert "hush" not in dashboard.file.read_text()


def test_only_pixels_come_back_from_an_address(start, web_server, monkeypatch):
    dashboard, server = start(), web_server()
    # Our own server, once it is reached by a redirect, stands in for a host that is off limits.
    monkeypatch.setattr(sources, "is_off_limits", lambda _: "/moved" in server.paths)

    def look(path):
        return dashboard.http.post(f"{GATE}/look", json={"source": server.url + path})

    assert b"hush" not in base64.b64decode(look("/padded").json()["picture"].partition(",")[2])
    for path in ("/page", "/disguised", "/broken", "/moved"):
        assert "hush" not in refusal(look(path))
    assert "/elsewhere" not in server.paths


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_name_that_turns_off_limits_after_its_check_is_not_connected_to(
    start, monkeypatch, scheme
):
    dashboard, look_up, verdicts = start(), socket.getaddrinfo, iter([False])
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: look_up("127.0.0.1", *a, **k))
    monkeypatch.setattr(sources, "is_off_limits", lambda _: next(verdicts, True))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        source = f"{scheme}://camera.test:{listener.getsockname()[1]}/belt"
        answer = dashboard.http.post(f"{GATE}/look", json={"source": source})
        assert "no camera may have" in refusal(answer)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_damaged_file_does_not_hide_a_folders_picture(start, stack, tmp_path):
    dashboard, change = start(), {"kind": "truck", "source": "gate"}
    (tmp_path / "site/gate").mkdir()
    (tmp_path / "site/gate/new.jpg").write_text("cut short")
    assert "new.jpg" in refusal(dashboard.http.post(f"{GATE}/look", json=change))
    cv2.imwrite("gate/old.jpg", stack.picture)
    os.utime("gate/old.jpg", (0, 0))
    assert len(dashboard.http.post(f"{GATE}/look", json=change).json()["ends"]) == 8


def test_two_cameras_may_share_a_picture_but_not_its_logs(start, web_server):
    dashboard, url = start(), web_server().url
    near = {"source": url, "region": [0, 0, 600, 200], "user": "a", "password": "b"}
    dashboard.http.put("/api/setup/cameras/near", json=near).raise_for_status()

    def add_far(**change):
        return dashboard.http.put("/api/setup/cameras/far", json=change)

    assert "count twice" in refusal(add_far(source=url))
    assert "count twice" in refusal(add_far(source=url, region=[3, 2, 590, 205]))
    add_far(source=url, region=[0, 190, 600, 200]).raise_for_status()
    assert "count twice" in refusal(add_far(region=None))


def test_a_change_that_would_not_hold_is_refused_and_writes_nothing(start):
    text = "[sorting.plc]\n[cameras.belt]\n"
    dashboard = start(text, cameras={"belt": {"kind": "conveyor"}})
    for name, change, cause in [
        ("belt", {"kind": "truck"}, "command line"),
        ("second", {"kind": "conveyor"}, "sorting.plc.cameras"),
        ("a.b", {"kind": "truck"}, "name:"),
        ("belt", {"decision_line": [[1, 1], [1, 1]]}, "two different points"),
    ]:
        assert cause in refusal(dashboard.http.put(f"/api/setup/cameras/{name}", json=change))
    assert dashboard.file.read_text() == text


def test_a_plan_is_tried_on_the_last_logs_and_saved_only_if_nobody_changed_it(start):
    dashboard = start(PLAN)
    logs = mill.logs("run", 10, kind="conveyor", camera_id="east")
    dashboard.feed(*logs, *mill.logs("T-1", 5))
    plan = dashboard.get("/api/sorting/plan").json()
    assert "no rule fits diameter from 100 mm" in plan["warnings"][0]
    change = {name: plan[name] for name in ("version", "default_bin", "deadline_ms", "rules")}
    change["rules"].append({"rule": {"bin": 7, "min_diameter_mm": 100}})
    tried = dashboard.http.post("/api/sorting/plan/preview", json=change).json()
    large = int(np.sum([log.diameter_mm >= 100 for log in logs]))
    assert (tried["log_count"], tried["moved_count"], tried["warnings"]) == (10, large, [])
    assert {"camera_id": "east", "bin": 7, "now": 0, "then": large} in tried["bins"]
    assert dashboard.file.read_text() == PLAN

    dashboard.http.put("/api/sorting/plan", json=change).raise_for_status()
    assert dashboard.file.read_text().startswith(PLAN)
    assert "diameter from 100 mm" in dashboard.get("/sorting").text
    assert "someone has changed" in refusal(dashboard.http.put("/api/sorting/plan", json=change))


def test_each_belt_has_its_own_bins_and_a_late_recording_counts_as_late(start):
    dashboard = start(PLAN)
    east, west = (mill.logs(name, 3, kind="conveyor", camera_id=name) for name in ("east", "west"))
    late = [mill.decision(log).model_copy(update={"expired": True}) for log in east]
    renamed = mill.decision(west[0]).model_copy(update={"rule_name": "poles"})
    dashboard.feed(*late, renamed, *map(mill.decision, west[1:]))
    day = mill.NOON.date()
    both = dashboard.get("/api/sorting", day=day).json()
    assert (both["expired_count"], both["logs_by_bin"]) == (3, {"1": 6})
    assert [(each["camera_id"], each["logs_by_rule"]) for each in both["bins"]] == [
        ("east", {"class 1": 3}),
        ("west", {"class 1": 2, "poles": 1}),
    ]
    one = dashboard.get("/api/sorting", day=day, camera="west").json()
    assert (one["expired_count"], len(one["latest"])) == (0, 3)
    page = dashboard.get("/sorting", day=day).text
    assert "Bins of east" in page
    assert "poles: 1" in page


async def test_the_status_page_agrees_with_healthz_and_clears(start):
    dashboard, transport = start(), httpx.ASGITransport(with_probes(None, lambda: True))
    probes = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
    health.warn("sort plan", "a gap", "Close it.")
    health.warn("long ago", "it has lapsed", "Nothing.", lasts_s=0)
    answer = await probes.get("/healthz")
    assert (answer.status_code, answer.json()["warnings"]) == (200, {"sort plan": "a gap"})
    health.report("camera <b>", "no picture", "Plug it in.")
    answer, page = await probes.get("/healthz"), dashboard.get("/status").text
    assert (answer.status_code, list(answer.json()["problems"])) == (503, ["camera <b>"])
    assert 0 < page.index("Plug it in.") < page.index("Close it.")
    assert "<b>" not in page
    for part in ("sort plan", "camera <b>"):
        health.clear(part)
    assert "Nothing is wrong" in dashboard.get("/status").text
    answer = await probes.get("/healthz")
    assert (answer.status_code, dashboard.get("/api/status").json()) == (200, [])
