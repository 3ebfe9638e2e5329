import pytest

from millsight.events.schema import EVENTS
from millsight.simulator.mill import deliver


def test_the_demo_counts_every_log_and_catches_only_the_dishonest_load(millsight, tmp_path):
    finished = millsight("demo", "--once", "--json", MILLSIGHT_DATA_DIR=str(tmp_path / "real"))
    assert "simulated" in finished.stderr
    assert list(tmp_path.iterdir()) == []

    events = [EVENTS.validate_json(line) for line in finished.stdout.splitlines()]
    loads = {(event.load_id, event.kind): event for event in events if event.type == "load"}
    deliveries = [deliver(number) for number in (1, 2, 3)]
    for delivery in deliveries:
        for kind in ("truck", "conveyor"):
            load = loads[delivery.manifest.load_id, kind]
            assert load.log_count == len(delivery.bunk.species)
            assert load.volume_m3 == pytest.approx(delivery.bunk.volume_m3, rel=0.06)
    decisions = [event for event in events if event.type == "decision"]
    assert len(decisions) == sum(len(delivery.bunk.species) for delivery in deliveries)
    alerts = [(event.load_id, event.finding) for event in events if event.type == "alert"]
    assert alerts == [("SIM-0002", "undeclared_species")]
