"""A lorry's plate as its label, day after day: each truck must get its own papers."""

from datetime import timedelta

import pytest
from tests.support.site import wood
from tests.volume.mill import START, Mill

from millsight.events.manifests import Manifest


class Yard:
    def __init__(self):
        self.mill, self.loads = Mill(), {}

    def send(self, events, day):
        self.loads |= {load.id: load for load in self.mill.send(*events, day=day)}

    def wood(self, day, stack, **fields):
        self.send(stack.face("AB 1", at=START + timedelta(day), photo=str(day), **fields), day)

    def papers(self, day, **fields):
        self.send([Manifest(load_id="AB 1", **fields)], day)

    def booked(self, field="supplier"):
        return [
            (load.log_count, load.manifest and getattr(load.manifest, field))
            for load in self.loads.values()
        ]


@pytest.fixture
def yard():
    return Yard()


def test_papers_that_come_the_same_evening_are_not_the_next_days(yard):
    for day, supplier in enumerate("ABC"):
        yard.wood(day, wood(day, 20))
        yard.papers(day + 0.4, supplier=supplier)
    assert yard.booked() == [(20, "A"), (20, "B"), (20, "C")]


def test_papers_pass_over_a_truck_that_had_none_for_a_nearer_one(yard):
    yard.wood(0, wood(0, 20))
    yard.papers(0.9, supplier="B")
    yard.wood(1, wood(1, 20))
    assert yard.booked() == [(20, None), (20, "B")]


@pytest.mark.parametrize("document", [None, "n/a"])
def test_the_same_papers_each_day_are_each_trucks_though_yesterdays_is_being_sawn(yard, document):
    for day in range(2):
        yard.papers(day, supplier="A", document=document)
        yard.wood(day, wood(day, 20))
        yard.wood(day + 0.9, wood(day, 20), kind="conveyor", camera_id="belt")
    assert yard.booked() == [(20, "A")] * 4


def test_a_regulars_papers_are_corrected_in_part_the_next_day(yard):
    for day in range(2):
        yard.papers(day, supplier="A", document=f"D{day + 1}", log_count=20)
        yard.wood(day, wood(day, 20))
    yard.papers(2, log_count=21)
    assert yard.booked("log_count") == [(20, 20), (20, 21)]


@pytest.mark.parametrize("document", [None, "17"])
def test_another_suppliers_papers_a_week_later_never_touch_the_first_load(yard, document):
    yard.papers(0, supplier="A", log_count=20, document=document)
    yard.wood(0, wood(0, 20))
    yard.papers(7, supplier="B", log_count=30, document=document)
    yard.wood(7, wood(1))
    assert yard.booked() == [(20, "A"), (30, "B")]
    assert [load.revision for load in yard.loads.values()] == [1, 1]


def test_a_retaken_photo_does_not_open_last_weeks_visit_to_other_wood(yard):
    yard.wood(0, wood(0, 20))
    yard.wood(7, wood(0, 20))
    yard.wood(7.01, wood(1))
    assert yard.booked() == [(20, None), (30, None)]


def test_last_weeks_stack_beside_new_wood_is_on_this_weeks_load(yard):
    yard.wood(0, wood(0, 20))
    yard.wood(7, wood(1))
    yard.wood(7.01, wood(0, 20))
    assert yard.booked() == [(20, None), (50, None)]


def test_the_same_stack_on_the_same_papers_but_for_their_number_is_a_second_delivery(yard):
    for day in (0, 7):
        yard.papers(day, supplier="A", document=f"D{day + 1}", log_count=20)
        yard.wood(day, wood(0, 20))
    assert yard.booked("document") == [(20, "D1"), (20, "D8")]


@pytest.mark.parametrize("day", [0.01, 7])
def test_a_conveyor_with_no_gate_starts_a_new_load_on_new_papers(yard, day):
    for when, supplier, stack in [(0, "A", wood(0, 20)), (day, "B", wood(1))]:
        count = len(stack.signature)
        yard.papers(when, supplier=supplier, document=f"{supplier}1", log_count=count)
        yard.wood(when, stack, kind="conveyor", camera_id="belt")
    assert yard.booked() == [(20, "A"), (30, "B")]
    assert not any(load.doubts for load in yard.loads.values())
