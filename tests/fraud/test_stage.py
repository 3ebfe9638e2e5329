import random
from datetime import timedelta
from typing import get_args

import pytest
from tests.fraud.sample_loads import NOON, load, manifest, profile

from millsight.config.settings import Settings
from millsight.events.alerts import Alert, Verdict
from millsight.events.base import Topic
from millsight.events.deliveries import Declaration, Delivery, RevisedLoad, Revision
from millsight.events.doubts import Doubt
from millsight.events.manifests import DeclaredField, Manifest
from millsight.fraud.stage import DocumentUses, FraudStage
from millsight.streams.messages import Received
from millsight.streams.state import State

HONEST = {"oak": 18, None: 2}
DISHONEST = {"oak": 12, "Pinus_sylvestris": 7, None: 1}


class Site:
    """The stage is restarted from its saved state before every message."""

    def __init__(self, **fraud):
        self._settings = Settings(fraud=fraud)
        self.state, self.now, self.verdicts = State(), NOON, []
        self._deliveries = {}

    def receive(self, *events):
        alerts = []
        for event in events:
            stage = self._restart(timedelta(seconds=1))
            revision = self._revision(event)
            value = revision.model_dump_json().encode()
            message = Received(
                revision.topic, "", value, partition=0, offset=0, written_at=self.now
            )
            alerts += self._alerts(stage.apply(stage.prepare(message), self.state))
        return alerts

    def wait(self, **time):
        return self._alerts(self._restart(timedelta(**time)).tick(self.now, self.state))

    def _revision(self, event):
        """As the volume stage would tell of a manifest or a load."""
        label, loads = event.load_id, []
        new = Delivery(first_label=label, load_id=label, news_at=self.now)
        delivery = self._deliveries.setdefault(label, new)
        if isinstance(event, Manifest):
            delivery.declarations.append(Declaration(manifest=event, at=self.now))
        else:
            loads = [RevisedLoad(load=event)]
        delivery.version += 1
        return Revision(id=label, delivery=delivery, loads=loads, at=self.now, cause="a test")

    def _restart(self, after):
        self.state, self.now = self.state.restarted(), self.now + after
        return FraudStage(self._settings, profile())

    def _alerts(self, messages):
        messages = list(messages)
        self.verdicts += [m.parse(Verdict) for m in messages if m.topic == Topic.VERDICTS]
        return [message.parse(Alert) for message in messages if message.topic == Topic.ALERTS]


def findings(alerts):
    return [(alert.load_id, alert.finding, alert.status) for alert in alerts]


@pytest.mark.parametrize("order", [1, -1])
def test_a_manifest_may_come_before_or_after_its_load(order):
    site = Site()
    [alert] = site.receive(*[manifest(supplier="A"), load(DISHONEST)][::order])
    assert alert.reason.startswith("Declared: oak. Seen: 12 oak, 7 Pinus sylvestris, 1 unknown.")
    assert alert.log_ids == [f"Pinus_sylvestris-{n}" for n in range(7)]
    assert (alert.species_model, alert.supplier, alert.at) == ("v1", "A", NOON)
    assert [verdict.verdict for verdict in site.verdicts] == ["suspect"]


def test_a_changed_species_group_holds_without_a_restart(monkeypatch):
    site, stage = Site(), FraudStage(Settings(species_groups={"mixed": ["oak"]}), profile())
    monkeypatch.setattr(site, "_restart", lambda after: stage)
    stage.reconfigure(Settings(species_groups={"mixed": ["oak", "Pinus sylvestris"]}))
    assert site.receive(Manifest(load_id="L1", species="mixed"), load(DISHONEST)) == []
    assert [verdict.verdict for verdict in site.verdicts] == ["consistent"]


def test_an_alert_is_raised_once_and_a_correction_withdraws_it():
    site = Site()
    [raised] = site.receive(manifest(), load(DISHONEST))
    assert site.receive(manifest(), load(DISHONEST, kind="conveyor")) == []
    assert site.receive(load(DISHONEST | {"oak": 13}, revision=2)) == []
    [withdrawn] = site.receive(manifest(["oak", "pine"]))
    assert (withdrawn.id, withdrawn.revision, withdrawn.status) == (raised.id, 2, "withdrawn")
    assert site.verdicts[-1].verdict == "consistent"


def test_a_repeated_load_repeats_the_very_same_alert():
    site = Site()
    assert site.receive(manifest(), load(DISHONEST)) == site.receive(load(DISHONEST)) != []


def test_another_models_answers_are_not_judged_by_this_ones_rates():
    site = Site()
    assert site.receive(manifest(), load(DISHONEST, species_models=["v0"])) == []
    assert site.verdicts[0].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("declared", "seen", "found"),
    [
        ({"log_count": 21, "stacks": 1}, {}, []),
        ({"log_count": 40, "stacks": 1}, {}, ["count"]),
        ({"log_count": 40, "stacks": 2}, {}, []),
        ({"log_count": 40, "log_lengths_m": [4, 5]}, {"stacks": 2}, ["count"]),
        ({"log_count": 40}, {}, []),
        ({"log_count": 10}, {}, ["count"]),
        ({"log_count": 10}, {"stacks": 2}, ["count"]),
        ({"log_count": 10}, {"stacks": 2, "face": {"unjoined": True}}, []),
        ({"log_count": 16, "stacks": 2}, {"stacks": 2, "face": {"unjoined": True}}, ["count"]),
        ({"log_count": 16}, {"face": {"unjoined": True, "overlap_log_count": 3}}, []),
        ({"log_count": 40, "stacks": 1}, {"face": {"faulty_frames": 1}}, []),
        ({"log_count": 40, "stacks": 1}, {"face": {"cut_count": 1}}, []),
        ({"log_count": 40, "stacks": 1}, {"doubts": [Doubt(code="cut_off", message="look")]}, []),
        ({"log_count": 40, "stacks": 1}, {"kind": "conveyor"}, []),
        ({"volume_m3": 30, "stacks": 1}, {}, []),
        ({"volume_m3": 30, "stacks": 1}, {"volume_m3": 20}, ["volume"]),
        ({"volume_m3": 30, "stacks": 1}, {"volume_m3": 20, "volume_interval_m3": (12, 28)}, []),
    ],
)
def test_quantities_count_only_when_the_whole_load_was_seen(declared, seen, found):
    site = Site()
    alerts = site.receive(manifest(**declared), load(HONEST, **seen))
    assert [alert.finding for alert in alerts] == found
    if found:
        assert site.verdicts[-1].verdict == "suspect"
    elif declared.get("log_count") in (10, 40):
        assert site.verdicts[-1].verdict == "inconclusive"
        assert site.verdicts[-1].reason.startswith("Count not checked")


def test_a_stack_with_no_logs_seen_is_no_short_load():
    assert Site().receive(manifest(log_count=40, stacks=1), load({})) == []


@pytest.mark.parametrize("kind", ["truck", "conveyor"])
@pytest.mark.parametrize(
    "unread", [{"incomplete": True}, *({"unreadable": [name]} for name in get_args(DeclaredField))]
)
def test_a_manifest_that_was_not_read_whole_is_never_consistent(kind, unread):
    site = Site()
    site.receive(manifest(log_count=20), load(HONEST, kind=kind), manifest(log_count=20, **unread))
    assert [verdict.verdict for verdict in site.verdicts] == ["consistent", "inconclusive"]
    assert "could not be read" in site.verdicts[-1].reason


def test_a_conveyor_with_no_gate_is_not_consistent_with_twice_its_volume():
    site = Site()
    site.receive(manifest(volume_m3=40), load(HONEST, kind="conveyor", volume_m3=20))
    assert site.verdicts[-1].reason.startswith("Volume not checked")


def test_a_load_with_a_doubt_is_never_consistent():
    site = Site()
    site.receive(manifest(), load(HONEST))
    site.receive(load(HONEST, doubts=[Doubt(code="aslant", message="look")], revision=2))
    assert [verdict.verdict for verdict in site.verdicts] == ["consistent", "inconclusive"]


@pytest.mark.parametrize(("log_count", "alerts"), [(None, 0), (100, 0), (30, 1)])
def test_shares_accuse_on_a_conveyor_only_when_all_of_the_load_has_passed(log_count, alerts):
    shares = [{"species": "oak", "share": 0.7}, {"species": "pine", "share": 0.3}]
    pine = load({"Pinus_sylvestris": 30}, kind="conveyor")
    assert len(Site().receive(manifest(shares, log_count=log_count), pine)) == alerts


def test_protected_wood_waits_for_a_manifest_that_may_declare_it(tmp_path):
    (tmp_path / "list.csv").write_text("species\nDalbergia\n")
    site = Site(protected=tmp_path / "list.csv")
    loads = [load({"Dalbergia_nigra": 20}, name, "conveyor") for name in ("L2", "L3")]
    assert site.receive(manifest(), *loads, manifest("rosewood", "L2")) == []
    assert findings(site.wait(minutes=31)) == [("L3", "protected_species", "raised")]


def test_a_document_number_covers_one_load_of_its_supplier():
    site = Site()
    first = manifest(load_id="L9", supplier="A", document="d-1")
    others = [manifest(load_id=name, supplier="B", document="n/a") for name in ("L3", "L4")]
    assert site.receive(first, first, *others, manifest(supplier="B", document="D-1")) == []
    again = manifest(load_id="L2", supplier="a", document="D-1")
    assert findings(site.receive(again)) == [("L2", "document", "raised")]
    corrected = manifest(load_id="L9", supplier="A", document="D-2")
    assert findings(site.receive(corrected)) == [("L2", "document", "withdrawn")]


def test_a_missing_manifest_is_reported_after_a_wait_once_the_site_uses_manifests():
    site = Site()
    assert site.receive(load(HONEST, "L0")) == site.wait(hours=1) == []
    site.receive(manifest(), load(HONEST, "L2"), load(HONEST, "belt", kind="conveyor"))
    assert site.wait(minutes=29) == []
    assert findings(site.wait(minutes=2)) == [("L2", "no_manifest", "raised")]
    assert site.wait(hours=1) == []
    assert findings(site.receive(manifest(load_id="L2"))) == [("L2", "no_manifest", "withdrawn")]


def test_old_loads_are_forgotten():
    site = Site()
    site.receive(manifest(document="D-1"), load(HONEST))
    site.wait(days=401)
    assert list(site.state.keys()) == ["first-manifest"]


@pytest.mark.parametrize("place", range(3))
def test_the_evidence_is_the_same_wherever_a_replay_puts_the_manifest(place):
    belt = load({"Pinus_sylvestris": 20}, kind="conveyor")
    events = [load(DISHONEST), belt.model_copy(update={"ended_at": NOON + timedelta(hours=1)})]
    events.insert(place, manifest())
    [alert] = Site().receive(*events)
    assert (alert.at, len(alert.log_ids)) == (NOON, 7)


def test_the_first_user_of_a_document_is_known_as_users_come_and_go():
    chance, uses, start = random.Random(0), DocumentUses(), NOON
    for _ in range(500):
        at = chance.choice([None, start + timedelta(hours=chance.randrange(4))])
        uses.note(chance.choice("abcd"), at)
        read_back = DocumentUses.model_validate_json(uses.model_dump_json())
        assert uses.first_key == read_back.first_key
