import random
import struct

import pytest

from millsight.ingest.rtsp_tunnel import EMPTY_SLICES, CameraReplies

EMPTY = EMPTY_SLICES["h264"]
ANSWER = b"RTSP/1.0 200 OK\r\nCSeq: 3\r\nContent-Length: 5\r\n\r\n$\0\n\n$"
REPORT = b"$\x01\x00\x1c\x80\xc8" + bytes(26)


def rtp(stamp, payload, *, marked):
    packet = struct.pack("!BBHII", 0x80, 96 + 128 * marked, 7, stamp, 1) + payload
    return struct.pack("!cBH", b"$", 0, len(packet)) + packet


def passed(sent, seed):
    replies, chance, given = CameraReplies(), random.Random(seed), b""
    replies.empty_slice = EMPTY
    while sent:
        size = chance.choice([1, 2, 3, 17, 400, 5000])
        given, sent = given + replies.pass_on(sent[:size]), sent[size:]
    return given, replies


@pytest.mark.parametrize("seed", range(10))
def test_each_frame_is_ended_however_its_bytes_are_cut(seed):
    chance, sent, wanted = random.Random(seed), ANSWER, ANSWER
    for stamp in range(20):
        parts = [rtp(stamp, chance.randbytes(90), marked=False) for _ in range(chance.randrange(3))]
        frame = b"".join(parts) + rtp(stamp, b"$\r\n\r\n", marked=True)
        other = chance.choice([b"", REPORT, ANSWER])
        sent += frame + other
        wanted += frame + rtp(stamp, EMPTY, marked=True) + other
    given, replies = passed(sent, seed)
    assert given == wanted
    assert replies.ends_frames


@pytest.mark.parametrize("marked", [True, False])
def test_a_camera_that_marks_every_slice_or_none_is_not_believed(marked):
    sent = b"".join(rtp(number // 2, b"slice", marked=marked) for number in range(20))
    given, replies = passed(sent, 0)
    assert given.count(EMPTY) == marked
    assert not replies.ends_frames


@pytest.mark.parametrize("seed", range(3))
def test_a_redirect_never_arrives_whole(seed):
    redirect = b"RTSP/1.0  302 Found\r\nlocation:rtsp://camera.example/2\r\n\r\n"
    given, replies = passed(ANSWER + redirect, seed)
    assert redirect not in given
    assert replies.location == "rtsp://camera.example/2"
