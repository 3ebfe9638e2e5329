import numpy as np
from tests.fraud.sample_loads import NOON, load, manifest, profile
from tests.fraud.test_stage import Site, findings

from millsight.config.settings import Settings
from millsight.fraud.species_check import SpeciesCheck
from millsight.fraud.suppliers import JudgedLoad, SupplierRecord

SWAPPED = {"oak": 17, "Pinus_sylvestris": 2, None: 1}


def deliver(site, number, seen, supplier="North Wood", species="oak"):
    label = f"L{number:03}"
    return site.receive(manifest(species, label, supplier=supplier), load(seen, label))


def until_alerted(site):
    return next(alerts for number in range(10) if (alerts := deliver(site, number, SWAPPED)))


def test_a_tenth_of_every_load_is_caught_once_with_its_evidence():
    site = Site()
    [alert] = until_alerted(site)
    assert (alert.finding, alert.supplier) == ("steady_swap", "North Wood")
    assert "Pinus sylvestris" in alert.seen
    assert set(alert.log_ids) == {"Pinus_sylvestris-0", "Pinus_sylvestris-1"}
    assert deliver(site, 10, SWAPPED) == []


def test_correcting_earlier_loads_withdraws_it():
    site = Site()
    [alert] = until_alerted(site)
    both = ["oak", "Pinus sylvestris"]
    news = site.receive(*(manifest(both, f"L{number:03}") for number in range(4)))
    assert findings(news) == [(alert.load_id, "steady_swap", "withdrawn")]


def test_suppliers_are_not_added_together_and_a_load_counts_once():
    site = Site()
    assert not [a for n in range(12) for a in deliver(site, n, SWAPPED, f"Supplier {n % 4}")]
    for revision in range(2, 12):
        assert not site.receive(load(SWAPPED, "L000", "conveyor", revision=revision))


def test_one_bad_load_or_a_failing_light_is_no_steady_swap():
    site, in_bad_light = Site(), {"oak": 6, "Pinus_sylvestris": 2, None: 12}
    loads = [{"oak": 4, "Pinus_sylvestris": 16}, *[{"oak": 20}] * 4, *[in_bad_light] * 10]
    alerts = [alert for number, seen in enumerate(loads) for alert in deliver(site, number, seen)]
    assert [alert.finding for alert in alerts] == ["undeclared_species"]


def test_honest_suppliers_of_a_much_mistaken_species_are_seldom_accused_in_100_loads():
    random, settings = np.random.default_rng(0), Settings()
    check, declared = SpeciesCheck(profile(), settings), manifest("Picea abies")
    tallies = [
        check.undeclared(declared, {"Picea_abies": 20 - wrong, "Abies_alba": wrong})
        for wrong in range(21)
    ]

    def is_accused(rate):
        record = SupplierRecord()
        for number, wrong in enumerate(random.binomial(20, rate, 100)):
            key = str(number)
            record.loads.append(
                JudgedLoad(key=key, load_id=key, at=NOON, undeclared=tallies[wrong])
            )
            if record.judge(key, settings.fraud):
                return True
        return False

    # Each supplier's wood has an error rate of its own, about the model's one in ten.
    assert sum(map(is_accused, random.beta(18, 162, 30))) <= 1
    assert is_accused(0.3)
