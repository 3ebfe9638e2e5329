"""Alerts, their evidence, and what people made of them."""

import json
import sqlite3
from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, StringConstraints

from millsight.dashboard.history.database import one, parsed
from millsight.errors import InputError
from millsight.events.alerts import Alert
from millsight.events.logs import Log

AlertState: TypeAlias = Literal["open", "confirmed", "dismissed", "withdrawn"]


class Review(BaseModel):
    revision: int
    """Of the alert that the person saw."""
    outcome: Literal["confirmed", "dismissed", "open"]
    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)] = ""


class StoredReview(Review):
    at: datetime


class ListedAlert(BaseModel):
    alert: Alert
    state: AlertState


class AlertCase(ListedAlert):
    reviews: list[StoredReview]
    evidence: list[Log]
    """The logs that the alert names. `picture_id` is null where the crop is not stored."""
    others: list[Log]
    """A few logs of the load that were named as another species, to compare with."""
    loads: dict[str, str]
    """The kind of each stored load that it is about, by id."""


def list_alerts(
    db: sqlite3.Connection, state: AlertState | None, limit: int, offset: int = 0
) -> list[ListedAlert]:
    """Newest first."""
    rest = "?1 IS NULL OR state = ?1 ORDER BY at DESC, id DESC LIMIT ?2 OFFSET ?3"
    return _alerts_where(db, rest, state, limit, offset)


def alerts_of_load(db: sqlite3.Connection, load_id: str) -> list[ListedAlert]:
    return _alerts_where(db, "load_id = ? ORDER BY at, id", load_id)


def count_alerts(db: sqlite3.Connection) -> dict[AlertState, int]:
    return dict(db.execute("SELECT state, count(*) FROM alert_states GROUP BY 1").fetchall())


def alert_case(db: sqlite3.Connection, alert_id: str) -> AlertCase | None:
    if not (found := _alerts_where(db, "id = ?", alert_id)):
        return None
    alert = found[0].alert
    reviews = db.execute("SELECT * FROM reviews WHERE alert = ? ORDER BY number", [alert_id])
    evidence = """SELECT json_set(event, '$.picture_id', pictures.id) FROM json_each(?) AS named
        JOIN logs ON logs.id = named.value LEFT JOIN pictures ON pictures.id = picture_id
        ORDER BY named.key"""
    named = parsed(db, Log, evidence, json.dumps(alert.log_ids))
    species = json.dumps(sorted({log.species for log in named if log.species}))
    others = """SELECT event FROM logs JOIN pictures ON pictures.id = picture_id
        WHERE load_id = ? AND kind = ? AND species NOT IN (SELECT value FROM json_each(?))
        LIMIT 6"""
    loads = db.execute("SELECT id, kind FROM loads WHERE load_id = ?", [alert.load_id])
    return AlertCase(
        alert=alert,
        state=found[0].state,
        reviews=[StoredReview(**row) for row in reviews],
        evidence=named,
        others=parsed(db, Log, others, alert.load_id, named[0].kind, species) if named else [],
        loads=dict(loads.fetchall()),
    )


def add_review(db: sqlite3.Connection, alert: Alert, review: Review, now: datetime) -> None:
    if alert.status == "withdrawn":
        raise InputError("this alert has been withdrawn")
    if review.revision != alert.revision:
        raise InputError("this alert has changed since it was shown; read it again")
    db.execute(
        "INSERT INTO reviews (alert, at, revision, outcome, note, name) VALUES (?, ?, ?, ?, ?, ?)",
        [alert.id, now.timestamp(), review.revision, review.outcome, review.note, review.name],
    )


def count_open_alerts(db: sqlite3.Connection, load_id: str) -> int:
    query = "SELECT count(*) FROM alert_states WHERE load_id = ? AND state = 'open'"
    return int(one(db, query, load_id))


def _alerts_where(db: sqlite3.Connection, rest: str, *values: object) -> list[ListedAlert]:
    return [
        ListedAlert(alert=Alert.model_validate_json(event), state=state)
        for event, state in db.execute(
            f"SELECT event, state FROM alert_states WHERE {rest}", values
        )
    ]
