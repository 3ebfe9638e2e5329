"""The statement, the exports that must agree with it, and the feed of changes."""

import math
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from tests.dashboard import mill
from tests.dashboard.mill import NOON, edit, rows

from millsight.dashboard.web import statement

A_LOG_M3 = math.pi / 4 * 0.3**2 * 4
ONE_BY_ONE = {"width_m": 1, "height_m": 1, "length_m": 4}


def total(lines, column):
    return round(sum(float(line[column] or 0) for line in lines), 3)


def test_it_goes_by_supplier_species_and_class_with_culls_and_approvals_apart(dashboard):
    mixed = [*mill.logs("A", 3), mill.log("A", 4, species="pine", diameter_mm=210)]
    first, second, third = mill.load_of(mixed), mill.truck("B"), mill.truck("C", diameter_mm=None)
    dashboard.feed(first, *mixed, *second, *third)
    dashboard.feed(mill.manifest("A", "SUPPLIER  B"), mill.manifest("B", "Supplier B"))
    edit(dashboard, first, action="cull", log_id=mixed[0].id, reason="Rot")
    edit(dashboard, first, action="approve")
    edit(dashboard, second[0], action="set_species", log_id=second[1].id, species="Spruce")

    lines = rows(dashboard.get("/api/statement.csv", month="2026-06"))
    named = ("supplier", "status", "species", "diameter_class", "log_count", "logs_without_volume")
    assert [tuple(line[name] for name in named) for line in lines] == [
        ("Supplier B", "approved", "pine", "D2a", "1", "0"),
        ("Supplier B", "approved", "spruce", "D2b", "3", "0"),
        ("Supplier B", "open", "spruce", "D2b", "10", "0"),
        ("", "open", "spruce", "", "10", "10"),
    ]
    in_logs = [float(lines[1][c]) / A_LOG_M3 for c in ("gross_m3", "culled_volume_m3", "volume_m3")]
    assert in_logs == pytest.approx([3, 1, 2], abs=0.001)
    assert rows(dashboard.get("/api/statement.csv", supplier="supplier b")) == lines[:3]
    assert rows(dashboard.get("/api/statement.csv", supplier="-")) == lines[3:]
    assert rows(dashboard.get("/api/statement.csv", month="2026-07")) == []
    overview = dashboard.get("/api/volumes", day=NOON.date()).json()["by_supplier"]
    assert [(each["name"], each["log_count"]) for each in overview] == [
        ("Supplier B", 14),
        (None, 10),
    ]


@pytest.mark.parametrize("kind", ["truck", "conveyor"])
def test_it_adds_up_to_the_loads_and_the_logs_of_any_days(open_dashboard, kind):
    dashboard, chance = open_dashboard(time_zone="Europe/Stockholm").serve(), random.Random(1)
    midnight = datetime(2026, 6, 30, 22, tzinfo=UTC)
    for number in range(12):
        name, start = f"L-{number}", midnight + timedelta(hours=6 * (number - 6), minutes=-5)
        logs = [
            mill.log(
                *(name, index, kind, start + timedelta(minutes=index)),
                species=chance.choice(["oak", "ash", None]),
                diameter_mm=chance.uniform(150, 400),
            )
            for index in range(1, 11)
        ]
        papers = mill.manifest(name, f"Yard {number % 9}", log_lengths_m=[chance.uniform(3, 6)])
        dashboard.feed(*logs, load := mill.load_of(logs), papers)
        if kind == "truck":
            edit(dashboard, load, action="cull", log_id=logs[0].id, reason="Rot")
            edit(dashboard, load, action="remove", log_id=logs[1].id)
            edit(dashboard, load, action="enter_stack", stack=2, solid_share=0.6, **ONE_BY_ONE)
        if action := (None, "approve", None, "void")[number % 4]:
            edit(dashboard, load, action=action, reason="Checked")

    log_counts = []
    for wanted in (
        {"last_day": "2026-06-30"},
        {"first_day": "2026-07-01"},
        {"supplier": "yard 1"},
        {},
    ):
        lines, loads, logs = (
            rows(dashboard.get(f"/api/{name}.csv", kind=kind, **wanted))
            for name in ("statement", "loads", "logs")
        )
        assert all(log["volume_m3"] for log in logs)
        assert total(lines, "log_count") == total(loads, "log_count") == len(logs) > 0
        assert total(lines, "gross_m3") == total(loads, "gross_m3")
        for status in ("approved", "open"):
            net_m3 = [
                total(
                    [row for row in part if status == (row.get("status") or row["load_status"])],
                    "volume_m3",
                )
                for part in (lines, loads, logs)
            ]
            assert net_m3 == pytest.approx([net_m3[0]] * 3, abs=0.0011)
        log_counts.append(len(logs))
    assert log_counts[0] + log_counts[1] == log_counts[3]


def test_the_page_has_every_supplier_and_opens_each_if_there_is_too_much(dashboard, monkeypatch):
    for number in range(9):
        dashboard.feed(
            *mill.truck(f"T-{number}", 1), mill.manifest(f"T-{number}", f"Yard {number}")
        )
    assert dashboard.get("/statement", month="2026-06").text.count("D2b") == 9
    monkeypatch.setattr(statement, "LINES_SHOWN", 5)
    page = dashboard.get("/statement", month="2026-06").text
    assert all(f"supplier=Yard+{number}" in page for number in range(9))
    assert "D2b" not in page
    assert "D2b" in dashboard.get("/statement", month="2026-06", supplier="Yard 8").text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("month=2026-13", "month"),
        ("month=2026-06&first_day=2026-06-02", "not both"),
        ("first_day=2026-06-02&last_day=2026-06-01", "after the last"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused(dashboard, query, cause):
    answer = dashboard.http.get(f"/api/statement.csv?{query}")
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)


def test_a_program_that_follows_the_changes_misses_none_and_gets_none_twice(dashboard):
    since, heard = 0, Counter()

    def catch_up():
        nonlocal since
        latest = {}
        while True:
            answer = dashboard.get("/api/changes", since=since, limit=2).json()
            for change in answer["changes"]:
                heard[change["load"]["id"], change["revision"]] += 1
                latest[change["load"]["load_id"]] = change["load"]["status"], change["by"]
            since = answer["next"]
            if not answer["more"]:
                return latest

    trucks, long_ago = [mill.truck(name, 2) for name in "ABC"], NOON.replace(year=2020)
    dashboard.feed(*(result for results in trucks for result in results), written_at=long_ago)
    assert catch_up() == dict.fromkeys("ABC", ("open", None))
    dashboard.feed(*trucks[2], written_at=long_ago)
    assert catch_up() == {}
    edit(dashboard, trucks[0][0], action="void", reason="Sent back")
    assert catch_up() == {"A": ("void", "local user")}
    assert set(heard.values()) == {1}
    for moment, count in (("2020-06-15", 4), ("2020-06-15T12:01:00Z", 1), ("2199-01-01", 0)):
        answer = dashboard.get("/api/changes", since_time=moment).json()
        assert (len(answer["changes"]), answer["next"]) == (count, since)
