"""run, serve, check and dead-letters, as a user calls them."""

import json
import signal
import sqlite3
import subprocess
import uuid
from collections import Counter
from contextlib import closing

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from tests.support.replica import Replica, wait_until

from millsight.config.streams import StreamSettings
from millsight.events.base import Topic
from millsight.simulator.stacks import draw_stack
from millsight.streams.embedded.log import EmbeddedLog
from millsight.streams.messages import Message
from millsight.vision.pictures import encode_jpeg


@pytest.fixture(scope="module")
def stacks():
    return [encode_jpeg(draw_stack(seed, 8, (60, 90)).picture) for seed in range(3)]


@pytest.fixture
def gate(tmp_path, stacks):
    folder = tmp_path / "gate"
    folder.mkdir()
    for number, jpeg in enumerate(stacks):
        (folder / f"{number}.jpg").write_bytes(jpeg)
    return folder


@pytest.fixture
def prefix(monkeypatch):
    prefix = f"test-{uuid.uuid4().hex[:8]}."
    monkeypatch.setenv("MILLSIGHT_STREAMS__TOPIC_PREFIX", prefix)
    return prefix


@pytest.fixture(params=["embedded", "kafka"])
def transport(request, prefix):
    return ["--kafka", request.getfixturevalue("kafka_address")] if request.param == "kafka" else []


def lines(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def stored_logs(folder):
    with closing(sqlite3.connect(folder / "millsight-data/history.db")) as history:
        return {log_id for (log_id,) in history.execute("SELECT id FROM logs")}


def test_a_folder_run_twice_shows_its_results_again_and_is_counted_once(
    installed_millsight, gate, transport, tmp_path
):
    millsight = installed_millsight
    command = ("run", gate, "--kind", "truck", "--once", "--json", *transport)
    # In both runs: it gives loads a doubt, and so would rightly revise those of a run without it.
    (gate / "broken.jpg").write_bytes(b"not a picture")
    first = lines(millsight(*command, status=1))
    assert Counter(event["type"] for event in first) == {"frame": 3, "log": 24, "load": 3}

    second = millsight(*command, status=1)
    assert "broken.jpg" in second.stderr
    assert {(e["id"], e.get("revision")) for e in lines(second)} == {
        (e["id"], e.get("revision")) for e in first
    }
    assert len(stored_logs(tmp_path)) == 24


def test_a_run_that_was_killed_goes_on_and_counts_each_log_once(
    millsight, millsight_command, gate, stacks, tmp_path, monkeypatch
):
    # Or a fast machine is killed before its first checkpoint, and rightly starts again.
    monkeypatch.setenv("MILLSIGHT_STREAMS__CHECKPOINT_INTERVAL_S", "0.001")
    for number in range(3, 60):
        (gate / f"{number}.jpg").write_bytes(stacks[2])
    command = ["run", str(gate), "--kind", "truck", "--once", "--json"]
    # A small pipe, so that the run cannot finish while this process waits for a core.
    with subprocess.Popen(
        [millsight_command, *command], stdout=subprocess.PIPE, cwd=tmp_path, pipesize=4096
    ) as run:
        frames = (line for line in run.stdout if b'"type":"frame"' in line)
        for _ in range(30):
            next(frames)
        run.kill()
    assert run.returncode == -signal.SIGKILL

    finished = millsight(*command[:-1])
    assert "truck load gate-" in finished.stdout
    assert int(finished.stdout.splitlines()[-1].split()[0]) < 60
    assert len(stored_logs(tmp_path)) == 24


def test_a_running_mill_serves_its_port_keeps_its_folder_and_ends_on_sigterm(
    millsight, gate, tmp_path
):
    mill = Replica(tmp_path / "run.log", "run", gate, "--kind", "truck")
    try:
        wait_until(lambda: mill.metric("millsight_messages_total", stage="detector") >= 3, "frames")
        assert mill.get("/healthz").json()["status"] == "ok"
        assert mill.get("/").is_success
        samples = [line for line in mill.get("/metrics").text.splitlines() if line[0] != "#"]
        assert all(sample.startswith("millsight_") for sample in samples)

        assert "another millsight is using" in millsight("run", "--once", status=2).stderr
        assert millsight("dead-letters", "list").stdout == "No dead letters.\n"
        assert mill.end(signal.SIGTERM) == 0
    finally:
        mill.end()


async def test_a_plain_producer_feeds_the_served_stages(
    millsight, kafka_address, prefix, stacks, tmp_path
):
    async with AIOKafkaProducer(bootstrap_servers=kafka_address) as camera:
        headers = [("load_id", b"L1")]
        await camera.send_and_wait(prefix + "frames", b"junk", b"gate", headers=headers)
        headers.append(("load_end", None))
        await camera.send_and_wait(prefix + "frames", stacks[0], b"gate", headers=headers)
    (tmp_path / "mill.toml").write_text('[cameras.gate]\nkind = "truck"')
    broker = ("--kafka", kafka_address)
    stages = [
        Replica(tmp_path / f"{name}.log", "serve", name, "--config", "mill.toml", *broker)
        for name in ("detector", "species")
    ]
    try:
        wait_until(
            lambda: stages[1].metric("millsight_messages_total") == 9, "8 logs and their end"
        )
        assert [stage.end(signal.SIGTERM) for stage in stages] == [0, 0]
    finally:
        for stage in stages:
            stage.end()
    consumer = AIOKafkaConsumer(
        prefix + "logs", bootstrap_servers=kafka_address, auto_offset_reset="earliest"
    )
    async with consumer:
        logs = [json.loads((await consumer.getone()).value) for _ in range(8)]
    assert {(log["type"], log["load_id"]) for log in logs} == {("log", "L1")}

    [letter] = lines(millsight("dead-letters", "list", "--json", *broker))
    assert (letter["source_offset"], letter["bytes"]) == ("0", 4)
    assert (
        "no such"
        in millsight("dead-letters", "replay", letter["id"], "x", *broker, status=1).stderr
    )

    # The load was left on the topics by other stages, and is not of this run's camera.
    (tmp_path / "other").mkdir()
    (tmp_path / "other/1.jpg").write_bytes(stacks[1])
    later = millsight("run", "other", "--kind", "truck", "--once", "--json", *broker)
    assert Counter(event["type"] for event in lines(later)) == {"frame": 1, "log": 8, "load": 1}
    assert "dead letter" in later.stderr


async def test_a_message_that_two_stages_refused_is_sent_again_once(millsight, tmp_path):
    log = EmbeddedLog(tmp_path / "millsight-data", StreamSettings())
    await log.open()
    await log.publish(Message(Topic.LOGS, "", b"junk"))
    await log.close()
    millsight("run", "--once", status=1)
    listed = millsight("dead-letters", "list").stdout.splitlines()
    assert {line.split()[0] for line in listed[::2]} == {
        f"{stage}:millsight.logs:1:0" for stage in ("volume", "sorting", "dashboard")
    }
    assert listed[1].startswith("  millsight.logs 0: not a valid")
    assert millsight("dead-letters", "replay", "--all").stdout == "Sent again: 1\n"


def test_check_says_what_to_fix_and_changes_nothing(millsight, gate, tmp_path):
    (tmp_path / "mill.toml").write_text(
        'species_model = "missing.model"\n'
        '[cameras.good]\nsource = "gate"\n'
        '[cameras.wide]\nsource = "gate"\nregion = [0, 0, 9000, 10]\n'
        '[cameras.gone]\nsource = "nowhere.mp4"\n'
    )
    findings = lines(millsight("check", "--config", "mill.toml", "--json", status=1))
    problems = {each["part"]: each["detail"] for each in findings if each["status"] == "problem"}
    assert problems.keys() == {"species model", "camera wide", "camera gone"}
    assert "nowhere.mp4" in problems["camera gone"]
    assert not (tmp_path / "millsight-data").exists()


def test_check_names_every_database_that_run_would_refuse(millsight, tmp_path):
    names = ["ingest.sqlite", "log.sqlite", "sorting.sqlite", "history.db"]
    (tmp_path / "millsight-data").mkdir()
    for name in names:
        (tmp_path / "millsight-data" / name).write_bytes(b"damaged" * 1000)
    findings = lines(millsight("check", "--json", status=1))
    problems = [each["detail"] for each in findings if each["status"] == "problem"]
    assert [problem.split()[0] for problem in problems] == [f"millsight-data/{n}" for n in names]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "nothing to run"),
        (["serve", "detector"], "needs a broker"),
        (["dead-letters", "replay"], "or --all"),
        (["dead-letters", "list", "--stage", "detecter"], "not one of"),
    ],
)
def test_wrong_usage_is_explained(millsight, arguments, cause):
    assert cause in millsight(*arguments, status=2).stderr
