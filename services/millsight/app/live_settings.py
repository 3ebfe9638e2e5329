"""The settings in force, which follow their file while millsight runs."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import structlog
from prometheus_client import Gauge

from millsight.config import editing
from millsight.config.loading import load_settings, parse_settings, read_settings_text
from millsight.config.settings import Settings
from millsight.errors import InputError, UsageError
from millsight.telemetry import health

FILE_PART = "settings file"
POLL_S = 0.5

REFUSED = Gauge("millsight_sort_plan_refused", "1 while the settings file is invalid")

_log = structlog.get_logger()


class LiveSettings:
    """Cameras, the sort plan and its species groups change at once. The rest needs a restart."""

    def __init__(
        self, settings: Settings, path: Path | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        """`settings` were loaded from `path`, with the command's `options` over them."""
        self.current = settings
        self.path = path
        self.listeners: list[Callable[[Settings], object]] = []
        """Each is called with the new settings, on any thread."""
        self._options = options or {}
        self._lock = threading.Lock()
        self._seen: bytes | None = None
        # A file that is empty from the start, or not made yet, is no mistake.
        self._handled: bytes | None = None if self._content() else b""

    @classmethod
    def load(cls, config: Path | None, options: Mapping[str, Any], own: Path | None = None) -> Self:
        """`own` stands in for a `config` that is not given, and need not be there yet."""
        there = config or (own if own and own.exists() else None)
        return cls(load_settings(there, options), config or own, options)

    async def follow(self) -> None:
        while self.path:
            await asyncio.to_thread(self.look)
            await asyncio.sleep(POLL_S)

    def look(self) -> None:
        """Take a changed file, or say why not.

        A file that is half saved can be a valid plan with rules missing, so a version counts only
        when two looks in a row find it.
        """
        assert self.path
        with self._lock:
            earlier, self._seen = self._seen, self._content()
            if self._seen != earlier or self._seen == self._handled:
                return
            self._handled = self._seen
            try:
                if not self._seen:
                    raise UsageError(f"{self.path}: the file is missing, unreadable or empty")
                settings = self._checked(read_settings_text(self.path))
            except UsageError as error:
                # No fault: a supervisor would restart us, into the invalid file.
                REFUSED.set(1)
                health.warn(
                    FILE_PART,
                    f"its latest change is refused, and the earlier cameras and sort plan are "
                    f"still in force. {error}",
                    "Mend the file and save it again. millsight cannot start with it as it is.",
                )
                return
            if self._content() == self._seen:
                self._take(settings)
            else:
                self._handled = None

    def edit(
        self, change: Callable[[str, Settings], str], accept: Callable[[Settings], None]
    ) -> None:
        """Write the file's changed text, and put it in force; or raise InputError.

        `change` is given the text and what it says now. `accept` may refuse the outcome.
        """
        if self.path is None:
            raise InputError("there is no settings file to save in: start millsight with --config")
        with self._lock:
            try:
                before = read_settings_text(self.path) if self.path.exists() else ""
                text = change(before, self._checked(before))
                settings = self._checked(text)
                accept(settings)
                editing.write_text(self.path, text, new_mode=0o600)
            except UsageError as error:
                raise InputError(str(error)) from None
            except OSError as error:
                raise InputError(f"cannot write {self.path}: {error.strerror}") from None
            self._seen = self._handled = self._content()
            self._take(settings)

    def _checked(self, text: str) -> Settings:
        from millsight.ingest.sources import check_addresses
        from millsight.sorting.plc.server import line_cameras

        settings = parse_settings(text, self.path, self._options)
        check_addresses(settings.cameras)
        if settings.sorting.plc:
            line_cameras(settings)
        return settings

    def _take(self, written: Settings) -> None:
        REFUSED.set(0)
        old = self.current
        sorting = written.sorting.model_copy(update={"plc": old.sorting.plc})
        live = {"cameras": written.cameras, "species_groups": written.species_groups}
        new = old.model_copy(update=live | {"sorting": sorting})
        waiting = [name for name, value in written if value != getattr(new, name)]
        if waiting:
            names = ", ".join(waiting).replace("sorting", "sorting.plc")
            cause = f"the changes to {names} are not in force yet"
            health.warn(FILE_PART, cause, "Restart millsight, while the line is stopped.")
        else:
            health.clear(FILE_PART)
        if new == old:
            return
        self.current = new
        for camera_id, camera in old.cameras.items():
            if new.cameras.get(camera_id) != camera:
                health.clear_camera(camera_id)
        for listener in self.listeners:
            listener(new)
        _log.info("new settings are in force", rules=len(sorting.rules), cameras=len(new.cameras))

    def _content(self) -> bytes:
        try:
            return self.path.read_bytes().strip() if self.path else b""
        except OSError:
            return b""
