"""Alerts, their evidence, and what people made of them."""

import json
import sqlite3
from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, StringConstraints

from millsight.dashboard.history.database import parsed
from millsight.dashboard.history.pictures import stored_among
from millsight.errors import InputError
from millsight.events.alerts import Alert, AlertReview
from millsight.events.base import derive_id
from millsight.events.logs import Log

AlertState: TypeAlias = Literal["open", "confirmed", "dismissed", "withdrawn"]


class Review(BaseModel):
    revision: int
    """Of the alert that the person saw."""
    outcome: Literal["confirmed", "dismissed", "open"]
    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)] = ""
    """Only for a caller with no account."""


class StoredReview(Review):
    name: str = ""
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
    stored_pictures: set[str]
    """Those of its sightings that are at `/api/pictures`."""


def list_alerts(
    db: sqlite3.Connection, state: AlertState | None, limit: int, offset: int = 0
) -> list[ListedAlert]:
    """Newest first."""
    rest = "?1 IS NULL OR state = ?1 ORDER BY at DESC, id DESC LIMIT ?2 OFFSET ?3"
    return _alerts_where(db, rest, state, limit, offset)


def alerts_of_delivery(db: sqlite3.Connection, delivery_id: str) -> list[ListedAlert]:
    return _alerts_where(db, "delivery = ? ORDER BY at, id", delivery_id)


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
        WHERE (load_id, kind, face_id) = (?, ?, ?)
        AND species NOT IN (SELECT value FROM json_each(?)) LIMIT 6"""
    faces = [(log.load_id, log.kind, log.face_id) for log in named]
    loads = "SELECT loads.id, kind FROM loads JOIN alerts USING (delivery) WHERE alerts.id = ?"
    return AlertCase(
        alert=alert,
        state=found[0].state,
        reviews=[StoredReview(**row) for row in reviews],
        evidence=named,
        others=parsed(db, Log, others, *faces[0], species) if named else [],
        loads=dict(db.execute(loads, [alert_id]).fetchall()),
        stored_pictures=stored_among(db, (sighting.picture_id for sighting in alert.sightings)),
    )


def add_review(db: sqlite3.Connection, listed: ListedAlert, review: Review, now: datetime) -> None:
    alert = listed.alert
    if listed.state == "withdrawn":
        raise InputError("this alert has been withdrawn")
    if review.revision != alert.revision:
        raise InputError("this alert has changed since it was shown; read it again")
    db.execute(
        "INSERT INTO reviews (alert, at, revision, outcome, note, name) VALUES (?, ?, ?, ?, ?, ?)",
        [alert.id, now.timestamp(), review.revision, review.outcome, review.note, review.name],
    )


def confirmations(db: sqlite3.Connection, alert_id: str | None = None) -> list[AlertReview]:
    """What the fraud stage must know of one alert, or of all that are confirmed."""
    condition = "alert_states.id = ?" if alert_id else "state = ?"
    rows = db.execute(
        f"""SELECT alert_states.id, key, state,
            (SELECT count(*) FROM reviews WHERE alert = alert_states.id)
        FROM alert_states JOIN deliveries ON deliveries.id = delivery WHERE {condition}""",
        [alert_id or "confirmed"],
    )
    return [
        AlertReview(
            id=derive_id("review", each, review_count),
            alert_id=each,
            delivery_key=key,
            confirmed=state == "confirmed",
        )
        for each, key, state, review_count in rows
    ]


def _alerts_where(db: sqlite3.Connection, rest: str, *values: object) -> list[ListedAlert]:
    return [
        ListedAlert(alert=Alert.model_validate_json(event), state=state)
        for event, state in db.execute(
            f"SELECT event, state FROM alert_states WHERE {rest}", values
        )
    ]
