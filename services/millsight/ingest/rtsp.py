"""One connection to an RTSP camera."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import av
from av.container import InputContainer

from millsight.config.ingest import IngestSettings
from millsight.errors import InputError
from millsight.ingest.frames import CameraError, LiveFrame, LiveFrames
from millsight.ingest.videos import FrameEncoder, video_stream

_OPTIONS = {
    # UDP loses packets in a burst, and the decoder paints over the holes.
    "rtsp_transport": "tcp",
    # Sound that went on would hide from the timeout that the picture had stopped.
    "allowed_media_types": "video",
    "fpsprobesize": "0",
    "analyzeduration": "100000",
}
_LONGEST_KEY_FRAME_GAP_S = 30
_MAX_DRIFT = 0.001
_PACED_PACKETS = 3


def read_rtsp(address: str, settings: IngestSettings, limit_bytes: int) -> LiveFrames:
    """Frames until the camera ends the stream, or CameraError."""
    scheme, rest = address.split("://", 1)
    timeout_s = settings.timeout_s
    try:
        with av.open(
            f"{scheme.lower()}://{rest}",
            options=_OPTIONS,
            timeout=timeout_s,
            metadata_errors="replace",
        ) as container:
            stream = video_stream(container)
            encoder = FrameEncoder(stream, limit_bytes)
            for frame, captured_s in _timed_frames(container, stream, timeout_s):
                captured_at = datetime.fromtimestamp(captured_s, UTC)
                yield LiveFrame(captured_at, partial(encoder.encode, frame))
    except av.ExitError:
        raise CameraError.silent(timeout_s) from None
    except av.FFmpegError as error:
        # The error as a whole quotes the address.
        raise CameraError(error.strerror) from None
    except InputError as error:
        raise CameraError(error) from None


def _timed_frames(
    container: InputContainer, stream: av.VideoStream, timeout_s: float
) -> Iterator[tuple[av.VideoFrame, float]]:
    # Except in Motion JPEG, FFmpeg knows that a frame has ended only by the start of the next.
    clock = CaptureClock(one_frame_late=stream.codec_context.name != "mjpeg")
    whole = False
    asked_s = shown_s = time.time()
    for packet in container.demux(stream):
        arrived_s = time.time()
        if arrived_s - asked_s >= timeout_s:
            # What FFmpeg gives when its wait has run out is the frame that it was holding back.
            raise CameraError.silent(timeout_s)
        if packet.dts is not None:
            clock.observe(float(packet.dts * packet.time_base), arrived_s, arrived_s - asked_s)
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            frames, whole = [], False
        for frame in frames:
            # Frames that build on a missing or damaged one are smeared until the next key frame.
            whole = (whole or frame.key_frame) and not frame.is_corrupt
            timed = frame.pts is not None and packet.dts is not None
            captured_s = min(clock.captured_s(frame.time), arrived_s) if timed else arrived_s
            if arrived_s - captured_s > timeout_s:
                raise CameraError(f"the pictures have fallen over {timeout_s:g} s behind")
            if whole:
                shown_s = arrived_s
                yield frame, captured_s
        if arrived_s - shown_s > max(timeout_s, _LONGEST_KEY_FRAME_GAP_S):
            raise CameraError("the stream goes on, but holds no whole picture")
        asked_s = time.time()


class CaptureClock:
    """Maps the stream's clock to ours, taking the promptest packet to have had no delay.

    Packets that queued in the network or behind the decoder thus keep their true age, and the
    decisions made from them expire.
    """

    def __init__(self, *, one_frame_late: bool) -> None:
        """`one_frame_late` if a packet reaches us only when the next frame begins to arrive."""
        self._one_frame_late = one_frame_late
        self._last_step_s = 0.0
        self._shift_s = 0.0
        self._last_stamp_s: float | None = None
        self._paced = 0

    def observe(self, stamp_s: float, arrived_s: float, waited_s: float) -> None:
        """Note a packet, and how long the reader had to wait for it."""
        step_s = -1.0 if self._last_stamp_s is None else stamp_s - self._last_stamp_s
        self._last_stamp_s = stamp_s
        if self._one_frame_late and step_s > 0:
            # The shorter of two steps, since a pause in the stream is not its frame interval.
            arrived_s -= min(step_s, self._last_step_s)
            self._last_step_s = step_s
        # A queue is a gap and then a burst. Packets that fall behind evenly mean a slow clock.
        self._paced = self._paced + 1 if step_s / 2 < waited_s < 3 * step_s else 0
        if step_s < 0 or self._paced >= _PACED_PACKETS:
            self._shift_s = arrived_s - stamp_s
        else:
            self._shift_s = min(arrived_s - stamp_s, self._shift_s + _MAX_DRIFT * step_s)

    def captured_s(self, stamp_s: float) -> float:
        return stamp_s + self._shift_s
