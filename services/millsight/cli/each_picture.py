"""Work through the pictures that a command was given."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import typer

from millsight.cli.console import complain
from millsight.config.cameras import CameraSettings
from millsight.config.ingest import IngestSettings
from millsight.errors import InputError
from millsight.ingest.sources import is_address, plain_name
from millsight.vision.files import find_pictures, read_picture
from millsight.vision.pictures import Picture

Result = TypeVar("Result")


Takers = Mapping[Path, Callable[[], Picture]]
"""For each name that stands for a camera, what takes its picture."""


def name_pictures(
    sources: Iterable[str], camera: CameraSettings, settings: IngestSettings
) -> tuple[list[Path], Takers]:
    """An address is named for its host alone, since the rest of it may hold a password."""
    paths: list[Path] = []
    takers: dict[Path, Callable[[], Picture]] = {}
    for source in sources:
        path = Path(source)
        if is_address(source):
            from millsight.ingest.stills import take_picture

            path = Path(plain_name(source))
            if path in takers:
                path = Path(f"{path}-{len(paths) + 1}")
            takers[path] = partial(take_picture, source, camera, settings)
        paths.append(path)
    return paths, takers


def each_picture(
    paths: Iterable[Path],
    work: Callable[[Path, Picture], Result],
    threads: int,
    takers: Takers | None = None,
) -> Iterator[tuple[Path, Result]]:
    """Yield results in name order. A bad file is named, the rest go on, and the exit is 1."""
    failed = False
    files: list[Path] = []
    for path in paths:
        found = [path] if takers and path in takers else find_pictures(path)
        if not found:
            complain(f"{path}: the folder holds no pictures")
            failed = True
        files += found

    def read_and_work(file: Path) -> Result:
        picture = takers[file]() if takers and file in takers else read_picture(file)
        try:
            return work(file, picture)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    # Or the collector would look through the libraries' objects every few hundred pictures.
    gc.freeze()
    with ThreadPoolExecutor(threads) as pool:
        started: deque[Future[Result]] = deque()
        for index, file in enumerate(files):
            # Only a few pictures ahead, so that memory does not grow with the folder.
            ahead = files[index + len(started) : index + 2 * threads]
            started.extend(pool.submit(read_and_work, later) for later in ahead)
            try:
                yield file, started.popleft().result()
            except InputError as error:
                complain(error)
                failed = True
    if failed:
        raise typer.Exit(1)
