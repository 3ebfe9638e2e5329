from datetime import UTC, datetime

import pytest

from millsight.ingest.backlog import MOST_PACKETS, WAITING_PACKETS, WAITING_PICTURES, Backlog
from millsight.ingest.frames import LiveFrame, LivePacket
from millsight.vision.clips import Packet, PacketLabel, VideoFormat


def taken_after(count, keys, limit_bytes=10**6, step_s=0.04):
    """The clips' labels, and how many frames were shed, if so many packets wait."""
    shed, now_s = [], 0
    backlog = Backlog(shed.append, limit_bytes, lambda: now_s)
    for number in range(count):
        now_s = number * step_s
        label = PacketLabel(
            number=number, frame_id="x", captured_at=datetime.now(UTC), is_key=number in keys
        )
        backlog.add(LivePacket("stream", VideoFormat(codec="h264"), Packet(label, bytes(100))))
    return [[packet.label for packet in clip.packets] for clip in iter(backlog.take, None)], sum(
        shed
    )


def test_the_oldest_packets_are_still_sent_but_not_to_be_shown():
    [labels], shed = taken_after(20, keys={0, 10})
    assert [label.number for label in labels] == list(range(20))
    assert [label.number for label in labels if label.frame_id] == list(
        range(20 - WAITING_PACKETS, 20)
    )
    assert shed == 20 - WAITING_PACKETS


def test_a_long_backlog_is_dropped_at_a_key_frame():
    [labels], shed = taken_after(53, keys={0, 50})
    assert ([label.number for label in labels], shed) == ([50, 51, 52], 50)


def test_a_burst_of_packets_that_is_taken_at_once_is_kept():
    clips, shed = taken_after(53, keys={0, 50}, step_s=0.001)
    assert [label.number for labels in clips for label in labels if label.frame_id] == [*range(53)]
    assert shed == 0


@pytest.mark.parametrize(("waited_s", "kept"), [(0.1, 20), (0.2, WAITING_PICTURES)])
def test_a_burst_of_pictures_is_shed_only_if_it_has_to_wait(waited_s, kept):
    shed, now_s = [], 0
    backlog = Backlog(shed.append, 10**6, lambda: now_s)
    frames = [LiveFrame(datetime.fromtimestamp(n, UTC), bytes) for n in range(20)]
    for frame in frames:
        backlog.add(frame)
    now_s = waited_s
    assert (list(iter(backlog.take, None)), sum(shed)) == (frames[-kept:], 20 - kept)


def test_a_stream_with_no_key_frames_does_not_fill_the_memory():
    assert taken_after(MOST_PACKETS + 5, keys={0}) == ([], MOST_PACKETS + 5)


def test_a_clip_fits_a_message():
    clips, _ = taken_after(5, keys={0}, limit_bytes=500)
    assert list(map(len, clips)) == [2, 2, 1]
