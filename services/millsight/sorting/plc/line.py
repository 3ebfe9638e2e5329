"""One sorting line, as the registers that its PLC reads and writes."""

import threading
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import partial

import structlog
from prometheus_client import Counter

from millsight.config.sorting import PlcSettings
from millsight.events.logs import Decision
from millsight.events.species import species_key
from millsight.sorting.decision_store import DecisionStore
from millsight.sorting.plan import SortPlan
from millsight.sorting.plc.offers import GREATEST_VALUE, Handshake, Offer, PhotoEye, Reason

log = structlog.get_logger()

PLC_TRIGGERS = Counter("millsight_plc_triggers", "Photo-eye triggers, by answer", ["reason"])

SPECIES_WITHOUT_CODE = GREATEST_VALUE


class PlcRegister(IntEnum):
    HEARTBEAT = 0
    VALID = 1
    SEQUENCE = 2
    BIN = 3
    REASON = 4
    DIAMETER_MM = 5
    SPECIES_CODE = 6
    AGE_MS = 7
    LOG_NUMBER_ECHO = 8
    ACKNOWLEDGE = 9
    LOG_NUMBER = 10
    TRIGGER_AGE_MS = 11


class Line:
    """Safe on any thread. Times are on the monotonic clock."""

    def __init__(
        self, unit: int, settings: PlcSettings, store: DecisionStore, plan: Callable[[], SortPlan]
    ) -> None:
        self._unit = unit
        self._plan = plan
        self._species_codes = {species_key(n): code for n, code in settings.species_codes.items()}
        self._eye = PhotoEye(settings.photo_eye) if settings.photo_eye else None
        sequence, log_number = f"sequence {unit}", f"log number {unit}"
        self._handshake = Handshake(store.counter(sequence), partial(store.set_counter, sequence))
        self._log_number = store.counter(log_number)
        self._save_log_number = partial(store.set_counter, log_number)
        self._heartbeat = 0
        self._lock = threading.Lock()

    def offer(self, decision: Decision, decided_s: float) -> None:
        """An expired decision is never shown, but uses up its sequence number."""
        plan = self._plan()
        crossed_s = decided_s - decision.latency_ms / 1000
        if decision.expired or decision.bin is None:
            offer = Offer(plan.default_bin, Reason.LATE, crossed_s, expires_s=crossed_s)
        else:
            offer = Offer(
                decision.bin,
                Reason.RULE_FITS if decision.rule else Reason.NO_RULE_FITS,
                crossed_s,
                expires_s=crossed_s + plan.deadline_ms / 1000,
                diameter_mm=_clipped(decision.diameter_mm or 0),
                species_code=self._species_code(decision.species),
            )
        with self._lock:
            (self._eye.see_log if self._eye else self._handshake.add)(offer)

    def beat(self, now_s: float) -> None:
        """Tell the PLC that logs are being read. It also lets go of what no PLC collects."""
        with self._lock:
            self._heartbeat = (self._heartbeat + 1) % (GREATEST_VALUE + 1)
            self._answer_triggers(now_s)
            self._handshake.withdraw_expired(now_s)

    def read(self, now_s: float) -> dict[PlcRegister, int]:
        """The registers that only we write, all of one moment."""
        with self._lock:
            self._answer_triggers(now_s)
            shown = self._handshake.show(now_s)
            sequence, offer = shown or (self._handshake.sequence, None)
            return {
                PlcRegister.HEARTBEAT: self._heartbeat,
                PlcRegister.VALID: int(offer is not None),
                PlcRegister.SEQUENCE: sequence,
                PlcRegister.BIN: offer.bin if offer else self._plan().default_bin,
                PlcRegister.REASON: offer.reason if offer else 0,
                PlcRegister.DIAMETER_MM: offer.diameter_mm if offer else 0,
                PlcRegister.SPECIES_CODE: offer.species_code if offer else 0,
                PlcRegister.AGE_MS: _clipped(1000 * (now_s - offer.crossed_s)) if offer else 0,
                PlcRegister.LOG_NUMBER_ECHO: offer.log_number if offer else 0,
            }

    def write(self, values: Mapping[int, int], now_s: float) -> bool:
        """Take the values of one request. Refuses a trigger if there is no photo-eye."""
        log_number = values.get(PlcRegister.LOG_NUMBER)
        if log_number and not self._eye:
            return False
        with self._lock:
            if PlcRegister.ACKNOWLEDGE in values:
                self._handshake.acknowledge(values[PlcRegister.ACKNOWLEDGE])
            # Many PLCs write their outputs every cycle: only a change is a trigger.
            if self._eye and log_number is not None and log_number != self._log_number:
                self._save_log_number(log_number)
                self._log_number = log_number
                if log_number:
                    age_s = values.get(PlcRegister.TRIGGER_AGE_MS, 0) / 1000
                    self._eye.trigger(log_number, now_s - age_s)
        return True

    def _answer_triggers(self, now_s: float) -> None:
        for answer in self._eye.answers(now_s, self._plan()) if self._eye else ():
            self._handshake.add(answer)
            reason = answer.reason.name.lower()
            PLC_TRIGGERS.labels(reason).inc()
            if answer.reason > Reason.NO_RULE_FITS:
                log.warning(
                    "a trigger gets the default bin",
                    unit=self._unit,
                    log_number=answer.log_number,
                    reason=reason,
                )

    def _species_code(self, species: str | None) -> int:
        return self._species_codes.get(species_key(species), SPECIES_WITHOUT_CODE) if species else 0


def _clipped(value: float) -> int:
    return min(max(round(value), 0), GREATEST_VALUE)
