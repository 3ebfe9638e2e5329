import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.videos import write_video

from millsight.config.cameras import CameraSettings
from millsight.errors import UsageError
from millsight.ingest.sources import LoadNames, name_sources


def test_cameras_are_named_after_their_sources(tmp_path):
    (tmp_path / "gate.2").mkdir()
    sources = [f"{tmp_path}/gate.2/", "a/belt.mp4", "b/belt.mp4", "rtsp://u:p@127.0.0.1:8554/s"]
    assert list(name_sources(sources, {})) == ["gate.2", "belt", "belt-2", "127.0.0.1-8554"]


FILES = ("2026-03-01/Lä 1/1.png", "L2/left/1.png", "L3/1.png", "L4.png")


@given(st.text("@:/?#[]%& 1a", max_size=4), st.text("@:/?#[]%& 1a", max_size=4))
@pytest.mark.parametrize(
    "form",
    [
        "rtsp://admin:{}@127.0.0.1/main",
        "rtsp://127.0.0.1/user=admin&password={}&channel=1",
        "http://127.0.0.1/snapshot.cgi?pwd={}",
        "ftp://admin:{}@127.0.0.1/",
        "rtsp:/admin:{}@127.0.0.1",
        "admin:{}@127.0.0.1",
        "/beside/the/settings/admin:{}@127.0.0.1",
    ],
)
def test_no_part_of_a_password_reaches_a_name_or_an_error(form, first, second):
    try:
        [shown] = name_sources([form.format(f"secret{first}secret{second}secret")], {})
    except UsageError as error:
        shown = str(error)
    assert "secret" not in shown


def test_a_file_that_looks_like_a_login_is_a_file(tmp_path):
    (tmp_path / "10:30@gate.mp4").touch()
    assert list(name_sources([str(tmp_path / "10:30@gate.mp4")], {})) == ["10:30@gate"]


def test_a_source_that_the_settings_already_name_is_that_camera(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cameras = {"belt-1": CameraSettings(source=str(tmp_path / "belt.mp4"))}
    assert list(name_sources(["./belt.mp4", "gate.mp4"], cameras)) == ["belt-1", "gate"]


@pytest.fixture
def gate(tmp_path, shade):
    for name in FILES:
        file = tmp_path / "gate" / name.replace("ä", "a\N{COMBINING DIAERESIS}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(cv2.imencode(".png", shade(90))[1])
    return tmp_path / "gate"


def load_ids(pipeline):
    return [headers.load_id for headers in pipeline.headers if not headers.closes]


async def test_only_a_folder_named_as_a_declared_load_is_one(pipeline, gate):
    await pipeline.read(gate, declared={"Lä 1", "L2", "L4", "1"})
    assert load_ids(pipeline) == ["Lä 1", "L2", None, None]


async def test_every_subfolder_is_a_load_if_the_camera_says_so(pipeline, gate):
    await pipeline.read(gate, camera={"load_per_folder": True})
    assert load_ids(pipeline) == ["Lä 1", "L2", "L3", None]


async def test_the_source_itself_may_be_a_declared_load(pipeline, gate, shade):
    video = write_video(gate / "L5.mp4", [shade(90)] * 2)
    assert load_ids(await pipeline.read(video, declared={"L5"})) == ["L5", "L5"]
    assert load_ids(await pipeline.again().read(gate / "L2", declared={"L2"})) == ["L2"]


async def test_a_video_in_a_folder_may_be_a_declared_load(pipeline, gate, shade):
    write_video(gate / "L5.mp4", [shade(90)] * 2)
    assert load_ids(await pipeline.read(gate, declared={"L5"})) == [None] * 4 + ["L5"] * 2


@pytest.mark.parametrize(
    ("name", "load_id"),
    [
        ("2027/01/04/T-1/a.jpg", "T-1"),
        ("2027-01-04/T-1/front/a.jpg", "T-1"),
        ("2027/2027-01/2027-01-04/12/a.jpg", "12"),
        ("done/2027/1042/a.jpg", "1042"),
        ("2027/01/04/a.jpg", "2027-01-04"),
        ("20270104/a.jpg", "20270104"),
        ("2027/front/a.jpg", "2027"),
        ("1042/01/a.jpg", "1042"),
    ],
)
def test_folders_that_make_up_a_date_name_no_load(tmp_path, name, load_id):
    assert LoadNames(tmp_path, (), load_per_folder=True).of(name) == load_id
