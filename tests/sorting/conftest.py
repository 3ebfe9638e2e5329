from datetime import UTC, datetime, timedelta

import pytest
from pymodbus.client import AsyncModbusTcpClient

from millsight.events.frames import Ellipse
from millsight.events.logs import Log
from millsight.sorting.plc.line import PlcRegister


@pytest.fixture(scope="session")
def make_log():
    def make_log(number=1, diameter_mm=250.0, *, age_s=0.0, **fields):
        read_at = datetime.now(UTC) - timedelta(seconds=age_s)
        usual = {
            "id": f"log-{number}",
            "camera_id": "belt",
            "kind": "conveyor",
            "load_id": "load",
            "face_id": "face",
            "seen_at": read_at,
            "read_at": read_at,
            "frame_id": "frame",
            "frame_count": 5,
            "score": 0.9,
            "ellipse": Ellipse(x=0, y=0, major=100, minor=100, angle_deg=0),
            "diameter_px": 100,
            "diameter_mm": diameter_mm,
            "least_diameter_mm": diameter_mm,
            "greatest_diameter_mm": diameter_mm,
            "under_bark": True,
        }
        return Log(**usual | fields)

    return make_log


class Plc:
    """Follows the program that docs/sorting.md gives."""

    def __init__(self):
        self.client = None
        self.taken = []

    async def connect(self, port):
        self.disconnect()
        self.client = AsyncModbusTcpClient("127.0.0.1", port=port, timeout=30, reconnect_delay=0)
        assert await self.client.connect()

    def disconnect(self):
        if self.client:
            self.client.close()

    async def read(self, unit=1):
        answer = await self.client.read_holding_registers(0, count=9, device_id=unit)
        return {PlcRegister(at).name.lower(): value for at, value in enumerate(answer.registers)}

    async def poll(self, *, acknowledge=True):
        shown = await self.read()
        if shown["valid"] and (not self.taken or self.taken[-1]["sequence"] != shown["sequence"]):
            self.taken.append(shown)
        if shown["valid"] and acknowledge:
            await self.client.write_register(PlcRegister.ACKNOWLEDGE, shown["sequence"])
        return shown["valid"]

    async def collect(self):
        while await self.poll():
            pass

    def column(self, name):
        return [shown[name] for shown in self.taken]


@pytest.fixture
async def plc():
    plc = Plc()
    yield plc
    plc.disconnect()
