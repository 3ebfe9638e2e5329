import contextlib
import io
import zipfile

import numpy as np
import pytest
from pydantic import BaseModel

from millsight.errors import InputError
from millsight.vision import archive
from millsight.vision.archive import ArchiveFormat, kind_of


class Notes(BaseModel):
    trees: int


FORMAT = ArchiveFormat("detector", 2, Notes)
LEAVES = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "new folder" / "a.model"
    FORMAT.write(path, Notes(trees=3), {"leaves": LEAVES, "gaps": np.array([np.nan])})
    return path


def test_what_is_written_is_read(path):
    read = FORMAT.read(path)
    assert read.metadata == Notes(trees=3)
    assert (read.array("leaves", np.float32, None, 4) == LEAVES).all()


@pytest.mark.parametrize(
    "wanted",
    [
        ("roots", np.float32, 3, 4),
        ("leaves", np.int32, 3, 4),
        ("leaves", np.float32, 3, 5),
        ("leaves", np.float32, None),
        ("gaps", np.float64, 1),
    ],
)
def test_an_unexpected_array_is_refused(path, wanted):
    with pytest.raises(InputError, match="damaged"):
        FORMAT.read(path).array(*wanted)


@pytest.mark.parametrize(
    ("kind", "version", "cause"),
    [("species", 2, "not a species model"), ("detector", 1, "upgrade"), ("detector", 3, "again")],
)
def test_another_kind_or_version_is_refused(path, kind, version, cause):
    with pytest.raises(InputError, match=cause):
        ArchiveFormat(kind, version, Notes).read(path)


def test_no_flipped_byte_or_cut_changes_a_model_unnoticed(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(broken)
            with contextlib.suppress(InputError):
                read = FORMAT.read(path)
                assert read.metadata.trees == 3
                assert (read.array("leaves", np.float32, 3, 4) == LEAVES).all()


def test_a_pickle_is_not_loaded(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]))
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("more.npy", pickled.getvalue())
    with pytest.raises(InputError, match="damaged"):
        FORMAT.read(path)


def test_a_failed_write_keeps_the_old_model(path):
    with pytest.raises(ValueError, match="pickle"):
        FORMAT.write(path, Notes(trees=4), {"leaves": np.array([{}])})
    assert FORMAT.read(path).metadata.trees == 3
    assert list(path.parent.iterdir()) == [path]


def test_the_size_limit(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(InputError, match="cannot hold over"):
        FORMAT.read(path)


def test_a_format_knows_its_own_files(path):
    assert kind_of(path) == FORMAT.kind
    assert kind_of(path.parent) == ""
