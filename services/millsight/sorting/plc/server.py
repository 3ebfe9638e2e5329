"""The Modbus TCP server, with a unit for each sorting line."""

import time
from collections.abc import Callable, Coroutine
from functools import partial

import structlog
from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from millsight.config.settings import Settings
from millsight.config.sorting import PlcSettings
from millsight.errors import UsageError
from millsight.events.logs import Decision
from millsight.sorting.decision_store import DecisionStore
from millsight.sorting.plan import SortPlan
from millsight.sorting.plc.line import Line, PlcRegister
from millsight.telemetry import health

log = structlog.get_logger()

_OTHER_UNITS = 0
"""pymodbus gives this device the requests for unit 0 and for every unit that has none."""
_REGISTER_FUNCTIONS = frozenset({3, 4, 6, 16, 23})
# A PLC that loses power leaves its connection open, and the server has room for only so many.
_MAX_SILENCE_S = 300.0


def line_cameras(settings: Settings) -> list[str]:
    """The cameras of the sorting lines, in unit order; none if the settings name no conveyor."""
    if settings.sorting.plc and settings.sorting.plc.cameras:
        return settings.sorting.plc.cameras
    conveyors = [name for name, camera in settings.cameras.items() if camera.kind == "conveyor"]
    if len(conveyors) > 1:
        raise UsageError(
            "sorting.plc.cameras must say which conveyor cameras have a PLC: "
            "one line must never get the decisions of another"
        )
    return conveyors


class PlcServer:
    def __init__(
        self,
        settings: PlcSettings,
        cameras: list[str],
        store: DecisionStore,
        plan: Callable[[], SortPlan],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock = clock
        self._address = settings.host, settings.port
        self._named = bool(settings.cameras)
        self._cameras = list(cameras)
        units = range(1, max(len(cameras), 1) + 1)
        self._lines = [Line(unit, settings, store, plan) for unit in units]
        actions = [partial(_serve, line, clock) for line in self._lines]
        if len(actions) > 1:
            # A PLC left at its default unit, 0 or 255, must not take the first line's bins.
            devices = [_device(unit, action) for unit, action in enumerate(actions, 1)]
            devices.append(_device(_OTHER_UNITS, self._refuse))
        else:
            devices = [_device(_OTHER_UNITS, actions[0])]
        self._has_refused = False
        self._server = ModbusTcpServer(devices, address=self._address, max_silence=_MAX_SILENCE_S)

    @property
    def port(self) -> int:
        return int(self._server.transport.sockets[0].getsockname()[1])  # type: ignore[attr-defined]

    async def start(self) -> None:
        host, port = self._address
        if not await self._server.listen():
            raise UsageError(f"sorting.plc: cannot listen on {host} port {port}; is it in use?")
        log.info("the PLC can connect", host=host, port=self.port)

    async def stop(self) -> None:
        await self._server.shutdown()

    def offer(self, decision: Decision, decided_s: float) -> None:
        if not self._cameras:
            self._cameras.append(decision.camera_id)
        if decision.camera_id in self._cameras:
            self._lines[self._cameras.index(decision.camera_id)].offer(decision, decided_s)
        elif not self._named:
            health.report(
                "plc",
                f"the PLC gets the logs of {self._cameras[0]}, not those of {decision.camera_id}: "
                "set sorting.plc.cameras",
                "Name each line's camera in the settings file, and restart millsight.",
            )

    def beat(self) -> None:
        for line in self._lines:
            line.beat(self._clock())

    async def _refuse(self, *_request: object) -> ExcCodes:
        if not self._has_refused:
            self._has_refused = True
            units = ", ".join(f"{unit} for {name}" for unit, name in enumerate(self._cameras, 1))
            log.warning("a PLC asked for a unit that is no sorting line", units=units)
        return ExcCodes.GATEWAY_NO_RESPONSE


def _device(unit: int, action: Callable[..., Coroutine[None, None, ExcCodes | None]]) -> SimDevice:
    ours = SimData(0, count=PlcRegister.ACKNOWLEDGE, datatype=DataType.REGISTERS, readonly=True)
    theirs = SimData(ours.count, count=len(PlcRegister) - ours.count, datatype=DataType.REGISTERS)
    return SimDevice(unit, [ours, theirs], action=action)


async def _serve(
    line: Line,
    clock: Callable[[], float],
    function: int,
    _first_address: int,
    address: int,
    _count: int,
    registers: list[int],
    written: list[int] | list[bool] | None,
) -> ExcCodes | None:
    """pymodbus calls this, once it has checked the addresses, before it reads or writes."""
    if function not in _REGISTER_FUNCTIONS:
        return ExcCodes.ILLEGAL_FUNCTION
    if written:
        taken = line.write(dict(enumerate(written, address)), clock())
        return None if taken else ExcCodes.ILLEGAL_VALUE
    if address < PlcRegister.ACKNOWLEDGE:
        for register, value in line.read(clock()).items():
            registers[register] = value
    return None
