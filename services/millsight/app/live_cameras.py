"""Reads the cameras that the settings name now, and leaves alone those that did not change."""

import asyncio
from collections.abc import Awaitable, Callable

from millsight.app.live_settings import LiveSettings
from millsight.config.cameras import CameraSettings
from millsight.config.settings import Settings
from millsight.ingest.sources import check_addresses
from millsight.streams.runner import first_cause
from millsight.telemetry import health


async def follow_cameras(live: LiveSettings, read: Callable[[Settings], Awaitable[None]]) -> None:
    """Until cancelled. `read` reads every camera of the settings that it is given."""
    check_addresses(live.current.cameras)
    loop, changed = asyncio.get_running_loop(), asyncio.Event()
    reading: dict[str, tuple[object, asyncio.Task[None]]] = {}

    def wake(_: Settings) -> None:
        loop.call_soon_threadsafe(changed.set)

    async def read_alone(settings: Settings, name: str) -> None:
        await read(settings.model_copy(update={"cameras": {name: settings.cameras[name]}}))

    live.listeners.append(wake)
    try:
        async with asyncio.TaskGroup() as group:
            while True:
                settings = live.current
                wanted = {n: _how_read(c) for n, c in settings.cameras.items() if c.source}
                for name in [name for name, (how, _) in reading.items() if wanted.get(name) != how]:
                    _, task = reading.pop(name)
                    task.cancel()
                    await asyncio.wait([task])
                    health.clear_camera(name)
                for name in (name for name in wanted if name not in reading):
                    reading[name] = wanted[name], group.create_task(read_alone(settings, name))
                await changed.wait()
                changed.clear()
    except ExceptionGroup as failures:
        raise first_cause(failures) from None
    finally:
        live.listeners.remove(wake)


def _how_read(camera: CameraSettings) -> object:
    return camera.source, camera.kind, camera.certificate_sha256, camera.load_per_folder
