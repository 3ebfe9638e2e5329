import asyncio
from datetime import UTC, datetime, timedelta

from millsight.app.status import StatusStage, tell_problems
from millsight.streams.messages import Received
from millsight.streams.state import State
from millsight.telemetry import health


async def test_the_dashboard_shows_another_process_problems_and_then_its_silence():
    sent = asyncio.Queue()
    sent.publish = sent.put
    health.report("camera far", "no picture", "Plug it in.")
    telling = asyncio.create_task(tell_problems(sent, "ingest"))
    message, now = await sent.get(), datetime.now(UTC)
    telling.cancel()
    health.clear("camera far")

    stage = StatusStage()
    place = {"partition": 0, "offset": 0, "written_at": now}
    stage.apply(stage.prepare(Received(message.topic, "", message.value, **place)), State())

    def shown(after_s):
        stage.tick(now + timedelta(seconds=after_s), State())
        return {each.part: each.remedy for each in health.everywhere()}

    assert shown(1)["camera far"] == "Plug it in."
    assert "camera far" not in health.problems()
    assert "ingest stage" not in shown(1)
    assert "camera far" not in shown(60)
    assert "serve ingest" in shown(60)["ingest stage"]
