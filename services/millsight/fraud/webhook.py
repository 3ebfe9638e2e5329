"""Posts each alert to the user's webhook. The outbox is stage state, so it survives a restart."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
from prometheus_client import Counter
from pydantic import AwareDatetime, BaseModel, Field

from millsight.config.settings import Settings
from millsight.errors import UsageError
from millsight.events.alerts import Alert
from millsight.events.base import Topic
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.telemetry import health

POSTS = Counter("millsight_webhook_posts", "Attempts to post an alert.", ["outcome"])

_TIMEOUT_S = 10
_LONGEST_PAUSE_S = 300


class Sent(BaseModel):
    revision: int
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class WebhookStage(Stage[Alert]):
    name = "webhook"
    inputs = (Topic.ALERTS,)

    def __init__(self, settings: Settings) -> None:
        if settings.fraud.webhook is None:
            raise UsageError("the webhook stage needs fraud.webhook in the settings")
        self._address = str(settings.fraud.webhook.get_secret_value())
        # A slow receiver holds this thread, and none of the runner's.
        self._sender = ThreadPoolExecutor(1, "webhook")
        self._posting: tuple[Alert, Future[str | None]] | None = None
        self._failures = 0
        self._last_refused = ""
        self._retry_at = self._swept_at = datetime.min.replace(tzinfo=UTC)
        self._memory = timedelta(days=settings.fraud.remember_days)

    async def stop(self) -> None:
        self._sender.shutdown(wait=False)

    def prepare(self, message: Received) -> Alert:
        return message.parse(Alert)

    def apply(self, prepared: Alert, state: State) -> Iterable[Message]:
        known = state.get(f"outbox/{prepared.id}", Alert) or state.get(f"sent/{prepared.id}", Sent)
        if not known or prepared.revision > known.revision:
            state.put(f"outbox/{prepared.id}", prepared)
        return ()

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        if self._posting and self._posting[1].done():
            self._settle(now, state)
        if not self._posting and now >= self._retry_at:
            self._post_next(state)
        if now.date() != self._swept_at.date():
            self._swept_at = now
            _forget_sent_before(now - self._memory, state)
        return ()

    def finish(self, state: State) -> Iterable[Message]:
        """Deliver what can be delivered now; the rest waits for the next run."""
        while self._posting or self._post_next(state):
            if not self._settle(datetime.now(UTC), state):
                break
        return ()

    def _post_next(self, state: State) -> bool:
        # In turn, so that one alert which the receiver refuses does not hold up the others.
        keys = sorted(state.keys("outbox/"), key=lambda key: key <= self._last_refused)
        if keys and (alert := state.get(keys[0], Alert)):
            self._posting = alert, self._sender.submit(self._post, alert)
        return self._posting is not None

    def _settle(self, now: datetime, state: State) -> bool:
        """Wait for the post in flight, and return whether it was delivered."""
        assert self._posting
        (alert, outcome), self._posting = self._posting, None
        key, problem = f"outbox/{alert.id}", outcome.result()
        POSTS.labels("failed" if problem else "delivered").inc()
        if problem:
            self._retry_at = now + timedelta(seconds=min(2**self._failures, _LONGEST_PAUSE_S))
            self._failures += 1
            self._last_refused = key
            remedy = "Check the system that receives alerts, and the address in fraud.webhook."
            health.report("webhook", f"{problem}; alerts are kept and tried again", remedy)
            return False
        self._failures = 0
        health.clear("webhook")
        state.put(f"sent/{alert.id}", Sent(revision=alert.revision, at=now))
        if state.get(key, Alert) == alert:
            state.delete(key)
        return True

    def _post(self, alert: Alert) -> str | None:
        """Returns what went wrong, without the address and its token."""
        headers = {"Idempotency-Key": f"{alert.id}-{alert.revision}"}
        content = alert.model_dump(mode="json")
        try:
            response = httpx.post(self._address, json=content, headers=headers, timeout=_TIMEOUT_S)
        except httpx.HTTPError as error:
            return f"no answer ({type(error).__name__})"
        return None if response.is_success else f"it answered {response.status_code}"


def _forget_sent_before(limit: datetime, state: State) -> None:
    for key in state.keys("sent/"):
        if (sent := state.get(key, Sent)) and sent.at < limit:
            state.delete(key)
