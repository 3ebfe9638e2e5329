"""Users, tokens and sessions. They have a file of their own, which holds no secret in the clear.

Nothing is cached, so a change by `millsight users` holds for a running dashboard at once.
"""

import hashlib
import hmac
import re
import secrets
import sqlite3
import threading
import time
import unicodedata
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import BaseModel

from millsight.config.settings import Settings
from millsight.dashboard.names import name_key
from millsight.dashboard.people import LOCAL_USER, PASSWORD_HOLDER, Person, Role
from millsight.errors import InputError, UsageError
from millsight.streams.database import open_database
from millsight.streams.transport import StreamStopped

AccountKind: TypeAlias = Literal["user", "token"]

TOKEN = re.compile("millsight_[0-9a-f]{48}")
SESSION_S = 30 * 24 * 3600
LEAST_PASSWORD_LENGTH = 8
MOST_NAME_LENGTH = 100
SCRYPT_COST = (2**14, 8, 5)
"""N, r and p: the set that OWASP recommends for 16 MB of memory."""

_TABLES = """
    CREATE TABLE IF NOT EXISTS accounts (
        key TEXT PRIMARY KEY, name TEXT NOT NULL, kind TEXT NOT NULL, role TEXT NOT NULL,
        -- The hash of a user's password, or the digest of a token.
        secret TEXT NOT NULL UNIQUE, created_at REAL NOT NULL
    ) STRICT;
    CREATE TABLE IF NOT EXISTS sessions (
        digest TEXT PRIMARY KEY,
        -- Its user's secret, so that it ends with that. Null for the shared password.
        opened_with TEXT, expires_at REAL NOT NULL
    ) STRICT"""


class Account(BaseModel):
    name: str
    role: Role
    created_at: datetime


class NoSuchAccount(InputError):
    pass


class Accounts:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.data_dir / "accounts.sqlite"
        password = settings.dashboard.password
        self._shared_password = password.get_secret_value() if password else None
        try:
            settings.data_dir.mkdir(parents=True, exist_ok=True)
            self.path.touch(0o600)
            # Each request is looked up on the event loop, which must not wait for a write.
            self._reader, self._writer = (open_database(self.path, _TABLES) for _ in range(2))
        except (OSError, StreamStopped) as error:
            raise UsageError(f"cannot open the accounts: {error}") from None
        # A power cut must not bring back a user who was removed.
        self._writer.execute("PRAGMA synchronous = FULL")
        self._read_lock, self._write_lock = threading.Lock(), threading.Lock()
        for connection in (self._reader, self._writer):
            connection.row_factory = sqlite3.Row
            weakref.finalize(self, connection.close)

    @property
    def has_password(self) -> bool:
        return self._shared_password is not None

    @property
    def has_users(self) -> bool:
        return bool(self._read("SELECT 1 FROM accounts WHERE kind = 'user' LIMIT 1"))

    @property
    def needs_sign_in(self) -> bool:
        """Tokens do not count, since nobody could sign in with one."""
        return self.has_password or self.has_users

    def listed(self, kind: AccountKind) -> list[Account]:
        rows = self._read("SELECT * FROM accounts WHERE kind = ? ORDER BY key", kind)
        return [Account(**row) for row in rows]

    def named(self, kind: AccountKind, name: str) -> Account:
        return Account(**self._row(kind, name))

    def add_user(self, name: str, role: Role, password: str) -> Account:
        self._add("user", name, role, _new_hash(password))
        return self.named("user", name)

    def add_token(self, name: str, role: Role) -> str:
        token = f"millsight_{secrets.token_hex(24)}"
        self._add("token", name, role, _digest(token))
        return token

    def change_user(
        self, name: str, role: Role | None = None, password: str | None = None
    ) -> Account:
        """A new password ends the user's sessions."""
        key = self._row("user", name)["key"]
        secret = None if password is None else _new_hash(password)
        with self._changing() as db:
            db.execute(
                "UPDATE accounts SET role = coalesce(?, role), secret = coalesce(?, secret) "
                "WHERE key = ?",
                [role, secret, key],
            )
        return self.named("user", name)

    def remove(self, kind: AccountKind, name: str) -> Account:
        row = self._row(kind, name)
        with self._changing() as db:
            db.execute("DELETE FROM accounts WHERE key = ?", [row["key"]])
        return Account(**row)

    def is_shared_password(self, guess: str) -> bool:
        shared = self._shared_password
        return shared is not None and hmac.compare_digest(_digest(guess), _digest(shared))

    def checked_secret(self, name: str, guess: str) -> str | None:
        """The user's secret, if the guess is their password. An unknown name takes as long."""
        query = "SELECT secret FROM accounts WHERE (kind, key) = ('user', ?)"
        secret: str = next((row[0] for row in self._read(query, name_key(name))), "")
        return secret if hmac.compare_digest(_hashed(guess, like=secret), secret) else None

    def open_session(self, secret: str | None) -> str:
        """For the user with that secret; or, with None, for whoever knows the shared password."""
        session, now = secrets.token_urlsafe(32), time.time()
        digest = _digest(session) if secret else self._shared_digest(session)
        with self._writing() as db:
            db.execute("DELETE FROM sessions WHERE expires_at < ?", [now])
            db.execute("INSERT INTO sessions VALUES (?, ?, ?)", [digest, secret, now + SESSION_S])
        return session

    def end_session(self, session: str) -> None:
        digests = _digest(session), self._shared_digest(session)
        with self._writing() as db:
            db.execute("DELETE FROM sessions WHERE digest IN (?, ?)", digests)

    def with_session(self, session: str) -> Person | None:
        query = """SELECT name, role FROM sessions LEFT JOIN accounts ON secret = opened_with
            WHERE expires_at > ? AND (digest = ? AND name IS NOT NULL
                OR digest = ? AND opened_with IS NULL)"""
        rows = self._read(query, time.time(), _digest(session), self._shared_digest(session))
        return next((Person(**row) if row["name"] else PASSWORD_HOLDER for row in rows), None)

    def with_token(self, token: str) -> Person | None:
        rows = self._read("SELECT name, role FROM accounts WHERE secret = ?", _digest(token))
        return next((Person(**row) for row in rows), None)

    def _shared_digest(self, session: str) -> str:
        """It depends on the password, so that a new one signs everyone out."""
        return _digest(f"{_digest(self._shared_password or '')} {session}")

    def _add(self, kind: AccountKind, name: str, role: Role, secret: str) -> None:
        name, key = " ".join(name.split()), name_key(name)
        if not (name.isprintable() and any(map(str.isalnum, name))) or len(name) > MOST_NAME_LENGTH:
            raise InputError(f"a name has letters or digits, and {MOST_NAME_LENGTH} at most")
        with self._changing() as db:
            # A correction is signed with a name alone, so no two may share one.
            is_taken = db.execute("SELECT 1 FROM accounts WHERE key = ?", [key]).fetchone()
            if is_taken or key in (LOCAL_USER.name, PASSWORD_HOLDER.name):
                raise InputError(f"the name {name} is taken")
            values = key, name, kind, role, secret, time.time()
            db.execute("INSERT INTO accounts VALUES (?, ?, ?, ?, ?, ?)", values)

    def _row(self, kind: AccountKind, name: str) -> sqlite3.Row:
        rows = self._read("SELECT * FROM accounts WHERE (kind, key) = (?, ?)", kind, name_key(name))
        if not rows:
            raise NoSuchAccount(f"there is no {kind} named {name}")
        return rows[0]

    def _read(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._read_lock:
            return self._reader.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._write_lock, self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
        except sqlite3.OperationalError as error:
            raise InputError(f"cannot write {self.path.name}: {error}") from None

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is undone if it leaves users, and nobody who could manage them."""
        unmanaged = """SELECT count(*) AND NOT total(role = 'administrator')
            FROM accounts WHERE kind = 'user'"""
        with self._writing() as db:
            (was_unmanaged,) = db.execute(unmanaged).fetchone()
            yield db
            if db.execute(unmanaged).fetchone()[0] > was_unmanaged and not self.has_password:
                raise InputError("nobody could then manage the users: add an administrator first")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


def _new_hash(password: str) -> str:
    if len(password) < LEAST_PASSWORD_LENGTH:
        raise InputError(f"a password has at least {LEAST_PASSWORD_LENGTH} characters")
    return _hashed(password)


def _hashed(password: str, like: str = "") -> str:
    """With the cost and salt of another hash, or with new ones. The hash names both."""
    n, r, p, salt = like.split("$")[1:5] or (*map(str, SCRYPT_COST), secrets.token_hex(16))
    typed = unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
    derived = hashlib.scrypt(typed, salt=bytes.fromhex(salt), n=int(n), r=int(r), p=int(p))
    return "$".join(["scrypt", n, r, p, salt, derived.hex()])
