import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from tests.fraud.sample_loads import NOON

from millsight.config.settings import Settings
from millsight.events.alerts import Alert
from millsight.fraud.webhook import WebhookStage
from millsight.streams.state import State
from millsight.telemetry import health


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.answering.wait()
        refused = body["id"] in self.server.refuses
        if not refused:
            self.server.keys.append(self.headers["Idempotency-Key"])
        self.send_response(503 if refused else 204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.keys, server.refuses, server.answering = [], set(), threading.Event()
        server.answering.set()
        address = f"http://127.0.0.1:{server.server_port}/hook?token=hush"
        server.settings = Settings(fraud={"webhook": address})
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def alert(name, revision=1):
    words = dict.fromkeys(("load_id", "reason", "declared", "seen"), "-")
    return Alert(id=name, revision=revision, finding="count", at=NOON, **words)


def test_a_refused_alert_survives_a_restart_and_is_delivered_once(receiver):
    stage, state = WebhookStage(receiver.settings), State()
    receiver.refuses = {"a"}
    stage.apply(alert("a"), state)
    stage.finish(state)
    assert "503" in health.problems()["webhook"]
    assert "hush" not in f"{health.problems()} {receiver.settings}"

    receiver.refuses = set()
    stage, state = WebhookStage(receiver.settings), state.restarted()
    stage.finish(state)
    for event in (alert("a"), alert("a", revision=2), alert("a")):
        stage.apply(event, state)
        stage.finish(state)
    assert receiver.keys == ["a-1", "a-2"]
    assert "webhook" not in health.problems()


def test_neither_a_slow_receiver_nor_a_refused_alert_holds_up_the_rest(receiver):
    stage, state, now = WebhookStage(receiver.settings), State(), NOON
    receiver.refuses = {"a"}
    receiver.answering.clear()
    for name in "ab":
        stage.apply(alert(name), state)
        stage.tick(now, state)
    assert receiver.keys == []

    receiver.answering.set()
    for _ in range(3000):
        if list(state.keys("sent/")):
            break
        now += timedelta(minutes=5)
        stage.tick(now, state)
        time.sleep(0.01)
    assert receiver.keys == ["b-1"]
    assert list(state.keys("outbox/")) == ["outbox/a"]


def test_deliveries_are_remembered_as_long_as_their_loads(receiver):
    stage, state = WebhookStage(receiver.settings), State()
    stage.apply(alert("a"), state)
    stage.finish(state)
    for days, kept in ((399, ["sent/a"]), (401, [])):
        stage.tick(datetime.now(UTC) + timedelta(days=days), state)
        assert list(state.keys()) == kept
