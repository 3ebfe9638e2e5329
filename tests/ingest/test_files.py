from itertools import pairwise

import pytest
from tests.support.pictures import PICTURE, difference, saved
from tests.support.videos import write_video

PER_FOLDER = {"kind": "truck", "camera": {"load_per_folder": True}}


@pytest.fixture
def gate(tmp_path):
    for load in ("L1", "L2"):
        (tmp_path / "gate" / load).mkdir(parents=True)
    return tmp_path / "gate"


def steps_s(pipeline):
    times = [headers.captured_at for headers in pipeline.headers[:-1]]
    return [round((later - earlier).total_seconds(), 3) for earlier, later in pairwise(times)]


async def test_heic_and_avif_travel_as_jpeg(pipeline, gate):
    (gate / "1.HEIC").write_bytes(saved("HEIF"))
    (gate / "2.avif").write_bytes(saved("AVIF"))
    await pipeline.read(gate)
    assert [frame.value[:2] for frame in pipeline.frames[:-1]] == [b"\xff\xd8"] * 2
    assert all(difference(picture, PICTURE) < 5 for picture in pipeline.pictures)


async def test_videos_and_photos_make_one_recording(pipeline, gate, shade):
    (gate / "L1/1.jpg").write_bytes(saved("JPEG"))
    (gate / "L1/3.jpg").write_bytes(saved("JPEG"))
    write_video(gate / "L1/2.MOV", [shade(90)] * 2, tags={"creation_time": "2001-01-01T00:00:00Z"})
    (gate / "L2/2.MOV").write_bytes((gate / "L1/2.MOV").read_bytes())
    await pipeline.read(gate, **PER_FOLDER)
    first, second = ["L1/2.MOV#1", "L1/2.MOV#2"], ["L2/2.MOV#1", "L2/2.MOV#2"]
    assert pipeline.names == ["L1/1.jpg", *first, "L1/3.jpg", *second, "end"]
    assert [headers.load_id for headers in pipeline.headers[:-1]] == ["L1"] * 4 + ["L2"] * 2
    assert (steps_s(pipeline), pipeline.problems) == ([0.04, 0.04, 0.1, 0.04, 0.04], [])


@pytest.mark.parametrize(
    ("kind", "second_at", "step_s"),
    [
        ("conveyor", "08:00:01", 0.04),
        ("conveyor", "07:00:00", 0.04),
        ("conveyor", "08:00:20", 20),
        ("truck", "08:00:20", 0.04),
        ("truck", "08:10:00", 600),
    ],
)
async def test_a_real_pause_between_videos_is_kept(pipeline, gate, shade, kind, second_at, step_s):
    for name, time in {"1.mp4": "08:00:00", "2.mp4": second_at}.items():
        write_video(gate / name, [shade(90)], tags={"creation_time": f"2026-03-01T{time}Z"})
    assert steps_s(await pipeline.read(gate, kind=kind)) == [step_s]


async def test_a_stop_within_a_folders_video_changes_no_id_or_time(pipeline, gate, shade):
    for name in ("1.mp4", "2.mp4", "3.mp4"):
        write_video(gate / name, [shade(90)] * 4, codec="mpeg4")
    pipeline.room_for_frames = 7
    async with pipeline.reading(gate, once=True):
        await pipeline.until(lambda: len(pipeline.frames) == 7)
    rest, whole = await pipeline.again().read(gate), await pipeline.again().read(gate)
    assert rest.names[0] in ("2.mp4#3", "2.mp4#4")
    sent = {each.frame_id: each.captured_at for each in pipeline.headers + rest.headers}
    assert sent == {each.frame_id: each.captured_at for each in whole.headers}


async def test_the_film_of_a_live_photo_is_passed_over(pipeline, gate, shade):
    live = {
        "tags": {"com.apple.quicktime.content.identifier": "1"},
        "muxer": {"movflags": "use_metadata_tags"},
    }
    for name in ("1.JPG", "2.JPG"):
        (gate / name).write_bytes(saved("JPEG"))
    write_video(gate / "1.MOV", [shade(90)], **live)
    write_video(gate / "2.MOV", [shade(90)])
    write_video(gate / "3.MOV", [shade(90)], **live)
    assert (await pipeline.read(gate)).names == ["1.JPG", "2.JPG", "2.MOV#1", "3.MOV#1", "end"]


@pytest.mark.parametrize("name", ["2.HEIC", "2.mp4", "2.dng", "2.jpg"])
async def test_a_refused_file_is_named_to_its_load_even_if_it_has_no_other(pipeline, gate, name):
    (gate / "L1/1.jpg").write_bytes(saved("JPEG"))
    (gate / "L2" / name).write_bytes(saved("HEIF")[:100])
    await pipeline.read(gate, **PER_FOLDER)
    [(load_id, refused)] = pipeline.refusals
    assert (load_id, refused.partition(": ")[0]) == ("L2", f"L2/{name}")
    assert [headers.closes for headers in pipeline.headers] == [None, None, "source_end"]


async def test_a_source_that_is_one_bad_file_is_named_to_its_declared_load(pipeline, gate):
    (gate / "L7.mp4").write_bytes(b"no video")
    await pipeline.read(gate / "L7.mp4", declared={"L7"})
    assert [load_id for load_id, _ in pipeline.refusals] == ["L7"]
    assert pipeline.headers[-1].closes == "source_end"
    assert "L7.mp4" in pipeline.statuses[-1].detail


async def test_a_restart_names_a_bad_file_again_but_tells_its_load_once(pipeline, gate):
    (gate / "L1/1.jpg").write_bytes(b"no picture")
    (gate / "L2/1.jpg").write_bytes(saved("JPEG"))
    options = {"ingest": {"settle_s": 0.05}, **PER_FOLDER}
    async with pipeline.reading(gate, **options):
        await pipeline.until(lambda: pipeline.names)
    (gate / "L2/2.jpg").write_bytes(saved("JPEG"))
    async with pipeline.again().reading(gate, **options) as restarted:
        await restarted.until(lambda: "L2/2.jpg" in restarted.names)
    assert (len(pipeline.refusals), len(restarted.refusals)) == (1, 0)
    assert restarted.problems == pipeline.problems
