"""Pictures from a source for a person to look at. Nothing is sent on, or noted as sent."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from millsight.config.cameras import CameraSettings
from millsight.config.ingest import IngestSettings
from millsight.errors import InputError
from millsight.ingest.frames import CameraError, LiveFrame, LiveFrames
from millsight.ingest.rtsp import read_rtsp
from millsight.ingest.sources import check_addresses, host_of, shown
from millsight.ingest.videos import open_video
from millsight.ingest.web_cameras import read_web_camera
from millsight.vision.files import find_pictures, is_video_file, read_picture
from millsight.vision.pictures import Picture, decode_picture
from millsight.vision.video import PacketDecoder, VideoPicture

_LIMIT_BYTES = 128 << 20


class Still(NamedTuple):
    picture: Callable[[], Picture]
    """Most are never looked at. It may raise InputError."""
    time_s: float | None
    """Of a video's frame, by the camera's clock."""


Stills = Generator[Still, None, None]


def live_stills(camera: CameraSettings, settings: IngestSettings) -> Stills:
    """Each frame from the camera's address as it comes; then InputError, with the cause."""
    assert camera.source
    is_rtsp = camera.source.lower().startswith("rtsp")
    read = read_rtsp if is_rtsp else partial(read_web_camera, once=False)
    try:
        with closing(
            read(camera.source, camera.certificate_sha256, settings, _LIMIT_BYTES)
        ) as sent:
            yield from _decoded(sent)
        raise CameraError("it ended the stream")
    except CameraError as error:
        raise InputError(f"the camera at {host_of(camera.source)}: {error}") from None


def take_picture(address: str, camera: CameraSettings, settings: IngestSettings) -> Picture:
    """One picture from an address. `camera` gives the certificate, if it is that camera's host."""
    is_its_own = not camera.source or shown(camera.source) == shown(address)
    pinned = camera.certificate_sha256 if is_its_own else None
    camera = CameraSettings(certificate_sha256=pinned).model_copy(update={"source": address})
    check_addresses({host_of(address): camera})
    with closing(live_stills(camera, settings)) as stills:
        return next(stills).picture()


def newest_first(source: Path) -> list[Path]:
    files = [file for file in find_pictures(source, videos_too=True) if file.is_file()]
    return sorted(files, key=lambda file: file.stat().st_mtime)[::-1]


def file_stills(file: Path) -> Stills:
    """A picture, or each frame of a video."""
    if not is_video_file(file):
        yield Still(partial(read_picture, file), None)
        return
    with open_video(file) as video:
        for offset, encode in video.jpegs(_LIMIT_BYTES):
            if not isinstance(encode, InputError):
                yield Still(partial(_from_jpeg, encode), offset.total_seconds())


def _decoded(sent: LiveFrames) -> Iterator[Still]:
    decoder = None
    for item in sent:
        if isinstance(item, LiveFrame):
            yield Still(partial(_from_jpeg, item.encode), item.captured_at.timestamp())
        elif decoder or item.packet.label.is_key:
            decoder = decoder or PacketDecoder(item.format, waits_after_damage=True)
            time_s = item.packet.label.captured_at.timestamp()
            pictures = (picture for _, picture in decoder.decode(item.packet) if picture)
            yield from (Still(partial(_from_video, picture), time_s) for picture in pictures)


def _from_jpeg(encode: Callable[[], bytes]) -> Picture:
    return decode_picture(encode())


def _from_video(frame: VideoPicture) -> Picture:
    return frame.picture
