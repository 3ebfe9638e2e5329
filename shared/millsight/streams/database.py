"""The SQLite files of a data folder: where they are safe, opening them, and finding damage."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import psutil

from millsight.errors import UsageError
from millsight.streams.transport import StreamStopped

VERSION = 1
_PATIENCE_S = 30
_OLDEST_SQLITE = (3, 37)
"""The history has STRICT tables."""
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs3", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "sshfs"),
    *("rclone", "s3fs", "gcsfuse", "ceph", "ceph-fuse", "glusterfs", "lustre", "gfs2", "ocfs2"),
}
_READ_WHOLE_BYTES = 1 << 30


def require_safe_sqlite(folder: Path) -> None:
    """Raise UsageError unless databases can be kept in this folder, which need not exist yet."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise UsageError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and millsight needs 3.37 or later: "
            "use a newer system, or a Python from `uv python install`"
        )
    # A write-ahead log is indexed in shared memory, which another machine does not see.
    if file_system := _network_file_system(folder.resolve()):
        raise UsageError(
            f"{folder} is on a network disk ({file_system}), where SQLite's files can be "
            "corrupted: set data_dir to a folder on this machine's own disk"
        )


def _network_file_system(folder: Path) -> str | None:
    if folder.drive.startswith("\\\\"):
        return "a Windows share"
    mounts = psutil.disk_partitions(all=True)
    above = [mount for mount in mounts if folder.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    nearest = max(reversed(above), key=lambda mount: len(mount.mountpoint), default=None)
    if nearest and nearest.fstype.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS:
        return nearest.fstype
    return None


def find_damage(file: Path, newest_version: int = VERSION) -> str | None:
    """Why a database cannot be used, if it cannot. It is only read, and may be in use.

    Of a file over a gigabyte, only the list of tables is read.
    """
    # Unless told that it is immutable, SQLite would leave a write-ahead log beside a closed file.
    is_open = file.with_name(f"{file.name}-wal").exists()
    address = f"{file.absolute().as_uri()}?{'mode=ro' if is_open else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > newest_version:
                return f"{file} is from a later version of millsight"
            database.execute("SELECT count(*) FROM sqlite_master").fetchone()
            if file.stat().st_size > _READ_WHOLE_BYTES:
                return None
            (finding,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        finding = str(error)
    if finding == "ok":
        return None
    return f"{file} cannot be read ({finding.splitlines()[-1]}): restore it, or move it away"


def open_database(file: Path, tables: str) -> sqlite3.Connection:
    """`tables` makes each one `IF NOT EXISTS`. Statements commit at once, unless under `BEGIN`."""
    require_safe_sqlite(file.parent)
    file.parent.mkdir(parents=True, exist_ok=True)
    give_up_at = time.monotonic() + _PATIENCE_S
    while True:
        try:
            return _open(file, tables)
        except sqlite3.Error as error:
            # SQLite does not wait its turn when two connections set up a new file at once.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise StreamStopped(f"{file}: {error}") from None
            time.sleep(0.01)


def _open(file: Path, tables: str) -> sqlite3.Connection:
    database = sqlite3.connect(
        file, timeout=_PATIENCE_S, isolation_level=None, check_same_thread=False
    )
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            database.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;"
                f"BEGIN IMMEDIATE; {tables}; PRAGMA user_version = {VERSION}; COMMIT"
            )
        elif version != VERSION:
            raise StreamStopped(f"{file} is from another version of millsight")
        # A power cut may then lose the last moments, but never leaves them half written.
        database.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF")
    except BaseException:
        database.close()
        raise
    return database
