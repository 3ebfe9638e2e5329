"""Binds the fraud check to the loads and manifests topics."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

import structlog
from prometheus_client import Counter
from pydantic import AwareDatetime, BaseModel

from millsight.config.settings import Settings
from millsight.events.alerts import Alert, Verdict
from millsight.events.base import Topic, derive_id
from millsight.events.loads import Load
from millsight.events.manifests import Manifest
from millsight.events.species import SpeciesProfile, species_key
from millsight.fraud.cases import Case
from millsight.fraud.species_check import SpeciesCheck
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State

ALERTS = Counter("millsight_alerts", "Alerts raised and withdrawn.", ["finding", "status"])
VERDICTS = Counter("millsight_verdicts", "Verdicts on loads.", ["verdict"])

_FIRST_MANIFEST = "first-manifest"
_SWEEP_EVERY = timedelta(seconds=5)
_NEVER = datetime.max.replace(tzinfo=UTC)

Arrival = tuple[Load | Manifest, datetime]


class Moment(BaseModel):
    at: AwareDatetime


class DocumentUses(BaseModel):
    declared_at: dict[str, AwareDatetime] = {}
    """By load."""


class FraudStage(Stage[Arrival]):
    name = "fraud"
    inputs = (Topic.MANIFESTS, Topic.LOADS)

    def __init__(self, settings: Settings, profile: SpeciesProfile | None) -> None:
        self._settings = settings.fraud
        self._check = SpeciesCheck(profile, settings) if profile else None
        self._swept_at = datetime.min.replace(tzinfo=UTC)

    async def start(self) -> None:
        if self._check and (unknown := self._check.protected_but_unknown()):
            structlog.get_logger().warning("the model lacks protected species", species=unknown)

    def prepare(self, message: Received) -> Arrival:
        event = message.parse(Load) if message.topic == Topic.LOADS else message.parse(Manifest)
        return event, message.written_at

    def apply(self, prepared: Arrival, state: State) -> Iterable[Message]:
        event, at = prepared
        case = state.get(f"case/{event.load_id}", Case) or Case(
            load_id=event.load_id, changed_at=at
        )
        case.changed_at = at
        state.put(f"case/{event.load_id}", case)
        if isinstance(event, Load):
            return map(Message.of, self._take_load(case, event, state))
        return map(Message.of, self._take_manifest(case, event, state))

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        if now - self._swept_at < _SWEEP_EVERY:
            return ()
        if now.date() != self._swept_at.date():
            _forget_before(now - timedelta(days=self._settings.remember_days), state)
        self._swept_at = now
        wait = timedelta(minutes=self._settings.manifest_wait_minutes)
        return map(Message.of, list(self._stop_waiting(now - wait, state)))

    def finish(self, state: State) -> Iterable[Message]:
        return map(Message.of, list(self._stop_waiting(_NEVER, state)))

    def _take_load(self, case: Case, load: Load, state: State) -> list[Verdict | Alert]:
        if not case.loads and not case.manifest:
            case.awaits_manifest = _uses_manifests(state)
            state.put(f"waiting/{case.load_id}", Moment(at=case.changed_at))
        earlier = case.loads.get(load.kind)
        if not earlier or load.revision >= earlier.revision:
            case.loads[load.kind] = load
        # A source that is run again shows its results again, under the ids that they had.
        return self._review(case, state) or (case.standing() if load == earlier else [])

    def _take_manifest(self, case: Case, manifest: Manifest, state: State) -> list[Verdict | Alert]:
        if not _uses_manifests(state):
            state.put(_FIRST_MANIFEST, Moment(at=case.changed_at))
        state.delete(f"waiting/{case.load_id}")
        concerned = {case.load_id}
        if _document_key(case.manifest) != _document_key(manifest):
            concerned |= _set_document_use(case.manifest, None, state)
            concerned |= _set_document_use(manifest, case.changed_at, state)
        case.manifest = manifest
        cases = (state.get(f"case/{load_id}", Case) for load_id in sorted(concerned))
        return [event for each in cases if each for event in self._review(each, state)]

    def _stop_waiting(self, arrived_before: datetime, state: State) -> Iterator[Verdict | Alert]:
        for key in state.keys("waiting/"):
            arrival = state.get(key, Moment)
            case = state.get(key.replace("waiting/", "case/", 1), Case)
            if case and arrival and arrival.at <= arrived_before:
                state.delete(key)
                case.awaits_manifest, case.manifest_is_overdue = False, _uses_manifests(state)
                yield from self._review(case, state)

    def _review(self, case: Case, state: State) -> list[Verdict | Alert]:
        key = _document_key(case.manifest)
        uses = (key and state.get(key, DocumentUses)) or DocumentUses()
        _, first = min(((at, load) for load, at in uses.declared_at.items()), default=(0, None))
        case.document_first_used_on = None if first == case.load_id else first
        changed = case.review(self._check, self._settings)
        state.put(f"case/{case.load_id}", case)
        for event in changed:
            if isinstance(event, Alert):
                ALERTS.labels(event.finding, event.status).inc()
            else:
                VERDICTS.labels(event.verdict).inc()
        return changed


def _uses_manifests(state: State) -> bool:
    return state.get(_FIRST_MANIFEST, Moment) is not None


def _document_key(manifest: Manifest | None) -> str | None:
    """Each supplier numbers its own documents."""
    # "none", "n/a" and 0 fill the cell and number nothing.
    if not manifest or not manifest.document or not re.search("[1-9]", manifest.document):
        return None
    names = (manifest.supplier or "", manifest.document)
    return f"document/{derive_id(*map(species_key, names))}"


def _set_document_use(manifest: Manifest | None, at: datetime | None, state: State) -> set[str]:
    """Note or forget that a load uses its document. Returns the loads that use it now."""
    if not manifest or not (key := _document_key(manifest)):
        return set()
    uses = state.get(key, DocumentUses) or DocumentUses()
    uses.declared_at.pop(manifest.load_id, None)
    if at:
        uses.declared_at[manifest.load_id] = at
    if uses.declared_at:
        state.put(key, uses)
    else:
        state.delete(key)
    return set(uses.declared_at)


def _forget_before(limit: datetime, state: State) -> None:
    for key in state.keys("case/"):
        case = state.get(key, Case)
        if case and case.changed_at < limit:
            _set_document_use(case.manifest, None, state)
            state.delete(f"waiting/{case.load_id}")
            state.delete(key)
