from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from millsight.config.settings import Settings
from millsight.sorting.plan import DIAMETERS, SortPlan, Trait
from millsight.sorting.review import Coverage, review_plan


def settings_of(rules, **sections):
    return Settings(sorting={"rules": [{"bin": 1, **rule} for rule in rules]}, **sections)


def review(*rules, known=("Oak", "pine"), **sections):
    return review_plan(settings_of(rules, **sections), known)


def test_a_whole_plan_has_no_findings():
    assert review() == []
    assert review({"max_diameter_mm": 200}, {"min_diameter_mm": 200}) == []


def test_gaps_are_put_in_words():
    findings = review(
        {"species": "oak", "max_diameter_mm": 200},
        {"species": "oak", "min_diameter_mm": 220},
        {"species": "pine"},
    )
    assert [
        finding.removesuffix("; such logs go to the default bin 0") for finding in findings
    ] == [
        "gap: no rule fits species oak; diameter from 200 to 220 mm",
        "gap: no rule fits species unknown or in no rule",
    ]


def test_a_rule_that_several_others_hide_is_unreachable():
    halves = {"max_diameter_mm": 200}, {"min_diameter_mm": 200}
    [finding] = review(*halves, {"min_diameter_mm": 150, "species": "oak"}, {})
    assert finding.startswith("rule 3 is unreachable")


def test_names_that_match_nothing_are_reported():
    cameras = {"gate": {"kind": "truck"}, "belt": {}}
    rule = {"species": "soft", "camera": ["gate", "blet"], "min_diameter_mm": 1}
    findings = review(rule, {}, cameras=cameras, species_groups={"Soft": ["Pine", "fir"]})
    expected = [
        "species fir, which",
        "camera blet, which",
        "only conveyor",
        "belt has no mm_per_px",
    ]
    assert all(part in finding for part, finding in zip(expected, findings, strict=True))
    assert "no species_model" in review({"min_confidence": 0.5}, {}, known=None)[0]


RULES = st.fixed_dictionaries(
    {},
    optional={
        "min_diameter_mm": st.sampled_from([0, 100, 200]),
        "max_diameter_mm": st.sampled_from([250, 300]),
        "diameter": st.sampled_from(["equal_area", "least", "greatest"]),
        "species": st.lists(st.sampled_from(["oak", "pine"]), min_size=1),
        "max_ovality": st.just(0.1),
    },
)


@given(st.lists(RULES, min_size=1, max_size=7))
def test_coverage_agrees_with_trying_every_kind_of_log(rules):
    plan = SortPlan.of(settings_of(rules))
    sizes = [
        three for three in product([50, 150, 220, 270, 400], repeat=3) if [*three] == sorted(three)
    ]
    reached, has_gap = set(), False
    for three, species, ovality in product(
        [*sizes, (None,) * 3], ["oak", "pine", None], [0, 0.2, None]
    ):
        traits = dict(zip(DIAMETERS, three, strict=True))
        traits |= {Trait.SPECIES: species, Trait.OVALITY: ovality}
        first = next((rule.number for rule in plan.rules if rule.accepts(traits)), None)
        reached.add(first)
        has_gap |= first is None and None not in (ovality, *three)
    coverage = Coverage(plan)
    assert coverage.unreachable == [rule for rule in plan.rules if rule.number not in reached]
    assert bool(coverage.gaps()) == has_gap
