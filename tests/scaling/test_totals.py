from math import pi

import numpy as np
import pytest

from millsight.config.scaling import ScalingSettings
from millsight.events.deliveries import LoadEnd
from millsight.events.frames import Ellipse
from millsight.events.loads import Face
from millsight.scaling.logs import log_volume
from millsight.scaling.totals import EVIDENCE_LOGS, total_load
from millsight.simulator.trucks import load_bunk

DEFAULTS = ScalingSettings()
ONE_LOG_M3 = pi / 4 * 0.3**2 * 4


def face(diameters_mm, name="front", *, under_bark=True, species=None, cut=False, **fields):
    ends = [
        LoadEnd(
            log_id=f"{name}-{number}",
            face_id=name,
            ellipse=Ellipse(x=0, y=0, major=9, minor=9, angle_deg=0),
            diameter_px=9,
            diameter_mm=diameter_mm,
            under_bark=under_bark,
            cut_by_edge=cut,
            species=species,
            species_confidence=number / 1000,
        )
        for number, diameter_mm in enumerate(diameters_mm)
    ]
    fields = {"camera_id": name, "length_m": 4.0, "cut_count": cut * len(ends)} | fields
    return Face(face_id=name, log_count=len(ends), **fields), ends


def truck(*faces, **settings):
    """Each face is a side of its own."""
    sides = [(f.model_copy(update={"side": n}), ends) for n, (f, ends) in enumerate(faces)]
    return total_load("truck", sides, ScalingSettings(**settings))[0]


def reach(totals):
    return totals.volume_interval_m3[1] / totals.volume_m3 - 1


@pytest.mark.parametrize(
    ("end_seen", "top", "butt"), [("top", 0.3, 0.34), ("butt", 0.26, 0.3), ("mixed", 0.3, 0.3)]
)
def test_which_end_was_seen_decides_the_volume(end_seen, top, butt):
    volume_m3, basis = log_volume(300, True, 4, "camera", end_seen, DEFAULTS)
    assert volume_m3 == pytest.approx(pi / 8 * (top**2 + butt**2) * 4, abs=1e-6)
    assert (basis.rule, basis.end_seen, basis.bark) == ("smalian", end_seen, "under")


def test_bark_is_never_deducted_twice():
    settings = ScalingSettings(bark=20)
    under, _ = log_volume(300, True, 4, "camera", "top", settings)
    deducted, basis = log_volume(320, False, 4, "camera", "top", settings)
    assert (deducted, basis.bark) == (under, "deducted")
    assert truck(face([300], under_bark=False)).stacks[0].volume_basis.bark == "over"


@pytest.mark.parametrize("rule", ["smalian", "huber", "jas"])
def test_a_load_is_the_sum_of_its_logs(rule):
    diameters = np.random.default_rng(0).uniform(90, 500, 400).round(1).tolist()
    settings = ScalingSettings(rule=rule)
    each = [log_volume(size, True, 4, "camera", "top", settings)[0] for size in diameters]
    totals = truck(face(diameters, end_seen="top"), rule=rule)
    assert totals.volume_m3 == pytest.approx(sum(each), rel=1e-5)
    assert sum(totals.diameter_classes.values()) == 400


def test_a_view_that_could_not_be_joined_widens_the_interval():
    joined = truck(face([300] * 50), face([300] * 50, "b", stack=2))
    apart = truck(
        face([300] * 50), face([300] * 50, "b", stack=2, unjoined=True, overlap_log_count=9)
    )
    assert joined.volume_interval_m3[0] > 91 * ONE_LOG_M3 > apart.volume_interval_m3[0]


def test_a_reason_that_every_stack_shares_is_given_once():
    totals = truck(face([None] * 9), face([None] * 9, "b", stack=2))
    assert totals.no_volume_reason == truck(face([None] * 9)).no_volume_reason


def test_stacks_are_added_and_their_faces_are_not():
    totals = truck(
        face([300] * 40, "front", species="spruce", gross_area_m2=4),
        face([300] * 38, "back", species="spruce", gross_area_m2=4, length_m=None),
        face([300] * 10, "trailer", stack=2, length_m=2.0, gross_area_m2=1),
    )
    assert (totals.log_count, totals.gross_volume_m3, totals.solid_share) == (50, 18, 0.707)
    assert totals.volume_m3 == pytest.approx(45 * ONE_LOG_M3, abs=1e-3)
    spruce, unknown = totals.species_mix
    assert (spruce.log_count, unknown.log_count) == (40, 10)
    assert spruce.volume_m3 + unknown.volume_m3 == pytest.approx(totals.volume_m3, abs=1e-3)
    assert spruce.log_ids == [f"front-{39 - rank}" for rank in range(EVIDENCE_LOGS)]


def test_tops_and_butts_together_need_no_taper():
    tops, butts = face([250] * 30, end_seen="top"), face([298] * 30, "back", end_seen="butt")
    both = truck(tops, butts)
    assert both.volume_m3 == pytest.approx(30 * pi / 8 * (0.25**2 + 0.298**2) * 4, rel=0.003)
    assert reach(both) < reach(truck(tops)) / 2


def test_a_view_of_part_of_a_stack_changes_nothing_but_is_a_doubt():
    totals = truck(face([300] * 40), face([100] * 5, "close-up"))
    assert totals.volume_m3 == truck(face([300] * 40)).volume_m3
    assert "shows 5 of the 40 logs" in totals.doubts[0].message


def test_faces_that_clash_widen_the_interval_to_both():
    totals = truck(face([300] * 40), face([360] * 40, "miscalibrated", species="pine"))
    low, high = totals.volume_interval_m3
    assert low < 40 * ONE_LOG_M3 < 40 * 1.44 * ONE_LOG_M3 < high
    assert "the views differ by 4.98 m3" in totals.doubts[0].message
    assert [(each.species, each.log_count) for each in totals.species_mix] == [("pine", 40)]


def test_an_outsized_end_counts_but_the_interval_allows_that_it_is_no_log():
    totals = truck(face([300] * 30 + [600]))
    assert totals.volume_m3 == pytest.approx(34 * ONE_LOG_M3, abs=1e-3)
    assert totals.volume_interval_m3[0] < 30 * ONE_LOG_M3
    assert "far larger than the rest (1)" in totals.notes[0]


@pytest.mark.parametrize(
    ("diameters_mm", "is_doubted"),
    [
        ([4000] * 9, True),
        ([30] * 9, True),
        ([250] * 20 + [1000], True),
        ([70] * 9, False),
        ([900] * 9, False),
        ([200] * 20 + [520], False),
    ],
)
def test_sizes_that_no_timber_has_are_doubted(diameters_mm, is_doubted):
    codes = [doubt.code for doubt in truck(face(diameters_mm)).doubts]
    assert codes == ["implausible_size"] * is_doubted


@pytest.mark.parametrize(
    ("rule", "least_mm", "greatest_mm", "expected"),
    [
        ("jas", 285, 316, 0.314),  # 28 cm, where the equal area has 30.
        ("jas", 280, 339, 0.314),
        ("jas", 280, 340, 0.360),  # 6 cm between the axes gains 2.
        ("jas", 280, 400, 0.410),
        ("jas", 130, 200, 0.068),  # Not under 14 cm.
        ("jas", 420, 490, 0.706),  # From 40 cm it takes 8.
        ("jas", 420, 500, 0.774),
        ("doyle", 254, 482.6, 98),  # 10 and 19 in make 15, where the equal area has 14.
        ("hoppus", 200, 400, 0.9686**2 / 16 * 4 / 0.3048**3),  # By Ramanujan's girth.
    ],
)
def test_each_rule_reads_its_own_diameter(rule, least_mm, greatest_mm, expected):
    _, [end] = oval = face([round((least_mm * greatest_mm) ** 0.5, 1)], end_seen="top")
    end.least_diameter_mm, end.greatest_diameter_mm = least_mm, greatest_mm
    totals = truck(oval, rule=rule, taper_cm_per_m=0)
    found = totals.trade_volume.volume if totals.trade_volume else totals.volume_m3
    assert found == pytest.approx(expected, rel=1e-3)


def test_each_log_has_its_part_of_the_load_and_the_parts_add_up():
    sizes_mm = np.random.default_rng(1).uniform(90, 500, 300).round(1).tolist()
    front = face([*sizes_mm, None], species="pine")
    back = face([size + 3 for size in sizes_mm] + [200] * 5, "back", side=2)
    front[1][0].culled = True
    totals, ends = total_load("truck", [front, back], DEFAULTS)
    assert (len(ends), totals.culled_log_count, ends[0].volume_m3) == (305, 1, 0)
    assert totals.culled_volume_m3 == ends[0].culled_volume_m3 > 0
    for parts in (ends, totals.species_mix, totals.assortments, totals.stacks):
        assert round(sum(part.volume_m3 for part in parts), 4) == totals.volume_m3


def test_runs_past_one_conveyor_camera_are_added_but_not_a_second_camera():
    runs = [face([300] * 10, "first", camera_id="a"), face([300] * 5, "second", camera_id="a")]
    totals = total_load("conveyor", [*runs, face([300] * 15, "other end", side=2)], DEFAULTS)[0]
    assert totals.log_count == 15
    assert totals.volume_m3 == pytest.approx(15 * ONE_LOG_M3, abs=1e-3)


def test_unmeasured_and_cut_ends_widen_the_interval_and_do_not_lower_the_volume():
    whole = truck(face([300] * 20))
    gaps, cut = truck(face([300] * 15 + [None] * 5)), truck(face([300] * 20, cut=True))
    for totals in (gaps, cut):
        assert totals.volume_m3 == whole.volume_m3
        assert reach(totals) > 1.5 * reach(whole)
        assert totals.notes
    assert gaps.estimated_log_count == 5


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (face([None] * 9, "b", stack=2), "stack 2: no calibration"),
        (face([300] * 9, "b", stack=2, length_m=None), "stack 2: no log length"),
        (face([300] + [None] * 8, "b", stack=2), "stack 2: only 1 of 9 ends"),
    ],
)
def test_part_of_a_load_never_passes_for_all_of_it(second, reason):
    totals = truck(face([300] * 5), second)
    assert (totals.log_count, totals.volume_m3, totals.volume_interval_m3) == (14, None, None)
    assert totals.no_volume_reason.startswith(reason)
    assert totals.stacks[0].volume_m3 == pytest.approx(5 * ONE_LOG_M3, abs=1e-3)


def test_half_a_metre_at_five_is_21_percent():
    parked = face([300] * 50, end_seen="top", distance_tolerance=0.1)
    totals = truck(parked, taper_tolerance_cm_per_m=0, diameter_tolerance=0)
    assert reach(totals) == pytest.approx(0.21, abs=1e-3)


def test_board_feet_stand_beside_cubic_metres():
    totals = truck(face([406.4, 406.4, 50], end_seen="top", length_m=4.8768), rule="scribner")
    assert (totals.trade_volume.volume, totals.trade_volume.unit) == (320, "board_ft")
    assert totals.stacks[0].volume_basis.rule == "smalian"
    assert "does not cover (1)" in totals.doubts[-1].message


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("rvr", {"D1b": 2, "D3a": 1}),
        ("jas", {"small": 1, "medium": 1, "large": 1}),
        ((140, 250), {"under 140 mm": 1, "140-249 mm": 1, "from 250 mm": 1}),
    ],
)
def test_diameter_classes(scheme, expected):
    totals = truck(face([139.9, 140, 300], end_seen="top"), diameter_classes=scheme)
    assert totals.diameter_classes == expected


def test_mixed_faces_are_unbiased_and_the_interval_holds_19_in_20():
    errors, covered = [], []
    for seed in range(300):
        bunk = load_bunk(seed, ["spruce"] * 25)
        totals = truck(face(bunk.diameters_mm().tolist()), diameter_tolerance=0)
        low, high = totals.volume_interval_m3
        errors.append(totals.volume_m3 / bunk.volume_m3 - 1)
        covered.append(low <= bunk.volume_m3 <= high)
    assert abs(np.mean(errors)) < 0.01
    assert 0.92 <= np.mean(covered) <= 0.98
