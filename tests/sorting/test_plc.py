"""A real Modbus client against the real server, on a clock that the test moves."""

import asyncio
import random
import shutil
from datetime import timedelta

import pytest
from pymodbus.constants import ExcCodes

from millsight.config.settings import Settings
from millsight.errors import UsageError
from millsight.sorting.deciding import decide
from millsight.sorting.decision_store import DecisionStore
from millsight.sorting.plan import SortPlan
from millsight.sorting.plc.line import PlcRegister
from millsight.sorting.plc.offers import Reason
from millsight.sorting.plc.server import PlcServer, line_cameras
from millsight.telemetry import health

DEFAULT_BIN = 99
RULES = [
    {"bin": n, "min_diameter_mm": 100 * n, "max_diameter_mm": 100 * n + 100} for n in range(1, 7)
]


class Mill:
    def __init__(self, store, make_log, plc):
        self.store, self._make_log, self._plc = store, make_log, plc
        self.now_s = 1000.0
        self.server = None

    async def start(self, **plc_settings):
        await self.stop()
        sorting = {"rules": RULES, "default_bin": DEFAULT_BIN, "plc": {"port": 0, **plc_settings}}
        settings = Settings(sorting=sorting)
        self._plan = SortPlan.of(settings)
        cameras, plan, clock = line_cameras(settings), lambda: self._plan, lambda: self.now_s
        self.server = PlcServer(settings.sorting.plc, cameras, self.store, plan, clock)
        await self.server.start()
        await self._plc.connect(self.server.port)

    async def stop(self):
        if self.server:
            await self.server.stop()

    def sort(self, into, latency_ms=50, **fields):
        log = self._make_log(diameter_mm=100 * into + 50, **fields)
        decided_at = log.read_at + timedelta(milliseconds=latency_ms)
        self.server.offer(decide(log, self._plan, decided_at), self.now_s)

    async def trigger(self, *number_and_age_ms):
        return await self._plc.client.write_registers(PlcRegister.LOG_NUMBER, [*number_and_age_ms])

    async def wait(self, seconds):
        self.now_s += seconds
        await self._plc.collect()


@pytest.fixture
async def mill(tmp_path, make_log, plc):
    mill = Mill(DecisionStore(tmp_path / "store"), make_log, plc)
    yield mill
    await mill.stop()
    mill.store.close()


async def test_the_registers_of_a_decision(mill, plc):
    await mill.start(species_codes={"Picea_abies": 7})
    mill.sort(2, species="picea abies"), mill.sort(8, species="oak")
    mill.now_s += 0.1
    mill.server.beat()
    assert [*(await plc.read()).values()] == [1, 1, 1, 2, Reason.RULE_FITS, 250, 7, 150, 0]
    await plc.collect()
    assert [*plc.taken[1].values()] == [
        1,
        1,
        2,
        DEFAULT_BIN,
        Reason.NO_RULE_FITS,
        850,
        32767,
        150,
        0,
    ]
    assert [*(await plc.read()).values()] == [1, 0, 2, DEFAULT_BIN, 0, 0, 0, 0, 0]


async def test_a_slow_plc_that_reconnects_gets_each_decision_once_in_order(mill, plc):
    await mill.start()
    chance, bins = random.Random(1), []
    for _ in range(60):
        for _ in range(chance.randint(1, 4)):
            bins.append(chance.randint(1, 6))
            mill.sort(bins[-1])
        await plc.poll(acknowledge=False)
        if chance.random() < 0.3:
            await plc.connect(mill.server.port)
        await mill.wait(0.4)
    assert plc.column("bin") == bins
    assert plc.column("sequence") == [*range(1, len(bins) + 1)]


async def test_an_expired_decision_is_withdrawn_and_uses_up_its_number(mill, plc):
    await mill.start()
    mill.sort(1)
    assert (await plc.read())["valid"]
    mill.now_s += 0.46
    mill.sort(2), mill.sort(3, latency_ms=501), mill.sort(4)
    await plc.client.write_register(PlcRegister.ACKNOWLEDGE, 2)  # Never shown, so it cannot count.
    await plc.collect()
    assert (plc.column("sequence"), plc.column("bin")) == ([2, 4], [2, 4])


async def test_sequence_numbers_outlive_a_restart_and_wrap_to_one(mill, plc):
    mill.store.set_counter("sequence 1", 32765)
    for _ in range(3):
        await mill.start()
        mill.sort(1)
        await plc.collect()
    assert plc.column("sequence") == [32766, 32767, 1]


async def test_nothing_else_is_writable(mill, plc):
    await mill.start()
    mill.sort(2)
    before = await plc.read()
    for address in [*range(9), 12, 40001]:
        refusal = await plc.client.write_register(address, 5)
        assert refusal.exception_code == ExcCodes.ILLEGAL_ADDRESS
    assert (await plc.client.write_registers(8, [5, 1])).isError()
    assert (await plc.client.write_coil(PlcRegister.ACKNOWLEDGE, True)).isError()
    assert (await plc.client.mask_write_register(address=PlcRegister.BIN, or_mask=5)).isError()
    assert (await mill.trigger(5)).exception_code == ExcCodes.ILLEGAL_VALUE
    assert await plc.read() == before


async def test_each_line_has_a_unit_of_its_own(mill, plc):
    await mill.start(cameras=["east", "west"])
    mill.sort(1, camera_id="yard"), mill.sort(2, camera_id="west"), mill.sort(3, camera_id="east")
    assert [(await plc.read(unit))["bin"] for unit in (1, 2)] == [3, 2]


@pytest.mark.parametrize("unit", [0, 3, 247, 255])
async def test_with_several_lines_no_other_unit_reads_or_acknowledges(mill, plc, unit):
    await mill.start(cameras=["east", "west"])
    mill.sort(2, camera_id="west"), mill.sort(3, camera_id="east")
    before = [await plc.read(line) for line in (1, 2)]
    client, at = plc.client, PlcRegister.ACKNOWLEDGE
    answers = [
        await client.read_holding_registers(0, count=9, device_id=unit),
        await client.read_input_registers(0, count=9, device_id=unit),
        await client.write_register(at, before[0]["sequence"], device_id=unit),
        await client.write_registers(at, [before[0]["sequence"]], device_id=unit),
        await client.readwrite_registers(
            read_count=9, write_address=at, values=[before[0]["sequence"]], device_id=unit
        ),
    ]
    assert {answer.exception_code for answer in answers} == {ExcCodes.GATEWAY_NO_RESPONSE}
    assert [await plc.read(line) for line in (1, 2)] == before
    assert [shown["valid"] for shown in before] == [1, 1]


@pytest.mark.parametrize("unit", [0, 1, 255])
async def test_a_single_line_answers_to_any_unit(mill, plc, unit):
    await mill.start()
    mill.sort(2)
    assert (await plc.read(unit))["bin"] == 2


async def test_the_logs_of_two_cameras_are_never_mixed(mill, plc):
    await mill.start()
    mill.sort(1, camera_id="east"), mill.sort(2, camera_id="west")
    await plc.collect()
    assert plc.column("bin") == [1]
    assert "west" in health.problems()["plc"]
    with pytest.raises(UsageError, match="which conveyor"):
        line_cameras(Settings(cameras={"east": {}, "west": {}}, sorting={"plc": {}}))


@pytest.mark.parametrize(
    ("logs_at_ms", "triggers_at_ms", "answers"),
    [
        ([0], [90], [(1, Reason.RULE_FITS)]),
        ([0], [110], [(DEFAULT_BIN, Reason.NO_LOG)]),
        ([0, 150], [70], [(DEFAULT_BIN, Reason.AMBIGUOUS)]),
        ([90], [0, 90], [(DEFAULT_BIN, Reason.AMBIGUOUS)] * 2),
        ([0, 250], [250], [(2, Reason.RULE_FITS)]),
    ],
)
@pytest.mark.parametrize("delay_ms", [-200, 0, 100])
async def test_a_trigger_needs_exactly_one_log(
    mill, plc, logs_at_ms, triggers_at_ms, answers, delay_ms
):
    await mill.start(photo_eye={"delay_ms": delay_ms})
    for now_ms in range(-200, 900, 10):
        if now_ms - 50 in logs_at_ms:
            mill.sort(logs_at_ms.index(now_ms - 50) + 1)
        if now_ms - delay_ms in triggers_at_ms:
            await mill.trigger(triggers_at_ms.index(now_ms - delay_ms) + 41)
        await mill.wait(0.01)
    assert [(shown["bin"], shown["reason"]) for shown in plc.taken] == answers
    assert plc.column("log_number_echo") == [41, 42][: len(answers)]


async def test_a_log_number_that_is_written_again_is_no_new_trigger(mill, plc):
    for _ in range(2):
        await mill.start(photo_eye={})
        mill.sort(3, latency_ms=0)
        await mill.trigger(7), await mill.trigger(7)
        await mill.wait(0.3)
    assert plc.column("bin") == [3]


async def test_a_trigger_that_was_held_up_states_its_age(mill, plc):
    await mill.start(photo_eye={})
    mill.sort(3, latency_ms=300), mill.sort(4, latency_ms=0)
    await mill.trigger(7, 300)
    await mill.wait(0)
    assert plc.column("bin") == [3]


async def test_missed_and_late_logs_put_no_other_log_in_a_wrong_bin(mill, plc):
    await mill.start(photo_eye={})
    chance = random.Random(2)
    numbers = range(1, 1001)
    bins = {number: chance.randint(1, 6) for number in numbers}
    unlucky = chance.sample(numbers, 20)
    missed, late = unlucky[:10], unlucky[10:]
    events, crossed_s = [], mill.now_s
    for number in numbers:
        crossed_s += chance.uniform(0.3, 1)
        latency_s = chance.uniform(0.5, 2) if number in late else chance.uniform(0.02, 0.15)
        events += [(crossed_s + chance.uniform(-0.06, 0.06), "eye", number)]
        events += [(crossed_s + after_s, "poll", None) for after_s in (0.27, 0.42)]
        if number not in missed:
            events += [(crossed_s + latency_s, "log", (bins[number], 1000 * latency_s))]
    for mill.now_s, kind, detail in sorted(events):
        if kind == "eye":
            await mill.trigger(detail)
        elif kind == "log":
            mill.sort(*detail)
        else:
            await plc.collect()
    told = {shown["log_number_echo"]: shown["bin"] for shown in plc.taken}
    landed = {number: told.get(number, DEFAULT_BIN) for number in numbers}
    assert landed == bins | dict.fromkeys(unlucky, DEFAULT_BIN)
    assert plc.column("log_number_echo") == sorted(told)


@pytest.mark.skipif(not shutil.which("mbpoll"), reason="needs mbpoll")
async def test_mbpoll_reads_and_acknowledges(mill):
    async def mbpoll(*arguments):
        where = ["-p", str(mill.server.port), "-0", "-1", "-o", "10", "127.0.0.1"]
        process = await asyncio.create_subprocess_exec(
            "mbpoll", *where, *arguments, stdout=asyncio.subprocess.PIPE
        )
        lines = (await process.communicate())[0].decode().splitlines()
        return process.returncode, [int(line.split()[1]) for line in lines if line[:1] == "["]

    await mill.start()
    mill.sort(2), mill.sort(5)
    assert await mbpoll("-r", "1", "-c", "5") == (0, [1, 1, 2, Reason.RULE_FITS, 250])
    assert await mbpoll("-r", "9", "1") == (0, [])
    assert await mbpoll("-t", "3", "-r", "1", "-c", "3") == (0, [1, 2, 5])
    assert await mbpoll("-r", "3", "1") == (1, [])
