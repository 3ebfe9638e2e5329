import errno
import os
import shutil
import time
from datetime import timedelta
from itertools import chain, pairwise, repeat
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from tests.support.videos import write_video

from millsight.ingest import folders
from millsight.telemetry import health
from millsight.vision.pictures import encode_jpeg


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "frames").mkdir()
    return tmp_path / "frames"


@pytest.fixture
def add(folder, shade):
    def add(name, level=100):
        (folder / name).write_bytes(cv2.imencode(name[name.rindex(".") :], shade(level))[1])

    return add


def ids_and_times(pipeline):
    return [(headers.frame_id, headers.captured_at) for headers in pipeline.headers]


async def test_a_folder_is_sent_in_name_order_and_its_end_is_marked(pipeline, folder, add):
    for name in ("10.jpg", "2.png", "1.JPG", "кадр 3.bmp", "._1.jpg"):
        add(name)
    (folder / "Thumbs.db").write_bytes(b"x")
    await pipeline.read(folder)
    assert pipeline.names == ["1.JPG", "2.png", "10.jpg", "кадр 3.bmp", "end"]
    assert [headers.closes for headers in pipeline.headers] == [None] * 4 + ["source_end"]
    assert pipeline.frames[0].value == (folder / "1.JPG").read_bytes()
    assert pipeline.frames[3].value.startswith(b"\xff\xd8")
    assert all(frame.urgent for frame in pipeline.frames)
    assert all(headers.read_at for headers in pipeline.headers)
    assert (pipeline.states, pipeline.problems) == (["streaming", "finished"], [])


async def test_one_picture_is_a_source_that_ends(pipeline, folder, add):
    add("truck.jpg")
    await pipeline.read(folder / "truck.jpg", once=False, kind="truck")
    assert pipeline.names == ["truck.jpg", "end"]
    assert not any(frame.urgent for frame in pipeline.frames)


async def test_pauses_between_files_do_not_split_a_recording(pipeline, folder, add):
    for number, modified_s in enumerate([1e9, 1e9 + 3600, 1e9 - 50]):
        add(f"{number}.jpg")
        os.utime(folder / f"{number}.jpg", (modified_s, modified_s))
    await pipeline.read(folder)
    times = [headers.captured_at for headers in pipeline.headers[:-1]]
    assert times[0].timestamp() == 1e9
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(seconds=0.1)}


async def test_ids_repeat_but_a_reused_name_gets_a_new_one(pipeline, folder, add):
    add("1.jpg"), add("2.jpg")
    first = ids_and_times(await pipeline.read(folder))
    assert ids_and_times(await pipeline.again().read(folder)) == first
    add("2.jpg", level=200)
    changed = ids_and_times(await pipeline.again().read(folder))
    assert changed[0] == first[0]
    assert changed[1][0] != first[1][0]


async def test_a_stopped_run_goes_on_where_it_was(pipeline, folder, add):
    for number in range(5):
        add(f"{number}.jpg")
    pipeline.room_for_frames = 2
    async with pipeline.reading(folder, once=True):
        await pipeline.until(lambda: len(pipeline.frames) == 2)
    rest = await pipeline.again().read(folder)
    whole = await pipeline.again().read(folder)
    assert len(rest.frames) <= 5
    assert sorted({*ids_and_times(pipeline), *ids_and_times(rest)}) == ids_and_times(whole)


async def test_bad_files_are_named_and_the_rest_go_on(pipeline, folder, add):
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    add("1.jpg"), add("6.jpg")
    (folder / "2.jpg").write_bytes(b"")
    (folder / "3.jpg").write_bytes(encode_jpeg(noise)[:9000])
    (folder / "4.jpg").write_bytes(encode_jpeg(noise))
    (folder / "5.jpg").symlink_to("nowhere")
    await pipeline.read(folder, streams={"max_message_mb": 0.05})
    assert pipeline.names == ["1.jpg", "6.jpg", "end"]
    causes = ["2.jpg: the picture is empty", "3.jpg: the JPEG", "4.jpg: the picture takes", "5.jpg"]
    assert all(cause in problem for cause, problem in zip(causes, pipeline.problems, strict=True))
    told = [refused for _, refused in pipeline.refusals]
    assert all(cause in refused for cause, refused in zip(causes, told, strict=True))


async def test_a_large_file_is_made_to_fit(pipeline, folder):
    noise = np.random.default_rng(0).integers(100, 130, (300, 300, 3), np.uint8)
    cv2.imwrite(folder / "1.png", noise)
    await pipeline.read(folder, streams={"max_message_mb": 0.15})
    assert (folder / "1.png").stat().st_size > 150_000 > len(pipeline.frames[0].value)
    assert pipeline.pictures[0].shape == noise.shape


async def test_a_name_in_another_encoding_is_read(pipeline, folder, add):
    add(os.fsdecode(b"gr\xe4n.jpg"))
    await pipeline.read(folder)
    assert (len(pipeline.pictures), pipeline.problems) == (1, [])


@pytest.mark.parametrize(("name", "cause"), [("frames", "no pictures"), ("gone", "No such file")])
async def test_a_source_with_nothing_to_read_is_named(pipeline, folder, name, cause):
    await pipeline.read(folder.with_name(name))
    assert pipeline.frames == []
    assert cause in pipeline.problems[0]


async def test_a_watched_file_is_sent_only_when_it_is_whole(pipeline, folder, add, shade):
    add("1.jpg")
    content = encode_jpeg(shade(50))
    async with pipeline.reading(folder, ingest={"settle_s": 60}):
        await pipeline.until(lambda: pipeline.frames)
        # The end of an embedded thumbnail looks like the end of the file.
        (folder / "3.jpg").write_bytes(content[:300] + b"\xff\xd9")
        add("4.jpg"), add("2.jpg")
        await pipeline.until(lambda: len(pipeline.frames) == 2)
        (folder / "3.jpg").write_bytes(content)
        await pipeline.until(lambda: len(pipeline.frames) == 4)
    assert (pipeline.names, pipeline.problems) == (["1.jpg", "2.jpg", "3.jpg", "4.jpg"], [])
    assert [bool(headers.read_at) for headers in pipeline.headers] == [True, False, False, False]
    assert all(a.captured_at < b.captured_at for a, b in pairwise(pipeline.headers))


async def test_a_file_that_stays_broken_is_named_once_and_may_mend(pipeline, folder, add):
    (folder / "1.jpg").write_bytes(b"\xff\xd8\xff")
    add("2.bmp")
    async with pipeline.reading(folder, ingest={"settle_s": 0.2}):
        await pipeline.until(lambda: pipeline.names)
        add("1.jpg")
        await pipeline.until(lambda: len(pipeline.names) == 2)
    assert pipeline.names == ["2.bmp", "1.jpg"]
    [problem] = pipeline.problems
    assert "1.jpg" in problem


async def test_a_restart_sends_only_what_came_meanwhile_at_its_true_age(pipeline, folder, add):
    add("1.jpg"), add("2.jpg")
    async with pipeline.reading(folder):
        await pipeline.until(lambda: len(pipeline.frames) == 2)
    add("3.jpg")
    async with pipeline.again().reading(folder) as restarted:
        await restarted.until(lambda: "3.jpg" in restarted.names)
    assert "1.jpg" not in restarted.names
    late = restarted.headers[-1]
    assert late.read_at is None
    assert late.captured_at.timestamp() == pytest.approx(
        (folder / "3.jpg").stat().st_ctime, abs=0.01
    )


async def test_a_watched_folder_that_drops_out_shows_in_health(pipeline, folder, add, tmp_path):
    add("1.jpg")
    async with pipeline.reading(folder):
        await pipeline.until(lambda: pipeline.frames)
        shutil.move(folder, tmp_path / "away")
        await pipeline.until(lambda: "camera cam" in health.problems())
        shutil.move(tmp_path / "away", folder)
        add("2.jpg")
        await pipeline.until(lambda: "2.jpg" in pipeline.names and pipeline.state == "streaming")
    assert pipeline.names == ["1.jpg", "2.jpg"]
    assert "camera cam" not in health.problems()


async def test_a_subfolder_that_goes_during_a_scan_stops_nothing(
    pipeline, folder, add, monkeypatch
):
    def removed_meanwhile(path, videos_too):
        monkeypatch.undo()
        raise FileNotFoundError(errno.ENOENT, "No such file or directory")

    add("1.jpg")
    monkeypatch.setattr(folders, "find_pictures", removed_meanwhile)
    async with pipeline.reading(folder):
        await pipeline.until(lambda: pipeline.frames)
    assert "reconnecting" in pipeline.states


async def test_a_watched_folder_that_is_missing_at_first_is_waited_for(pipeline, folder, add):
    folder.rmdir()
    async with pipeline.reading(folder):
        await pipeline.until(lambda: "is not there" in health.problems().get("camera cam", ""))
        folder.mkdir()
        add("1.jpg")
        await pipeline.until(lambda: pipeline.frames and pipeline.state == "streaming")
    assert (pipeline.names, pipeline.problems) == (["1.jpg"], [])
    assert "finished" not in pipeline.states


async def test_a_belts_jpeg_with_no_end_marker_does_not_wait(pipeline, folder, shade):
    (folder / "1.jpg").write_bytes(encode_jpeg(shade(50))[:-2])
    async with pipeline.reading(folder, ingest={"settle_s": 600}):
        await pipeline.until(lambda: pipeline.frames)
    assert pipeline.pictures[0].mean() == pytest.approx(50, abs=1)


@pytest.mark.parametrize("name", ["2.mp4", "2.mkv", "2.ts"])
async def test_a_video_that_arrives_is_sent_once(pipeline, folder, add, shade, name):
    add("1.jpg")
    async with pipeline.reading(folder, ingest={"settle_s": 0.05}):
        await pipeline.until(lambda: pipeline.frames)
        write_video(folder.parent / name, [shade(90)] * 15).rename(folder / name)
        await pipeline.until(lambda: len(pipeline.frames) == 16)
        add("3.jpg")
        await pipeline.until(lambda: "3.jpg" in pipeline.names)
    assert pipeline.names == ["1.jpg", *(f"{name}#{n}" for n in range(1, 16)), "3.jpg"]
    assert all(a.captured_at < b.captured_at for a, b in pairwise(pipeline.headers))


@pytest.mark.parametrize("name", ["1.mp4", "1.mkv", "1.ts"])
async def test_a_video_that_may_still_grow_is_left_for_later(pipeline, folder, add, shade, name):
    content = write_video(folder / name, [shade(90)] * 3, muxer={"live": "1"}).read_bytes()
    # An MP4's index comes last.
    (folder / name).write_bytes(content.partition(b"moov")[0])
    add("2.jpg")
    async with pipeline.reading(folder, ingest={"settle_s": 0.5}):
        await pipeline.until(lambda: pipeline.frames)
    assert (pipeline.names[0], pipeline.problems) == ("2.jpg", [])


@pytest.mark.parametrize("restart", [False, True])
async def test_files_that_are_moved_are_not_new_but_copies_are(pipeline, folder, add, restart):
    (folder / "L1").mkdir(), (folder / "done").mkdir()
    add("L1/1.jpg"), add("L1/2.jpg")
    options = {"camera": {"load_per_folder": True}}

    async def tidy_up(running):
        (folder / "L1").rename(folder / "done/L1")
        (folder / "z").mkdir()
        shutil.copy(folder / "done/L1/1.jpg", folder / "z/1.jpg")
        await running.until(lambda: "z/1.jpg" in running.names)
        assert not any(name.startswith("done") for name in running.names)

    async with pipeline.reading(folder, **options):
        await pipeline.until(lambda: len(pipeline.frames) == 2)
        add("later.jpg")
        await pipeline.until(lambda: len(pipeline.frames) == 3)
        if not restart:
            await tidy_up(pipeline)
    if restart:
        async with pipeline.again().reading(folder, **options) as restarted:
            await tidy_up(restarted)


async def test_a_cut_video_that_is_moved_is_not_sent_again(pipeline, folder, add):
    noise = np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), np.uint8)
    video = write_video(folder / "1.mp4", noise, muxer={"movflags": "faststart"})
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    (folder / "done").mkdir()
    async with pipeline.reading(folder, ingest={"settle_s": 0.05}):
        await pipeline.until(lambda: "cut short" in str(pipeline.refusals))
        sent_count = len(pipeline.frames)
        video.rename(folder / "done/1.mp4")
        await pipeline.until(lambda: "done/1.mp4: the video is cut" in str(pipeline.problems))
        add("later.jpg")
        await pipeline.until(lambda: "later.jpg" in pipeline.names)
    assert len(pipeline.frames) == sent_count + 1


async def test_a_file_moved_to_another_declared_load_is_sent_for_it(pipeline, folder, add):
    (folder / "L1").mkdir()
    add("L1/1.jpg")
    async with pipeline.reading(folder, declared={"L1", "L2"}):
        await pipeline.until(lambda: pipeline.frames)
        (folder / "L1").rename(folder / "L2")
        await pipeline.until(lambda: len(pipeline.frames) == 2)
    assert [headers.load_id for headers in pipeline.headers] == ["L1", "L2"]


async def test_a_reading_is_named_by_what_the_folder_holds(pipeline, folder, add):
    async def reading_of(source):
        [reading] = {each.reading for each in (await pipeline.again().read(source)).headers[:-1]}
        return reading

    add("1.jpg"), add("2.jpg")
    first = await reading_of(folder)
    assert await reading_of(shutil.copytree(folder, folder.with_name("copy"))) == first
    add("3.jpg")
    assert await reading_of(folder) not in (first, None)


async def test_a_new_picture_does_not_wait_for_the_next_scan(pipeline, folder, add, monkeypatch):
    worked_s = chain([0], repeat(1000))  # The first scan seems very slow.
    clock = SimpleNamespace(monotonic=time.monotonic, thread_time=lambda: next(worked_s))
    monkeypatch.setattr("millsight.ingest.folders.time", clock)
    add("1.jpg")
    async with pipeline.reading(folder):
        await pipeline.until(lambda: pipeline.names == ["1.jpg"])
        add("2.jpg")
        await pipeline.until(lambda: pipeline.names == ["1.jpg", "2.jpg"])


async def test_a_refused_file_is_a_warning_until_it_is_mended(pipeline, folder, add):
    def warning():
        return health.warnings().get("files of camera cam", "")

    for name in ("1.jpg", "2.jpg"):
        (folder / name).write_bytes(b"no picture")
    async with pipeline.reading(folder, ingest={"settle_s": 0.05}):
        await pipeline.until(lambda: "1.jpg" in warning() and "2.jpg" in warning())
        add("1.jpg")
        await pipeline.until(lambda: "1.jpg" not in warning() and "2.jpg" in warning())
        (folder / "2.jpg").unlink()
        await pipeline.until(lambda: not warning())
    assert "1.jpg" in pipeline.names
