from datetime import timedelta

import pytest
from pydantic import ValidationError

from millsight.config.settings import Settings
from millsight.sorting.deciding import decide
from millsight.sorting.plan import SortPlan

OVAL = {"diameter_mm": 200, "least_diameter_mm": 160, "greatest_diameter_mm": 250}


def plan_of(*rules):
    groups = {"Spruce-Pine-Fir": ["Picea abies", "pinus_sylvestris"]}
    sorting = {"default_bin": 9, "rules": rules}
    return SortPlan.of(Settings(sorting=sorting, species_groups=groups))


@pytest.mark.parametrize(
    ("rule", "log", "fits"),
    [
        ({}, {"diameter_mm": None}, True),
        ({"min_diameter_mm": 200}, {"diameter_mm": 200}, True),
        ({"max_diameter_mm": 200}, {"diameter_mm": 200}, False),
        ({"max_diameter_mm": 200}, {"diameter_mm": None}, False),
        ({"min_diameter_mm": 0}, {"diameter_mm": None}, False),
        ({"max_diameter_mm": 180, "diameter": "least"}, OVAL, True),
        ({"max_diameter_mm": 240, "diameter": "greatest"}, OVAL, False),
        ({"max_ovality": 0.3}, OVAL, False),
        ({"min_ovality": 0.3}, OVAL, True),
        ({"max_ovality": 0.1}, {"diameter_mm": None}, True),
        ({"species": "PICEA_ABIES"}, {"species": "Picea abies"}, True),
        ({"species": ["oak", "spruce-pine-fir"]}, {"species": "Pinus sylvestris"}, True),
        ({"species": "spruce-pine-fir"}, {"species": "oak"}, False),
        ({"species": "oak"}, {}, False),
        ({"min_confidence": 0.8}, {"species": "oak", "species_confidence": 0.8}, True),
        ({"min_confidence": 0.8}, {"species": "oak", "species_confidence": 0.7}, False),
        ({"min_confidence": 0.8}, {"species_confidence": 0.9}, False),
        ({"camera": "belt"}, {}, True),
        ({"camera": ["belt-2"]}, {}, False),
    ],
)
def test_what_a_rule_fits(make_log, rule, log, fits):
    assert plan_of({"bin": 1, **rule}).choose(make_log(**log)).bin == (1 if fits else 9)


def test_the_first_rule_that_fits_wins(make_log):
    small = {"bin": 2, "name": "pulp", "max_diameter_mm": 300}
    choice = plan_of({"bin": 1, "species": "oak"}, small, {"bin": 3}).choose(make_log())
    assert (choice.bin, choice.reason) == (2, "rule 2 (pulp) fits: diameter 250 mm")


def test_a_rule_with_no_name_is_called_by_what_it_asks(make_log):
    log = make_log(species="oak")
    plan = plan_of({"bin": 1, "species": ["Oak", "ash"], "max_diameter_mm": 300})
    assert decide(log, plan, log.read_at).rule_name == "species ash or oak, diameter under 300 mm"


def test_the_default_bin_comes_with_what_was_unknown(make_log):
    choice = plan_of({"bin": 1, "species": "oak", "min_diameter_mm": 100}).choose(make_log())
    assert choice.reason == "no rule fits: species unknown, diameter 250 mm"


@pytest.mark.parametrize(
    ("after_ms", "skew_ms", "latency_ms", "sorted_to"),
    [(500, 0, 500, 1), (501, 0, 501, None), (300, 250, 550, None), (-600, 600, 0, None)],
)
def test_a_decision_that_may_be_late_has_no_bin(make_log, after_ms, skew_ms, latency_ms, sorted_to):
    log = make_log()
    now = log.read_at + timedelta(milliseconds=after_ms)
    decision = decide(log, plan_of({"bin": 1}), now, skew_ms)
    assert (decision.bin, decision.latency_ms) == (sorted_to, latency_ms)
    assert decision.expired == (sorted_to is None)


def test_a_recording_is_timed_from_when_it_was_read(make_log):
    log = make_log(seen_at="2001-01-01T00:00:00Z")
    assert not decide(log, plan_of(), log.read_at).expired


@pytest.mark.parametrize(
    "sorting",
    [
        {"rules": [{"bin": 1, "min_diameter_mm": 200, "max_diameter_mm": 200}]},
        {"rules": [{"bin": 1, "min_confidence": 80}]},
        {"rules": [{"bin": 1, "species": []}]},
        {"rules": [{"bin": 1, "max_diameter": 200}]},
        {"rules": [{"bin": 70000}]},
        {"plc": {"photo_eye": {"delay_ms": 400}}},
    ],
)
def test_a_plan_that_cannot_work_is_refused(sorting):
    with pytest.raises(ValidationError):
        Settings(sorting=sorting)
