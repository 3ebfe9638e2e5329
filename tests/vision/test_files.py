import pytest

from millsight.errors import InputError
from millsight.vision.files import find_pictures, read_picture


def test_an_empty_file_is_refused_by_name(tmp_path):
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(InputError, match=r"empty\.jpg: the picture is empty"):
        read_picture(tmp_path / "empty.jpg")


def test_a_folder_gives_its_pictures_in_name_order(tmp_path):
    wanted = ["IMG_2.JPG", "img_10.jpg", "штабель 1/a.png"]
    for name in [*wanted, "Thumbs.db", "._IMG_2.JPG", ".trash/b.jpg", "annotations.json"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_pictures(tmp_path) == [tmp_path / name for name in wanted]


def test_linked_folders_are_searched_once(tmp_path):
    for name in ("camera/monday/a.jpg", "camera/@eaDir/thumbnail.jpg", "archive/b.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    camera = tmp_path / "camera"
    for link, target in {"latest": "monday", "old": "../archive", "up": ".."}.items():
        (camera / link).symlink_to(target)
    assert find_pictures(camera) == [camera / "monday/a.jpg", camera / "old/b.jpg"]


def test_videos_are_listed_among_the_pictures_on_request(tmp_path):
    for name in ("1.jpg", "2.MOV", "3.heic", "._2.MOV", "2.AAE"):
        (tmp_path / name).touch()
    assert [file.name for file in find_pictures(tmp_path)] == ["1.jpg", "3.heic"]
    with_videos = find_pictures(tmp_path, videos_too=True)
    assert [file.name for file in with_videos] == ["1.jpg", "2.MOV", "3.heic"]


def test_a_raw_photograph_is_refused_unless_it_has_a_readable_twin(tmp_path):
    for name in ("1.JPG", "1.CR2", "2.DNG"):
        (tmp_path / name).touch()
    assert [file.name for file in find_pictures(tmp_path)] == ["1.JPG", "2.DNG"]
    with pytest.raises(InputError, match=r"2\.DNG.*export it as a JPEG"):
        read_picture(tmp_path / "2.DNG")
