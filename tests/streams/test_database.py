import sqlite3
import threading
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from millsight.errors import UsageError
from millsight.streams.database import find_damage, open_database
from millsight.streams.transport import StreamStopped

TABLES = "CREATE TABLE IF NOT EXISTS cameras (number INTEGER)"


def test_a_new_file_that_another_camera_is_setting_up_is_waited_for(tmp_path):
    file = tmp_path / "ledger.sqlite"
    with closing(sqlite3.connect(file, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        finishing = threading.Timer(0.2, other.rollback)
        finishing.start()
        with closing(open_database(file, TABLES)) as database:
            assert database.execute("SELECT count(*) FROM cameras").fetchone() == (0,)
        finishing.join()


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    file = tmp_path / "notes.sqlite"
    file.write_text("not a database, but somebody's notes")
    with pytest.raises(StreamStopped, match=r"notes\.sqlite: file is not a database"):
        open_database(file, TABLES)
    assert file.read_text() == "not a database, but somebody's notes"


@pytest.mark.parametrize("file_system", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_network_disk_is_refused_even_through_a_link(file_system, tmp_path, monkeypatch):
    mounts = [("", "ext4"), ("nas", "autofs"), ("nas", file_system), ("nas/local", "xfs")]
    listed = [SimpleNamespace(mountpoint=str(tmp_path / at), fstype=kind) for at, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    (tmp_path / "link").symlink_to(tmp_path / "nas")
    for folder in ("nas/data", "link/data"):
        with pytest.raises(UsageError, match=rf"network disk \({file_system}\)"):
            open_database(tmp_path / folder / "log.sqlite", TABLES)
    assert not (tmp_path / "nas").exists()
    for folder in ("nasty", "nas/local/data"):
        open_database(tmp_path / folder / "log.sqlite", TABLES).close()


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 36, 0))
    with pytest.raises(UsageError, match=r"needs 3\.37"):
        open_database(tmp_path / "log.sqlite", TABLES)


@pytest.fixture
def filled(tmp_path):
    file = tmp_path / "100% #1?.sqlite"
    with closing(open_database(file, TABLES)) as database:
        database.executemany("INSERT INTO cameras VALUES (?)", [["x" * 5000]] * 30)
    return file


def test_a_sound_file_has_no_damage_whether_closed_or_in_use(filled):
    assert find_damage(filled) is None
    assert list(filled.parent.iterdir()) == [filled]
    with closing(open_database(filled, TABLES)) as database:
        database.execute("DELETE FROM cameras")
        assert find_damage(filled) is None
        database.execute("PRAGMA user_version = 2")
        assert "later version" in find_damage(filled)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: b"somebody's notes, and not a database",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:49152] + bytes(16384) + whole[65536:],
    ],
    ids=["foreign", "cut short", "a page wiped"],
)
def test_damage_is_found(filled, spoil):
    filled.write_bytes(spoil(filled.read_bytes()))
    assert f"{filled} cannot be read" in find_damage(filled)
