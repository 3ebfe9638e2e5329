"""A process that hosts stages: their sources, the HTTP port, and the signals that end it."""

import asyncio
import ctypes
import gc
import platform
import signal
import sqlite3
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import structlog

from millsight.app.live_settings import LiveSettings
from millsight.app.pacing import PacedPublisher
from millsight.app.stages import StageName, build_stage, known_species
from millsight.app.status import StatusStage, tell_problems
from millsight.config.settings import Settings
from millsight.dashboard.species import SpeciesTrainer
from millsight.errors import InputError
from millsight.streams.messages import Message
from millsight.streams.opening import choose_transport
from millsight.streams.pipeline import Pipeline
from millsight.streams.stage import Stage
from millsight.streams.transport import Interrupted, StreamStopped
from millsight.telemetry.logs import set_up_logging

Source: TypeAlias = Callable[[Pipeline], Awaitable[None]]
"""Called when the stages are ready, to publish their input."""

_log = structlog.get_logger()

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Hosting:
    live: LiveSettings
    stages: Sequence[StageName]
    threads: int
    source: Source | None = None
    once: bool = False
    """End when the source has, and all that it gave has gone through every stage."""
    host: str = "127.0.0.1"
    port: int | None = None
    save_crops: Path | None = None
    species_trainer: SpeciesTrainer | None = None
    is_one_of_several: bool = False
    """Other processes host the other stages, so problems travel to the dashboard by a topic."""

    @property
    def settings(self) -> Settings:
        return self.live.current

    def run(self, on_output: Callable[[Message], None]) -> int | None:
        """Work until done or told to stop, and return the signal that stopped it, if any.

        Raises InputError if the stream cannot go on.
        """
        set_up_logging(self.settings.log_level, as_json=self.settings.log_format == "json")
        _tune_process()
        stages = {
            name: build_stage(name, self.settings, save_crops=self.save_crops)
            for name in self.stages
        }
        self.live.listeners += [stage.reconfigure for stage in stages.values()]
        try:
            return asyncio.run(_until_signal(self._work(stages, on_output)))
        except (Interrupted, StreamStopped) as error:
            raise InputError(str(error)) from None
        except sqlite3.Error as error:
            raise InputError(f"cannot write in {self.settings.data_dir}: {error}") from None

    async def _work(
        self, stages: dict[StageName, Stage[Any]], on_output: Callable[[Message], None]
    ) -> None:
        gathers_problems = self.is_one_of_several and "dashboard" in stages
        pipeline = Pipeline(
            choose_transport(self.settings),
            [*stages.values(), *([StatusStage()] if gathers_problems else [])],
            self.settings.streams,
            threads=self.threads,
            on_output=on_output,
            gives_up=self.once,
        )
        async with AsyncExitStack() as stack:
            if self.port is not None:
                from millsight.telemetry.web import serving, with_probes

                pages = (
                    self._pages(stages["dashboard"], pipeline) if "dashboard" in stages else None
                )
                app = with_probes(pages, lambda: pipeline.is_ready)
                url = await stack.enter_async_context(serving(app, self.host, self.port))
                _log.info("listening", url=url)
            await stack.enter_async_context(pipeline.running())
            # Looking through the libraries' objects for garbage would stall a decision.
            gc.freeze()
            if not self.once:
                stack.callback(asyncio.create_task(self.live.follow()).cancel)
                _log.info("ready", stages=", ".join(stages) or "ingest")
            if self.is_one_of_several and not gathers_problems:
                telling = tell_problems(pipeline, next(iter(stages), "ingest"))
                stack.callback(asyncio.create_task(telling).cancel)
            if self.source:
                await self.source(pipeline)
            await (pipeline.drain() if self.once else asyncio.Event().wait())

    def _pages(self, stage: Stage[Any], pipeline: Pipeline) -> Any:
        from millsight.app.commissioning import Commissioning
        from millsight.app.species.background import BackgroundTrainer
        from millsight.dashboard.app import create_app
        from millsight.dashboard.stage import DashboardStage

        assert isinstance(stage, DashboardStage)
        trainer = self.species_trainer or BackgroundTrainer(self.live)
        commissioning = Commissioning(self.live, known_species(self.settings))
        return create_app(stage, PacedPublisher(pipeline), trainer, commissioning, self.host)


async def _until_signal(coroutine: Coroutine[None, None, None]) -> int | None:
    work = asyncio.create_task(coroutine)
    loop = asyncio.get_running_loop()
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        # A second signal ends the process at once, which loses nothing either.
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        loop.call_soon_threadsafe(work.cancel)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    await asyncio.wait([work])
    if not work.cancelled():
        work.result()
    return received[0] if received else None


def _tune_process() -> None:
    # By default a conveyor's frame would wait 5 ms for each turn at the interpreter.
    sys.setswitchinterval(0.0005)
    if platform.libc_ver()[0] == "glibc":
        # It would give each frame's memory back to the system, and fault it in for the next.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        libc.mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES // 2)
