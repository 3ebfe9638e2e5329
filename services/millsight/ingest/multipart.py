"""Splits an MJPEG stream into its pictures."""

import re
from collections.abc import Iterable, Iterator

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_LENGTH = re.compile(rb"^content-length:\s*(\d{1,12})\b", re.IGNORECASE | re.MULTILINE)


def split_parts(chunks: Iterable[bytes], boundary: str) -> Iterator[bytes]:
    """The body of each part: at once if it states its length, or else at the next boundary.

    Cameras disagree on whether the declared boundary has its two dashes, and on line endings,
    which is why a strict MIME parser will not do.
    """
    delimiter = re.compile(re.escape(b"--" + boundary.lstrip("-").encode()))
    reader = _Reader(iter(chunks))
    try:
        reader.until(re.compile(re.escape(boundary.lstrip("-").encode())))
        while True:
            length = _LENGTH.search(reader.until(_BLANK_LINE))
            if length:
                yield reader.take(int(length[1]))
            elif body := reader.until(delimiter).rstrip(b"\r\n-"):
                yield body
    except EOFError:
        return


class _Reader:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._held = bytearray()

    def take(self, count: int) -> bytes:
        while len(self._held) < count:
            self._fill()
        taken = bytes(self._held[:count])
        del self._held[:count]
        return taken

    def until(self, pattern: re.Pattern[bytes]) -> bytes:
        searched = 0
        while not (found := pattern.search(self._held, searched)):
            searched = max(0, len(self._held) - len(pattern.pattern))
            self._fill()
        return self.take(found.end())[: found.start()]

    def _fill(self) -> None:
        chunk = next(self._chunks, None)
        if chunk is None:
            raise EOFError
        self._held += chunk
