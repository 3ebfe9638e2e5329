"""A supplier's recent loads, judged together: a swap too small for one load to prove.

The supplier's loads share stands, so the model's error rate on them is one draw from a beta
distribution, and more loads do not average it away. The test is also repeated after every load. So
an alert is judged by its chance of coming at any time in a hundred honest loads.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import AwareDatetime, BaseModel
from scipy.special import bdtrc, betaincinv

from millsight.config.fraud import FraudSettings
from millsight.events.base import derive_id
from millsight.events.loads import Load
from millsight.events.species import species_key
from millsight.fraud.cases import Case
from millsight.fraud.excess import Rate, odds_in_words
from millsight.fraud.findings import Finding, seen_in
from millsight.fraud.names import in_words
from millsight.fraud.species_check import SpeciesCheck, Undeclared
from millsight.streams.state import State

RECENT_LOADS = 12

_LEAST_LOADS_WITH_SWAPS = 4
_MOST_SHARE_OF_A_LOAD = 0.25
"""A larger swap is that load's own alert, and must not make the others look steady."""
_EVIDENCE_LOGS = 3
_INDEPENDENT_TESTS = 20
"""Independent tests that are as likely to raise an alert as 100 overlapping ones."""
_TAIL_EDGES = np.geomspace(1, 1e-7, 200)


class JudgedLoad(BaseModel):
    key: str
    load_id: str
    at: AwareDatetime
    undeclared: Undeclared
    log_ids: list[str] = []
    alerted: bool = False
    """Later loads are judged afresh, so that the same ones do not raise a second alert."""


class SupplierRecord(BaseModel):
    loads: list[JudgedLoad] = []

    def judge(self, key: str, settings: FraudSettings) -> Finding | None:
        """What this load and those just before it show."""
        recent: list[JudgedLoad] = []
        for load in self.loads:
            recent = [*recent[1 - RECENT_LOADS :], load]
            if load.key == key:
                finding = steady_swap(recent, settings)
                load.alerted = finding is not None
                return finding
            if load.alerted:
                recent = []
        return None


class _SupplierOf(BaseModel):
    record_key: str


def judged_load(case: Case, check_for: Callable[[Load], SpeciesCheck | None]) -> JudgedLoad | None:
    """The gate and the conveyor see the same logs, so only the one that named more counts."""
    judged = []
    for load in case.loads.values():
        check, manifest = check_for(load), case.manifest_of(load)
        if not check or not manifest or load.species_models != [check.model_version]:
            continue
        if undeclared := check.undeclared(manifest, seen_in(load)):
            tallies = (tally for tally in load.species_mix if tally.species in undeclared.counts)
            judged.append(
                JudgedLoad(
                    key=case.key,
                    load_id=case.load_id,
                    at=load.booked_at,
                    undeclared=undeclared,
                    log_ids=[each for tally in tallies for each in tally.log_ids][:_EVIDENCE_LOGS],
                )
            )
    return max(judged, key=lambda each: each.undeclared.named, default=None)


def steady_swap(loads: Sequence[JudgedLoad], settings: FraudSettings) -> Finding | None:
    tallies = [load.undeclared for load in loads]
    named = np.array([tally.named for tally in tallies])
    counts = np.array([sum(tally.counts.values()) for tally in tallies])
    if np.count_nonzero(counts) < max(_LEAST_LOADS_WITH_SWAPS, len(loads) / 3):
        return None
    steady = int(np.minimum(counts, np.ceil(_MOST_SHARE_OF_A_LOAD * named)).sum())
    usual = float(np.average([tally.usual_rate for tally in tallies], weights=named))
    # The more species the loads hold, the more validation pictures stand behind the usual rate.
    pictures = {name: n for tally in tallies for name, n in tally.validation_pictures.items()}
    correlation = settings.supplier_shared_error + 1 / (sum(pictures.values()) + 1)
    correlation += max(tally.unseen_error for tally in tallies)
    chance = _chance_at_some_time(steady, int(named.sum()), Rate(usual, min(correlation, 0.9)))
    if (
        chance > settings.false_alarm_rate
        or steady / named.sum() - usual < settings.least_steady_share
    ):
        return None
    seen = sum((Counter(tally.counts) for tally in tallies), Counter[str]())
    return Finding(
        "steady_swap",
        loads[-1].at,
        f"the species of this supplier's {len(loads)} loads, {loads[0].load_id} to "
        f"{loads[-1].load_id}",
        f"{counts.sum()} of their {named.sum()} named logs look like an undeclared species "
        f"({in_words(f'{count} {name}' for name, count in seen.most_common(4))})",
        f"They are in {np.count_nonzero(counts)} of the loads, and the model's usual errors would "
        f"give {usual * named.sum():.1f}. The chance that an honest supplier shows this within 100 "
        f"loads is {odds_in_words(chance)}.",
        [log_id for load in reversed(loads) for log_id in load.log_ids],
        tallies[-1].model_version,
    )


def _chance_at_some_time(count: int, total: int, honest: Rate) -> float:
    tails = np.sqrt(_TAIL_EDGES[1:] * _TAIL_EDGES[:-1])
    rates = betaincinv(*honest.shape, 1 - tails)
    at_some_time = 1 - (1 - bdtrc(count - 1, total, rates)) ** _INDEPENDENT_TESTS
    return float(-np.diff(_TAIL_EDGES) @ at_some_time)


class Suppliers:
    """The records in a stage's state."""

    def __init__(self, state: State) -> None:
        self._state = state

    def update(self, key: str, supplier: str | None, load: JudgedLoad | None) -> set[str]:
        """Note or forget a delivery. Returns the others whose alerts may rest on it."""
        concerned, earlier = set[str](), None
        if own := self._state.get(f"supplier-of/{key}", _SupplierOf):
            record = self._record(own.record_key)
            if earlier := next((each for each in record.loads if each.key == key), None):
                at = record.loads.index(earlier)
                concerned = {e.key for e in record.loads[at + 1 : at + RECENT_LOADS] if e.alerted}
                del record.loads[at]
            self._keep(own.record_key, record)
            self._state.delete(f"supplier-of/{key}")
        if supplier and load:
            record_key = f"supplier/{derive_id(species_key(supplier))}"
            record = self._record(record_key)
            load.at = earlier.at if earlier else load.at
            record.loads = sorted([*record.loads, load], key=lambda each: (each.at, each.key))
            self._keep(record_key, record)
            self._state.put(f"supplier-of/{key}", _SupplierOf(record_key=record_key))
        return concerned

    def finding(self, key: str, settings: FraudSettings) -> Finding | None:
        if not (own := self._state.get(f"supplier-of/{key}", _SupplierOf)):
            return None
        record = self._record(own.record_key)
        finding = record.judge(key, settings)
        self._keep(own.record_key, record)
        return finding

    def _record(self, record_key: str) -> SupplierRecord:
        return self._state.get(record_key, SupplierRecord) or SupplierRecord()

    def _keep(self, record_key: str, record: SupplierRecord) -> None:
        if record.loads:
            self._state.put(record_key, record)
        else:
            self._state.delete(record_key)
