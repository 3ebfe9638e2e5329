import os
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from tests.support.videos import write_video

from millsight.simulator.ends import SPECIES, draw_end
from millsight.streams.transport import check_size
from millsight.telemetry import health
from millsight.vision.clips import Clip


def seconds(pipeline):
    times = [headers.captured_at for headers in pipeline.headers if not headers.closes]
    return [(time - times[0]).total_seconds() for time in times]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("belt 10:30.mp4", "libx264"),
        ("belt.mov", "libx265"),
        ("belt.avi", "libx264"),
        ("belt.mkv", "ffv1"),
        ("belt.avi", "mjpeg"),
        ("belt.AVI", "mpeg4"),
        ("belt.ts", "libx264"),
        ("belt.h264", "libx264"),
    ],
)
async def test_every_frame_comes_in_order_with_its_time(pipeline, tmp_path, shade, name, codec):
    levels = range(20, 240, 15)
    await pipeline.read(write_video(tmp_path / name, [*map(shade, levels)], codec=codec))
    assert [picture.mean() for picture in pipeline.pictures] == pytest.approx(levels, abs=7)
    assert seconds(pipeline) == pytest.approx(np.arange(len(levels)) / 25, abs=1e-3)
    assert (pipeline.headers[-1].closes, pipeline.problems) == ("source_end", [])


async def test_an_uneven_frame_rate_is_kept(pipeline, tmp_path, shade):
    await pipeline.read(write_video(tmp_path / "a.mp4", [shade(90)] * 4, stamps=[0, 1, 10, 50]))
    assert (seconds(pipeline), pipeline.problems) == (pytest.approx([0, 0.04, 0.4, 2]), [])


@pytest.mark.parametrize(
    ("degrees", "shape", "corner"),
    [(90, (64, 48), (-4, 4)), (-90, (64, 48), (4, -4)), (180, (48, 64), (-4, -4))],
)
async def test_a_phone_video_is_turned_upright(pipeline, tmp_path, shade, degrees, shape, corner):
    picture = shade(0)
    picture[:16, :16] = 255
    turn = lambda stream: stream.set_display_rotation(degrees)  # noqa: E731
    await pipeline.read(write_video(tmp_path / "a.mov", [picture] * 2, tune=turn))
    assert pipeline.pictures[1].shape[:2] == shape
    assert pipeline.pictures[1][corner].min() > 200


async def test_wide_pixels_are_made_square(pipeline, tmp_path, shade):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    await pipeline.read(write_video(tmp_path / "a.mp4", [shade(90)], tune=widen))
    assert pipeline.pictures[0].shape == (48, 96, 3)


async def test_the_grain_survives_encoding(pipeline, tmp_path):
    picture = np.zeros((320, 320, 3), np.uint8)
    draw_end(np.random.default_rng(0), 280, SPECIES[0]).paste(picture, 160, 160, 0)
    await pipeline.read(write_video(tmp_path / "a.mkv", [picture], codec="ffv1"))

    def grain(picture):
        grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(float)
        return (grey - cv2.GaussianBlur(grey, (0, 0), 1.5))[90:230, 90:230].ravel()

    before, after = grain(picture), grain(pipeline.pictures[0])
    assert np.corrcoef(before, after)[0, 1] > 0.95
    assert after.std() == pytest.approx(before.std(), rel=0.05)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
async def test_a_stopped_video_goes_on_with_the_same_ids(pipeline, tmp_path, shade, name, codec):
    def often(stream):
        stream.codec_context.gop_size = 8

    video = write_video(
        tmp_path / name, [shade(90 + n) for n in range(50)], codec=codec, tune=often
    )
    pipeline.room_for_frames = 28
    async with pipeline.reading(video):
        await pipeline.until(lambda: len(pipeline.frames) >= 28)
    # The detector goes on with the decoder that it had.
    rest = pipeline.again()
    rest._videos = pipeline._videos
    rest, whole = await rest.read(video), await pipeline.again().read(video)
    assert len(rest.names) < 26
    ids = [headers.frame_id for headers in whole.headers]
    assert [*dict.fromkeys(h.frame_id for h in pipeline.headers + rest.headers)] == ids
    other = await pipeline.again().read(write_video(video, [shade(91)] * 9, codec=codec))
    assert not {headers.frame_id for headers in other.headers} & set(ids)


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mkv", "libx264", {}),
        ("a.avi", "mjpeg", {}),
    ],
)
@pytest.mark.parametrize("kept", [0.47, 0.5, 0.53])
async def test_a_video_cut_short_gives_what_it_has(pipeline, tmp_path, name, codec, muxer, kept):
    noise = np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8)
    video = write_video(tmp_path / name, noise, codec=codec, muxer=muxer)
    video.write_bytes(video.read_bytes()[: int(video.stat().st_size * kept)])
    await pipeline.read(video)
    assert 15 < len(pipeline.pictures) < 40
    assert all(picture[-8:, -8:].std() > 10 for picture in pipeline.pictures)
    assert name in pipeline.problems[-1]
    assert "of 2.4 s" in pipeline.problems[-1]
    assert pipeline.refusals[-1][1].startswith(f"{name}: the video is cut short")
    assert pipeline.headers[-1].closes == "source_end"


@pytest.mark.parametrize(
    ("name", "content"), [("a.mp4", b""), ("a.mp4", b"no video"), ("a.txt", b"log list\n" * 500)]
)
async def test_a_file_that_is_no_video_is_named(pipeline, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    await pipeline.read(tmp_path / name)
    assert pipeline.frames == []
    assert name in pipeline.problems[0]


async def test_a_frame_that_is_too_large_is_named_and_the_rest_go_on(pipeline, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (320, 320, 3), np.uint8)
    video = write_video(tmp_path / "a.mkv", [noise * 0, noise, noise * 0], codec="ffv1")
    await pipeline.read(video, streams={"max_message_mb": 0.02})
    assert pipeline.names == ["a.mkv#1", "a.mkv#3", "end"]
    [problem] = pipeline.problems
    assert "a.mkv, frame 2: the picture takes" in problem


async def test_a_load_is_told_of_a_clip_that_is_too_large(pipeline, tmp_path):
    async def publish(message, publish=pipeline.publish):
        check_size(message, 20_000)
        await publish(message)

    noise = np.random.default_rng(0).integers(0, 256, (480, 480, 3), np.uint8)
    video = write_video(tmp_path / "a.avi", [noise * 0, noise, noise * 0], codec="mjpeg")
    pipeline.publish = publish
    await pipeline.read(video, streams={"max_message_mb": 0.02})
    assert pipeline.names == ["a.avi#1", "a.avi#3", "end"]
    [(_, cause)] = pipeline.refusals
    assert cause.startswith("frame a.avi#2")


@pytest.mark.parametrize(("name", "codec"), [("a.mov", "mjpeg"), ("a.mp4", "libx264")])
async def test_a_damaged_beginning_is_not_passed_over(pipeline, tmp_path, shade, name, codec):
    def often(stream):
        stream.codec_context.gop_size = 8

    video = write_video(tmp_path / name, [shade(90)] * 20, codec=codec, tune=often)
    with av.open(video) as container:
        first = bytes(next(container.demux()))
    video.write_bytes(video.read_bytes().replace(first, bytes(len(first)), 1))
    await pipeline.read(video)
    # The detector tells the load of a frame that it is to show and cannot decode.
    labels = [packet.label for clip in pipeline.clips for packet in Clip.decode(clip.value).packets]
    assert labels[0].frame_id.startswith(f"{name}#1@")
    assert len({label.frame_id for label in labels} - {None}) == 20


async def test_a_recording_that_starts_between_key_frames_leaves_its_gap(pipeline, tmp_path, shade):
    def each_second(stream):
        stream.options = {"g": "25", "bf": "0", "sc_threshold": "0"}

    (folder := tmp_path / "belt").mkdir()
    whole = write_video(folder / "1.ts", [shade(90)] * 50, tune=each_second)
    with av.open(whole) as container:
        sixth_at = list(container.demux())[5].pos
    (folder / "2.ts").write_bytes(whole.read_bytes()[sixth_at:])
    await pipeline.read(folder)
    assert pipeline.problems == []
    assert seconds(pipeline) == pytest.approx([n / 25 for n in (*range(50), *range(70, 95))])


async def test_a_video_whose_file_time_was_wiped_starts_no_earlier(pipeline, tmp_path, shade):
    video = write_video(tmp_path / "a.mp4", [shade(90)] * 3)
    os.utime(video, (0, 0))
    await pipeline.read(video)
    assert pipeline.headers[0].captured_at.timestamp() == 0


async def test_a_source_that_gave_nothing_shows_in_health(pipeline, tmp_path):
    await pipeline.read(tmp_path / "missing.mp4", once=False)
    assert "No such file" in health.problems()["camera cam"]
    assert pipeline.states[-1] == "finished"


@pytest.mark.parametrize(
    ("size", "matrix", "tagged"),
    [
        ((1280, 720), "ITU709", False),
        ((1080, 1920), "ITU709", False),
        ((1280, 720), "ITU601", True),
        ((720, 576), "ITU601", False),
        ((640, 480), "ITU709", True),
    ],
)
async def test_colours_follow_the_tag_or_else_the_size(pipeline, tmp_path, size, matrix, tagged):
    red_cedar = (40, 80, 200)
    frame = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), red_cedar, np.uint8), "bgr24")
    frame = frame.reformat(format="yuv420p", dst_colorspace=matrix)
    if not tagged:
        frame = av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p")
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, width=size[0], height=size[1])
        stream.codec_context.colorspace = frame.colorspace
        container.mux([*stream.encode(frame), *stream.encode()])
    await pipeline.read(tmp_path / "a.mp4")
    assert pipeline.pictures[0].mean((0, 1)) == pytest.approx(red_cedar, abs=4)
