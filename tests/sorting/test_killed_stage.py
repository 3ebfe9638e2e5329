"""The installed command on a real broker, killed with decisions in flight."""

import asyncio
import subprocess
import uuid
from contextlib import suppress

from aiokafka import AIOKafkaProducer
from tests.support.broker import free_ports

SETTINGS = """
[streams]
topic_prefix = "{prefix}"
session_timeout_s = 6
checkpoint_interval_s = 600  # Nothing is committed, so every restart replays every log.

[sorting]
deadline_ms = 600000
plc.port = {port}
"""


async def test_no_old_or_repeated_decision_reaches_the_plc(
    kafka_address, millsight_command, tmp_path, make_log, plc
):
    port = free_ports()
    prefix = f"test-{uuid.uuid4().hex}."
    (tmp_path / "mill.toml").write_text(SETTINGS.format(prefix=prefix, port=port))
    command = [millsight_command, "serve", "sorting", "--config", "mill.toml"]

    async def serve():
        stage = subprocess.Popen([*command, "--kafka", kafka_address], cwd=tmp_path)  # noqa: ASYNC220
        stages.append(stage)
        while stage.poll() is None:
            await asyncio.sleep(0.2)
            with suppress(AssertionError):
                await plc.connect(port)
                if (await plc.read())["heartbeat"]:
                    return stage
        raise AssertionError("the stage did not start")

    async def send(*diameters_mm, age_s=0):
        for diameter_mm in diameters_mm:
            value = make_log(diameter_mm, diameter_mm, age_s=age_s).model_dump_json().encode()
            await producer.send_and_wait(f"{prefix}logs", value, partition=0)

    async def take_up_to(diameter_mm):
        while diameter_mm not in plc.column("diameter_mm"):
            await plc.poll(acknowledge=True)
            await asyncio.sleep(0.02)

    stages = []
    try:
        async with (
            asyncio.timeout(240),
            AIOKafkaProducer(bootstrap_servers=kafka_address) as producer,
        ):
            stage = await serve()
            await send(101, 102)
            await take_up_to(102)
            await send(103)
            while not await plc.poll(acknowledge=False):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            stage.kill()
            await send(104, age_s=601)
            await send(105)
            await serve()
            await take_up_to(105)
    finally:
        for stage in stages:
            stage.kill()
            stage.wait()
    assert plc.column("diameter_mm") == [101, 102, 103, 105]
    assert plc.column("sequence") == [1, 2, 3, 5]
