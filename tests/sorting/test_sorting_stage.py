import socket
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest
from prometheus_client import REGISTRY

from millsight.config.loading import load_settings
from millsight.errors import InputError, UsageError
from millsight.events.base import Topic
from millsight.events.logs import Decision
from millsight.sorting.stage import SortingStage
from millsight.streams.messages import Message, Received
from millsight.streams.state import State
from millsight.telemetry import health

PLAN = "[sorting]\ndeadline_ms = 60000\nplc.port = 0\n[[sorting.rules]]\nbin = {}\n"


@pytest.fixture
def settings_file(tmp_path):
    file = tmp_path / "mill.toml"
    file.write_text(PLAN.format(1))
    return file


@pytest.fixture
async def start(settings_file, tmp_path):
    async with AsyncExitStack() as started:

        async def start():
            settings = load_settings(settings_file, {"data_dir": tmp_path})
            stage = SortingStage(settings)
            started.push_async_callback(stage.stop)
            await stage.start()
            return stage

        yield start


def received(value, headers=None):
    now = datetime.now(UTC)
    return Received(Topic.LOGS, "load", value, headers or {}, partition=0, offset=0, written_at=now)


def sort(stage, log):
    results = stage.apply(stage.prepare(received(Message.of(log).value)), State())
    return next((result.parse(Decision) for result in results), None)


def metric(name, **labels):
    return REGISTRY.get_sample_value(f"millsight_{name}", labels) or 0


async def test_only_conveyor_logs_are_sorted(start, make_log):
    stage = await start()
    assert sort(stage, make_log()).bin == 1
    assert sort(stage, make_log(2, kind="truck")) is None
    assert stage.prepare(received(b"{}", {"type": "face_end"})) is None
    with pytest.raises(InputError):
        stage.prepare(received(b"{}"))


async def test_the_plc_is_off_unless_configured(start, settings_file):
    settings_file.write_text("[sorting]")
    assert (await start()).plc is None


async def test_a_port_in_use_is_named(start, settings_file):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings_file.write_text(f"sorting.plc.port = {taken.getsockname()[1]}")
        with pytest.raises(UsageError, match=r"cannot listen on 127\.0\.0\.1"):
            await start()


async def test_the_heartbeat_runs_only_while_the_stage_does(start, plc):
    stage = await start()
    await plc.connect(stage.plc.port)
    assert (await plc.read())["heartbeat"] == 0
    stage.tick(datetime.now(UTC), State())
    assert (await plc.read())["heartbeat"] == 1


async def test_a_replay_repeats_the_event_but_reaches_no_plc_or_metric(start, make_log, plc):
    def counts():
        names = "deadline_misses_total", "decision_latency_seconds_count"
        return [metric("sorted_logs_total", bin="1"), *map(metric, names)]

    before = counts()
    logs = [make_log(1), make_log(2, age_s=61), make_log(3)]
    crashed = await start()
    first = sort(crashed, logs[0])
    restarted = await start()
    assert [sort(restarted, log).expired for log in logs] == [False, True, False]
    assert sort(restarted, logs[0]) == first
    await plc.connect(restarted.plc.port)
    await plc.collect()
    assert plc.column("sequence") == [3]
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 3]


async def test_a_recording_read_again_gets_the_new_plan_but_not_the_plc(
    start, settings_file, make_log, plc
):
    first = sort(await start(), make_log())
    settings_file.write_text(PLAN.format(2))
    stage = await start()
    second = sort(stage, make_log())
    assert (second.id, second.bin) == (first.id, 2)
    await plc.connect(stage.plc.port)
    assert not await plc.poll()


async def test_a_changed_plan_is_taken_and_its_gaps_are_a_warning(start, settings_file, make_log):
    stage = await start()
    settings_file.write_text(PLAN.format(2) + "\nmax_diameter_mm = 900")
    stage.reconfigure(load_settings(settings_file))
    assert sort(stage, make_log()).bin == 2
    assert "no rule fits diameter from 900 mm" in health.warnings()["sort plan"]
    assert "sort plan" not in health.problems()
    settings_file.write_text(PLAN.format(3))
    stage.reconfigure(load_settings(settings_file))
    assert "sort plan" not in health.warnings()


async def test_a_clock_that_is_ahead_is_shown_and_allowed_for(start, make_log):
    stage = await start()
    decision = sort(stage, make_log(1, age_s=-40))
    assert decision.bin == 1
    assert 1000 * metric("clock_skew_seconds", camera="other") == pytest.approx(
        decision.clock_skew_ms, abs=0.1
    )
    assert "ahead" in health.problems()["sorting belt"]
    assert sort(stage, make_log(2, age_s=50)).expired
    assert "clock skew" in sort(stage, make_log(3, age_s=-3600)).reason


async def test_a_clock_that_is_behind_is_shown_until_it_is_set(start, make_log):
    stage = await start()
    assert all(sort(stage, make_log(number, age_s=3600)).expired for number in range(5))
    assert "clock is behind" in health.problems()["sorting belt"]
    assert not sort(stage, make_log(6)).expired
    assert "sorting belt" not in health.problems()


async def test_a_late_decision_of_a_recording_keeps_its_bin_but_reaches_no_plc(
    start, make_log, plc
):
    stage = await start()
    for number in range(5):
        decision = sort(stage, make_log(number, age_s=61, seen_at=datetime(2026, 6, 1, tzinfo=UTC)))
        assert (decision.bin, decision.rule, decision.expired) == (1, 1, True)
    assert "sorting belt" not in health.problems()
    await plc.connect(stage.plc.port)
    assert not await plc.poll()
