"""What every route is given: the stage, the way into the stream, and a way to draw a page."""

import asyncio
import sqlite3
import time
import uuid
from collections.abc import Callable, Hashable, Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, Response
from fastapi.sse import EventSourceResponse

from millsight.config.settings import Settings
from millsight.dashboard.accounts import Accounts
from millsight.dashboard.history.alerts import count_alerts
from millsight.dashboard.history.deliveries import find_delivery, with_measurements
from millsight.dashboard.people import LOCAL_USER, Person
from millsight.dashboard.periods import Period, today
from millsight.dashboard.setup import Commissioner
from millsight.dashboard.species import SpeciesTrainer
from millsight.dashboard.stage import DashboardStage
from millsight.dashboard.web.feeds import Feeds
from millsight.dashboard.web.lock import Lock
from millsight.dashboard.web.templates import load_templates
from millsight.errors import InputError
from millsight.events.base import CameraKind
from millsight.events.corrections import Change, Correction, Merge
from millsight.events.deliveries import Answer, CorrectionRequest
from millsight.streams.messages import Message
from millsight.streams.publisher import Publisher
from millsight.telemetry import health

PUBLISH_TIMEOUT_S = 60
ANSWER_TIMEOUT_S = 30

T = TypeVar("T")
Gather = Callable[[sqlite3.Connection], Mapping[str, Any]]


class Site:
    def __init__(
        self,
        stage: DashboardStage,
        publisher: Publisher,
        species_trainer: SpeciesTrainer,
        commissioner: Commissioner,
        accounts: Accounts,
    ) -> None:
        self.stage = stage
        self.history = stage.history
        self.zone = stage.settings.dashboard.time_zone
        self.publisher = publisher
        self.species_trainer = species_trainer
        self.commissioner = commissioner
        self.accounts = accounts
        self.lock = Lock(accounts)
        self.sending_photos = asyncio.Lock()
        """One upload at a time: its pixels can take hundreds of MB, and its frames must not mix."""
        self.calling = asyncio.Lock()
        """Loads are opened and closed in turn, so that the stream and the history agree."""
        self.feeds = Feeds(lambda: stage.stopped)
        self._templates = load_templates(stage.settings)

    @property
    def settings(self) -> Settings:
        """Cameras and the sort plan may change at any time."""
        return self.stage.settings

    def period(self, last_day: date | None, days: int = 1) -> Period:
        """By default it ends today."""
        return Period(last_day or today(self.zone), days, self.zone)

    def page(
        self, request: Request, template: str, gather: Gather, *tables: str, ticking: bool = False
    ) -> Response:
        """The page; or, asked for server-sent events, the page each time that it changes.

        It can change when one of `tables` does, at midnight, or, if `ticking`, at any time.
        """
        person: Person = request.state.person

        def draw(signed_in: Person | None = None) -> str:
            with self.history.reading() as db:
                context = {"alert_counts": count_alerts(db), **gather(db)}
            page = self._templates.get_template(template)
            frame = {"url": request.url, "problems": health.everywhere(), "signed_in": signed_in}
            return page.render(context, **frame, may=person.may)

        def version() -> Hashable:
            changes = [self.stage.changes[table] for table in ("alerts", "settings", *tables)]
            now = int(time.monotonic()) if ticking else today(self.zone)
            return *changes, *health.everywhere(), now

        if "text/event-stream" not in request.headers.get("accept", ""):
            return HTMLResponse(draw(None if person == LOCAL_USER else person))
        # It is drawn once for all who have the role, so without anybody's name.
        address = f"{person.role} {request.url.path}?{request.url.query}"
        events = self.feeds.follow(
            address, version, draw, lambda: self.lock.holder(request) == person
        )
        return EventSourceResponse(events, headers={"x-accel-buffering": "no"})

    async def publish(self, message: Message) -> None:
        try:
            await asyncio.wait_for(self.publisher.publish(message), PUBLISH_TIMEOUT_S)
        except TimeoutError:
            raise HTTPException(503, "the stream is not taking messages; send it later") from None

    async def correct(
        self,
        delivery_id: str,
        kind: CameraKind,
        change: Change,
        *,
        by: str,
        reason: str = "",
        revision: int | None = None,
    ) -> None:
        """Returns once the history has the result, or raises InputError if it is refused."""
        correction = Correction(
            id=uuid.uuid4().hex[:24],
            kind=kind,
            change=change,
            by=by,
            at=datetime.now(UTC),
            reason=reason,
            revision=revision,
        )
        request = await asyncio.to_thread(self._request, delivery_id, correction)
        answers: asyncio.Queue[Answer] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        self.stage.awaited[correction.id] = lambda answer: loop.call_soon_threadsafe(
            answers.put_nowait, answer
        )
        try:
            await self.publish(request)
            answer = await asyncio.wait_for(answers.get(), ANSWER_TIMEOUT_S)
        except TimeoutError:
            later = "the correction is stored, and will be applied when the volume stage is back"
            raise HTTPException(202, later) from None
        finally:
            del self.stage.awaited[correction.id]
        if answer.refusal:
            raise InputError(answer.refusal)

    def _request(self, delivery_id: str, correction: Correction) -> Message:
        """The records ride along, since the volume stage forgets a delivery after some weeks."""
        change = correction.change
        wanted = [delivery_id, change.delivery_id] if isinstance(change, Merge) else [delivery_id]
        with self.history.reading() as db:
            deliveries = [found(find_delivery(db, each), "delivery") for each in wanted]
            stored = [with_measurements(db, delivery) for delivery in deliveries]
        return Message.of(CorrectionRequest(id=correction.id, correction=correction, stored=stored))

    def plain_page(self, template: str, status: int = 200, **context: object) -> Response:
        """A page that shows nothing of the mill, so anyone may see it."""
        return HTMLResponse(self._templates.get_template(template).render(context), status)


def found(record: T | None, noun: str, place: str = "history") -> T:
    if record is None:
        raise HTTPException(404, f"there is no such {noun} in the {place}")
    return record


async def _site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site_of)]
