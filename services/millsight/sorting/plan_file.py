"""Notices a changed settings file."""

from pathlib import Path

from millsight.config.loading import load_settings
from millsight.config.settings import Settings
from millsight.errors import UsageError


class PlanFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: bytes | None = None
        self._handled: bytes | None = None

    def changed_settings(self) -> Settings | None:
        """Look once. Gives each new version of the file once, or UsageError if it is invalid.

        A file that is half saved can be a valid plan with rules missing, so a version counts only
        when two looks in a row find it.
        """
        earlier, self._seen = self._seen, self._content()
        if self._seen != earlier or self._seen == self._handled:
            return None
        self._handled = self._seen
        if not self._seen.strip():
            raise UsageError(f"{self._path}: the file is missing, unreadable or empty")
        settings = load_settings(self._path)
        if self._content() != self._seen:
            self._handled = None
            return None
        return settings

    def _content(self) -> bytes:
        try:
            return self._path.read_bytes()
        except OSError:
            return b""
