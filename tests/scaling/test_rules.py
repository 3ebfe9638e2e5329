import csv
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.errors import InputError
from millsight.scaling.hand_measured import ScalingMethod
from millsight.scaling.rules import POSITIONS, RULES
from millsight.scaling.units import length_option

EXAMPLES = list(
    csv.DictReader(Path(__file__).with_name("worked-examples.csv").read_text().splitlines())
)


def volume(method, length, **diameters):
    sizes = {name: length_option(name, text) for name, text in diameters.items() if text}
    return method.scale(sizes, length_option("length", length)).volume


@pytest.mark.parametrize("row", EXAMPLES, ids=lambda row: "-".join(list(row.values())[:5]))
def test_worked_example(row):
    found = volume(
        ScalingMethod(row["rule"]), row["length"], **{name: row[name] for name in POSITIONS}
    )
    assert abs(found - Decimal(row["expected"])) <= Decimal(row["tolerance"])
    assert RULES[row["rule"]].unit == row["unit"]


@pytest.mark.parametrize(
    ("rule", "top", "length", "expected"),
    [
        ("jas", "0.58m", "4m", "1.346"),
        ("jas", "9cm", "5m", "0.041"),
        ("doyle", "10in", "10ft", "23"),
        ("doyle", "419.1mm", "16ft", "169"),
    ],
)
def test_steps_and_halves_are_exact(rule, top, length, expected):
    assert volume(ScalingMethod(rule), length, top=top) == Decimal(expected)


@pytest.mark.parametrize(
    ("method", "given_sizes", "same_as"),
    [
        (ScalingMethod("huber"), {"top": "28cm"}, {"mid": "30cm"}),
        (ScalingMethod("huber"), {"top": "20cm", "butt": "40cm"}, {"mid": "30cm"}),
        (ScalingMethod("smalian", Decimal(2)), {"butt": "38cm"}, {"top": "30cm", "butt": "38cm"}),
        (ScalingMethod("huber", bark="spruce"), {"mid": "26.9cm"}, {"mid": "25.9cm"}),
        (ScalingMethod("huber", bark="spruce"), {"mid": "27cm"}, {"mid": "25cm"}),
        (ScalingMethod("huber", bark="pine"), {"mid": "63cm"}, {"mid": "59cm"}),
        (ScalingMethod("jas", bark=Decimal("0.012")), {"top": "31cm"}, {"top": "29.8cm"}),
        (ScalingMethod("huber", floor_mid_diameter=True), {"mid": "0.589m"}, {"mid": "58cm"}),
    ],
)
def test_taper_and_bark(method, given_sizes, same_as):
    assert volume(method, "4m", **given_sizes) == volume(
        ScalingMethod(method.rule), "4m", **same_as
    )


@pytest.mark.parametrize(
    ("rule", "length", "sizes", "cause"),
    [
        ("scribner", "24ft", {"top": "12in"}, "covers tops of 3 to 50 in"),
        ("international", "16ft", {"top": "5in"}, "covers tops from 6 in"),
        ("smalian", "4m", {"top": "30cm", "butt": "25cm"}, "thicker than the butt"),
        ("huber", "4m", {"mid": "30m"}, "check its unit"),
        ("jas", "20m", {"butt": "10cm"}, "no diameter"),
    ],
)
def test_sizes_that_cannot_be_scaled_are_refused(rule, length, sizes, cause):
    with pytest.raises(InputError, match=cause):
        volume(ScalingMethod(rule), length, **sizes)


@given(st.sampled_from(list(RULES)), st.integers(6, 49), st.integers(4, 20))
def test_units_do_not_matter_and_a_thicker_log_is_never_less(rule, inches, feet):
    imperial = volume(ScalingMethod(rule), f"{feet}ft", top=f"{inches}in")
    metric = f"{feet * Decimal('304.8')}mm", f"{inches * Decimal('2.54')}cm"
    assert imperial == volume(ScalingMethod(rule), metric[0], top=metric[1])
    assert imperial <= volume(ScalingMethod(rule), f"{feet}ft", top=f"{inches + 1}in")


def test_the_scribner_table_is_the_published_one(photographs):
    table = (photographs / "volume/scribner-decimal-c.csv").read_text().splitlines()[1:]
    for inches, feet, board_feet in csv.reader(table):
        assert volume(ScalingMethod("scribner"), f"{feet}ft", top=f"{inches}in") == int(board_feet)
