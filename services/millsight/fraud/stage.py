"""Binds the fraud check to the revisions of deliveries, and to people's reviews of alerts."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TypeAlias

import structlog
from prometheus_client import Counter
from pydantic import AwareDatetime, BaseModel

from millsight.config.settings import Settings
from millsight.events.alerts import Alert, AlertReview, Verdict
from millsight.events.base import Topic, derive_id
from millsight.events.deliveries import Revision
from millsight.events.loads import Load
from millsight.events.manifests import Manifest
from millsight.events.species import SpeciesProfile, species_key
from millsight.fraud.cases import Case
from millsight.fraud.findings import Finding, reused_document
from millsight.fraud.repeats import DeliveredStacks
from millsight.fraud.species_check import SpeciesCheck
from millsight.fraud.suppliers import Suppliers, judged_load
from millsight.streams.messages import Message, Received
from millsight.streams.stage import Stage, State
from millsight.vision.reidentification import comparison, index

ALERTS = Counter("millsight_alerts", "Alerts raised and withdrawn.", ["finding", "status"])
VERDICTS = Counter("millsight_verdicts", "Verdicts on loads.", ["verdict"])

_FIRST_MANIFEST = "first-manifest"
_SWEEP_EVERY = timedelta(seconds=5)
_NEVER = datetime.max.replace(tzinfo=UTC)

Arrival: TypeAlias = tuple[Revision | AlertReview | None, datetime]


class Timestamp(BaseModel):
    at: AwareDatetime


class DocumentUses(BaseModel):
    declared_at: dict[str, AwareDatetime] = {}
    """By the key of the delivery."""

    @cached_property
    def first_key(self) -> str | None:
        return min(((at, key) for key, at in self.declared_at.items()), default=(0, None))[1]

    def note(self, key: str, at: datetime | None) -> None:
        first = self.first_key
        self.declared_at.pop(key, None)
        if first in (None, key) or (first and at and at <= self.declared_at[first]):
            del self.first_key
        if at:
            self.declared_at[key] = at


class FraudStage(Stage[Arrival]):
    name = "fraud"
    inputs = (Topic.DELIVERIES, Topic.REVIEWS)

    def __init__(
        self,
        settings: Settings,
        profile: SpeciesProfile | None,
        profile_of: Callable[[str], SpeciesProfile | None] = lambda version: None,
    ) -> None:
        """`profile` is of the model in use, and `profile_of` finds any other by its version."""
        self._settings, self._all_settings, self._profile_of = settings.fraud, settings, profile_of
        self._checks: dict[str, SpeciesCheck] = {}
        self._check = SpeciesCheck(profile, settings) if profile else None
        self._swept_at = datetime.min.replace(tzinfo=UTC)
        self._indexed: DeliveredStacks | None = None

    async def start(self) -> None:
        if self._check and (unknown := self._check.protected_but_unknown()):
            structlog.get_logger().warning("the model lacks protected species", species=unknown)
        await asyncio.to_thread(comparison.warm_up)
        await asyncio.to_thread(index.warm_up)

    def reconfigure(self, settings: Settings) -> None:
        self._all_settings = settings
        for check in filter(None, [self._check, *self._checks.values()]):
            check.set_groups(settings.species_groups)

    def prepare(self, message: Received) -> Arrival:
        if message.topic == Topic.REVIEWS:
            return message.parse(AlertReview), message.written_at
        is_for_history = message.headers.get("type") in ("answer", "recall")
        return None if is_for_history else message.parse(Revision), message.written_at

    def apply(self, prepared: Arrival, state: State) -> Iterable[Message]:
        match prepared:
            case Revision() as revision, at:
                return map(Message.of, self._take_revision(revision, at, state))
            case AlertReview() as review, _:
                return map(Message.of, self._take_review(review, state))
        return ()

    def tick(self, now: datetime, state: State) -> Iterable[Message]:
        if now - self._swept_at < _SWEEP_EVERY:
            return ()
        if now.date() != self._swept_at.date():
            oldest = now - timedelta(days=self._settings.remember_days)
            _forget_before(oldest, state)
            self._stacks(state).forget_old(now, oldest)
        self._swept_at = now
        wait = timedelta(minutes=self._settings.manifest_wait_minutes)
        return map(Message.of, list(self._stop_waiting(now - wait, state)))

    def finish(self, state: State) -> Iterable[Message]:
        return map(Message.of, list(self._stop_waiting(_NEVER, state)))

    def _check_for(self, load: Load) -> SpeciesCheck | None:
        """A load is judged by the error rates of the model that named its logs."""
        version = next(iter(load.species_models), None)
        if not version or (self._check and version == self._check.model_version):
            return self._check
        if version not in self._checks and (profile := self._profile_of(version)):
            self._checks[version] = SpeciesCheck(profile, self._all_settings)
        return self._checks.get(version, self._check)

    def _stacks(self, state: State) -> DeliveredStacks:
        """The index is built anew for a state that has been read back from a checkpoint."""
        if self._indexed is None or self._indexed.state is not state:
            self._indexed = DeliveredStacks(state, timedelta(days=self._settings.repeat_days))
        return self._indexed

    def _take_revision(
        self, revision: Revision, at: datetime, state: State
    ) -> list[Verdict | Alert]:
        delivery = revision.delivery
        case = state.get(f"case/{delivery.key}", Case) or Case(load_id="", changed_at=at)
        if delivery.version < case.version:
            return []
        document = _document_key(case)
        case.load_id, case.delivery_key = delivery.load_id, delivery.key
        case.version, case.changed_at = delivery.version, at
        state.put(f"case/{case.key}", case)
        manifest = delivery.manifest
        if delivery.lacks_history and case.manifest:
            manifest = case.manifest.corrected_by(manifest) if manifest else case.manifest
        self._note_manifest(case, manifest, state, has_wood=bool(revision.loads))

        concerned: set[str] = set()
        is_repeat = any(case.loads.get(each.load.kind) == each.load for each in revision.loads)
        for load in (each.load for each in revision.loads):
            case.loads[load.kind] = load
            if load.kind == "truck":
                concerned |= self._stacks(state).update(delivery, load, at)
        if document != _document_key(case):
            concerned |= _set_document_use(document, case, None, state)
            concerned |= _set_document_use(_document_key(case), case, at, state)
        supplier = case.manifest.supplier if case.manifest else None
        judged = judged_load(case, self._check_for)
        concerned |= Suppliers(state).update(case.key, supplier, judged)
        others = (state.get(f"case/{key}", Case) for key in sorted(concerned - {case.key}))
        # A source that is run again shows its results again, under the ids that they had.
        changed = self._review(case, state) or (case.standing() if is_repeat else [])
        return changed + [event for each in others if each for event in self._review(each, state)]

    def _note_manifest(
        self, case: Case, manifest: Manifest | None, state: State, *, has_wood: bool
    ) -> None:
        if manifest:
            if not _uses_manifests(state):
                state.put(_FIRST_MANIFEST, Timestamp(at=case.changed_at))
            state.delete(f"waiting/{case.key}")
        elif has_wood and (case.manifest or not case.loads):
            case.awaits_manifest, case.manifest_is_overdue = _uses_manifests(state), False
            state.put(f"waiting/{case.key}", Timestamp(at=case.changed_at))
        case.manifest = manifest

    def _take_review(self, review: AlertReview, state: State) -> list[Verdict | Alert]:
        if not (case := state.get(f"case/{review.delivery_key}", Case)):
            return []
        others = [each for each in case.confirmed_alert_ids if each != review.alert_id]
        case.confirmed_alert_ids = [*others, review.alert_id] if review.confirmed else others
        state.put(f"case/{case.key}", case)
        return [] if review.confirmed else self._review(case, state)

    def _stop_waiting(self, arrived_before: datetime, state: State) -> Iterator[Verdict | Alert]:
        for key in state.keys("waiting/"):
            arrival = state.get(key, Timestamp)
            case = state.get(key.replace("waiting/", "case/", 1), Case)
            if case and arrival and arrival.at <= arrived_before:
                state.delete(key)
                case.awaits_manifest, case.manifest_is_overdue = False, _uses_manifests(state)
                yield from self._review(case, state)

    def _review(self, case: Case, state: State) -> list[Verdict | Alert]:
        across_loads = (
            Suppliers(state).finding(case.key, self._settings),
            _document_finding(case, state),
            self._stacks(state).finding(case.key),
        )
        changed = case.review(
            self._check_for, self._settings, [each for each in across_loads if each]
        )
        state.put(f"case/{case.key}", case)
        for event in changed:
            if isinstance(event, Verdict):
                VERDICTS.labels(event.verdict).inc()
            elif event.status == "withdrawn" or event.revision == event.raised_in_revision:
                ALERTS.labels(event.finding, event.status).inc()
        return changed


def _uses_manifests(state: State) -> bool:
    return state.get(_FIRST_MANIFEST, Timestamp) is not None


def _document_key(case: Case) -> str | None:
    """Each supplier numbers its own documents."""
    manifest = None if case.is_void else case.manifest
    if not manifest or not manifest.document_number:
        return None
    names = (manifest.supplier or "", manifest.document_number)
    return f"document/{derive_id(*map(species_key, names))}"


def _document_finding(case: Case, state: State) -> Finding | None:
    key = _document_key(case)
    uses = (key and state.get(key, DocumentUses)) or DocumentUses()
    first = state.get(f"case/{uses.first_key or case.key}", Case)
    if not case.manifest or not first or first is case:
        return None
    # Until it has wood of its own, it may be a late correction of the first.
    if first.load_id == case.load_id and not case.loads:
        return None
    return reused_document(case.manifest, uses.declared_at[case.key], first.load_id)


def _set_document_use(key: str | None, case: Case, at: datetime | None, state: State) -> set[str]:
    """Note or forget that a delivery uses a document. Returns those whose finding may change."""
    if not key:
        return set()
    uses = state.get(key, DocumentUses) or DocumentUses()
    first_key = uses.first_key
    uses.note(case.key, at)
    if uses.declared_at:
        state.put(key, uses)
    else:
        state.delete(key)
    return set() if uses.first_key == first_key else set(uses.declared_at)


def _forget_before(limit: datetime, state: State) -> None:
    for key in state.keys("case/"):
        case = state.get(key, Case)
        if case and case.changed_at < limit:
            _set_document_use(_document_key(case), case, None, state)
            Suppliers(state).update(case.key, None, None)
            state.delete(f"waiting/{case.key}")
            state.delete(key)
