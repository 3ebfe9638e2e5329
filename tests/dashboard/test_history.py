import errno
import math
import random
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress
from datetime import date, timedelta
from itertools import permutations
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from tests.dashboard import mill
from tests.dashboard.mill import NOON
from tests.events.changes import changed_messages, real_revisions

from millsight.dashboard.history import pictures, retention
from millsight.dashboard.history.database import MIGRATIONS, History, HistoryError, one
from millsight.dashboard.history.recording import row_of
from millsight.dashboard.history.sorting import sorting_line
from millsight.dashboard.history.volumes import volumes
from millsight.dashboard.periods import Period
from millsight.errors import InputError, UsageError
from millsight.events.base import Topic
from millsight.streams.messages import Message
from millsight.streams.state import State
from millsight.telemetry import health

A_LOG_M3 = math.pi / 4 * 0.3**2 * 4
TABLES = ("logs", "decisions", "loads", "deliveries", "verdicts", "alerts", "pictures")
DERIVED = (
    "load_ends",
    "runs",
    "load_summaries",
    "tallies",
    "load_tallies",
    "species_tallies",
)


def contents(dashboard):
    def rounded(row):
        return repr([round(value, 6) if isinstance(value, float) else value for value in row])

    with dashboard.stage.history.reading() as db:
        return {
            table: sorted(map(rounded, db.execute(f"SELECT * FROM {table}")))
            for table in (*TABLES, *DERIVED)
        }


def ask(dashboard, query):
    with dashboard.stage.history.reading() as db:
        return one(db, query)


def wood(dashboard, kind, day=None, days=1, zone="UTC"):
    with dashboard.stage.history.reading() as db:
        return volumes(db, kind, Period(day or NOON.date(), days, ZoneInfo(zone)))


def a_days_results():
    at_gate = mill.logs("T-1", 6)
    on_belt = mill.logs("T-1", 5, kind="conveyor", length_m=None)
    return [
        *mill.truck("T-1", 6),
        *on_belt,
        mill.load_of(on_belt),
        *map(mill.decision, on_belt),
        mill.manifest("T-1", log_lengths_m=[5]),
        mill.verdict("T-1", "suspect"),
        mill.verdict("T-1", "consistent", revision=2),
        mill.alert("T-1", at_gate[:2]),
        mill.alert("T-1", status="withdrawn", revision=2),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_any_order_batching_and_replay_give_the_same_history(open_dashboard, seed):
    results = list(mill.Volume().with_revisions(a_days_results(), NOON))
    chance = random.Random(seed)
    in_order, shuffled = open_dashboard("a"), open_dashboard("b")
    in_order.feed(*results, written_at=NOON)
    replayed = results + chance.choices(results, k=30)
    chance.shuffle(replayed)
    for result in replayed:
        shuffled.apply(result, written_at=NOON)
        if chance.random() < 0.4:
            shuffled.stage.flush()
    shuffled.stage.flush()

    assert contents(shuffled) == contents(in_order)
    assert wood(shuffled, "truck").volume_m3 == pytest.approx(6 * A_LOG_M3 * 5 / 4, abs=1e-3)
    assert wood(shuffled, "conveyor").volume_m3 == pytest.approx(5 * A_LOG_M3 * 5 / 4, abs=1e-3)
    assert ask(shuffled, "SELECT state FROM alert_states") == "withdrawn"
    assert ask(shuffled, "SELECT count(*) FROM revisions") == 4


def test_the_two_faces_of_a_stack_are_not_added(open_dashboard):
    dashboard = open_dashboard()
    both = mill.logs("T-1", 10) + mill.logs("T-1", 10, face="back")
    dashboard.feed(*both, mill.load_of(both))
    gate = wood(dashboard, "truck")
    assert (gate.log_count, gate.load_count) == (10, 1)
    assert gate.volume_m3 == pytest.approx(10 * A_LOG_M3, abs=1e-3)
    assert wood(dashboard, "conveyor").log_count == 0


def test_a_conveyor_counts_before_its_load_ends_and_says_what_has_no_volume(open_dashboard):
    dashboard = open_dashboard()
    dashboard.feed(
        mill.log("B", 1, "conveyor"),
        mill.log("B", 2, "conveyor", species=None, diameter_mm=None),
        mill.manifest("B", "Åmål Skog"),
    )
    belt = wood(dashboard, "conveyor")
    assert (belt.log_count, belt.logs_without_volume) == (2, 1)
    assert [part.name for part in belt.by_species] == ["spruce", None]
    assert [(part.name, part.log_count) for part in belt.by_supplier] == [("Åmål Skog", 2)]

    dashboard.feed(mill.log("B", 2, "conveyor"))
    belt = wood(dashboard, "conveyor")
    assert [(part.name, part.log_count) for part in belt.by_species] == [("spruce", 2)]
    assert belt.volume_m3 == pytest.approx(2 * A_LOG_M3, abs=1e-4)


def test_a_volume_that_is_taken_back_leaves_no_negative_zero(open_dashboard):
    dashboard = open_dashboard()
    for day in range(1, 13):
        at = NOON.replace(day=day)
        fields = {"kind": "conveyor", "at": at, "length_m": None}
        *finished, late = (
            mill.log(f"B-{day}", n, diameter_mm=200 + 17 * n + day, species="abc"[n % 3], **fields)
            for n in range(1, 9)
        )
        dashboard.feed(
            *finished, mill.load_of(finished), mill.manifest(f"B-{day}", log_lengths_m=[4])
        )
        assert wood(dashboard, "conveyor", at.date()).volume_m3 > 0
        dashboard.feed(late)
        belt = wood(dashboard, "conveyor", at.date())
        assert {str(part.volume_m3) for part in (*belt.by_species, *belt.by_supplier)} == {"0.0"}


def test_a_replayed_manifest_does_not_undo_its_correction(open_dashboard):
    dashboard, wrong = open_dashboard(), mill.manifest("T-1", "Wrong")
    dashboard.feed(wrong, written_at=NOON)
    dashboard.feed(mill.manifest("T-1", "Right"), written_at=NOON + timedelta(hours=1))
    dashboard.feed(wrong, written_at=NOON)
    assert ask(dashboard, "SELECT supplier FROM deliveries") == "Right"


def test_days_and_hours_are_the_mills(open_dashboard):
    dashboard = open_dashboard()
    # 23:55 and 00:05 in Kathmandu, which is 5 h 45 min ahead.
    for number, minute in ((1, 10), (2, 20)):
        dashboard.feed(mill.log("B", number, "conveyor", NOON.replace(hour=18, minute=minute)))
    days = wood(dashboard, "conveyor", date(2026, 6, 16), 2, "Asia/Kathmandu").by_time
    assert [(step.start.day, step.log_count) for step in days] == [(15, 1), (16, 1)]
    hours = wood(dashboard, "conveyor", zone="Asia/Kathmandu").by_time
    assert [step.start.hour for step in hours if step.log_count] == [23]
    for day, length in ((date(2026, 3, 29), 23), (date(2026, 10, 25), 25)):
        assert len(wood(dashboard, "truck", day, zone="Europe/Stockholm").by_time) == length


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/Vancouver", "Europe/London"])
@pytest.mark.parametrize("days", [1, 2, 5])
def test_every_total_of_a_period_is_that_of_its_logs(open_dashboard, zone, days):
    dashboard, chance, clocks_change = open_dashboard(), random.Random(days), date(2026, 3, 29)
    hours = [chance.uniform(-150, 50) for _ in range(100)]
    logs = [
        mill.log(f"B{n % 4}", n, "conveyor", at, species=chance.choice(["oak", "ash"]))
        for n, at in enumerate(
            (NOON.replace(month=3, day=29) + timedelta(hours=h) for h in hours), 1
        )
    ]
    dashboard.feed(*logs)
    ages = {log.id: clocks_change - log.seen_at.astimezone(ZoneInfo(zone)).date() for log in logs}
    within = [log for log in logs if 0 <= ages[log.id].days < days]

    belt = wood(dashboard, "conveyor", clocks_change, days, zone)
    assert {p.name: p.log_count for p in belt.by_species} == Counter(w.species for w in within)
    for parts in ([belt], belt.by_time, belt.by_species, belt.by_supplier):
        assert sum(part.volume_m3 for part in parts) == pytest.approx(len(within) * A_LOG_M3, 1e-3)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Message(Topic.LOADS, "T-1", b"{"), "not a valid Load"),
        (Message(Topic.DETECTIONS, "belt", b"{}"), "not a valid FrameResult"),
        (mill.decision(mill.log("B", 1), to_bin=2**70), "too large"),
        (Message.of(mill.truck("T-1")[0].model_copy(update={"log_count": 2**70})), "too large"),
        (mill.log("B", 1, at=NOON.replace(year=9999)), "9999"),
    ],
)
def test_a_bad_result_is_refused_before_it_joins_a_batch(open_dashboard, bad, cause):
    with pytest.raises(InputError, match=cause):
        open_dashboard().apply(bad)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(changed_messages() | changed_messages(real_revisions))
def test_no_result_that_is_taken_can_fail_its_batch(dashboard, changed):
    """It would be tried again for ever, and nothing behind it would be stored."""
    with suppress(InputError):
        dashboard.apply(changed)
    dashboard.stage.flush()
    assert dashboard.http.get(f"/?day={NOON.date()}").is_success


def test_frames_previews_and_face_ends_are_not_stored(open_dashboard):
    dashboard = open_dashboard()
    face_end = mill.face_end(mill.logs("T-1", 2))
    dashboard.feed(mill.frame("belt", "p"), mill.picture("p", "preview", "belt"), face_end)
    assert not any(contents(dashboard).values())


def test_a_full_disk_is_a_clear_error_and_loses_nothing(open_dashboard):
    dashboard = open_dashboard()
    dashboard.feed(*mill.truck("T-1"))
    before = contents(dashboard)
    with dashboard.stage.history.writing() as db:
        db.execute("PRAGMA max_page_count = 1")  # SQLite's own way to run out of room.
    with pytest.raises(HistoryError, match="the disk is full") as raised:
        dashboard.feed(*mill.truck("T-2", 50))
    assert raised.value.errno == errno.ENOSPC
    assert contents(dashboard) == before

    with dashboard.stage.history.writing() as db:
        db.execute("PRAGMA max_page_count = 1000000")
    dashboard.stage.flush()
    assert wood(dashboard, "truck").log_count == 60


def test_what_was_flushed_survives_kill_9(open_dashboard, tmp_path):
    script = f"""
from pathlib import Path
from tests.dashboard import mill
dashboard = mill.Dashboard(Path({str(tmp_path / "mill")!r}))
for number in range(10_000):
    dashboard.feed(*mill.truck(f"T-{{number}}"))
    print(number, flush=True)
"""
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as writer:
        while int(writer.stdout.readline()) < 4:
            pass
        writer.kill()
    dashboard = open_dashboard()
    assert ask(dashboard, "PRAGMA integrity_check") == "ok"
    load_count = ask(dashboard, "SELECT count(*) FROM load_summaries")
    assert load_count >= 5
    assert ask(dashboard, "SELECT count(*) FROM logs") == 10 * load_count
    assert wood(dashboard, "truck").log_count == 10 * load_count


def test_pictures_stay_within_the_budget_and_evidence_stays(open_dashboard):
    size = len(mill.some_jpeg())
    dashboard = open_dashboard(picture_budget_gb=8.5 * size / 1e9)
    suspect = mill.logs("T-0", 2)
    dashboard.feed(*mill.truck("T-0", 3), mill.alert("T-0", suspect))
    for number in range(1, 6):
        dashboard.feed(*mill.truck(f"T-{number}", 3))
    with dashboard.stage.history.reading() as db:
        kept = {row["id"] for row in db.execute("SELECT id FROM pictures")}
    assert {suspect[0].id, suspect[1].id, suspect[0].face_id, mill.log("T-5", 3).id} <= kept
    assert mill.log("T-0", 3).id not in kept
    assert ask(dashboard, "SELECT picture_bytes FROM site") == len(kept) * size <= 8.5 * size
    assert not health.problems()


def test_evidence_that_fills_the_budget_is_reported_and_records_go_on(open_dashboard):
    dashboard = open_dashboard(picture_budget_gb=3.5 * len(mill.some_jpeg()) / 1e9)
    dashboard.feed(*mill.truck("T-0", 2), mill.alert("T-0", mill.logs("T-0", 2)))
    dashboard.feed(*mill.truck("T-1", 2))
    assert "picture_budget_gb" in health.problems()["history"]
    assert ask(dashboard, "SELECT count(*) FROM pictures") == 3
    assert wood(dashboard, "truck").log_count == 4


def test_pictures_leave_the_last_of_the_disk_to_records(open_dashboard, monkeypatch):
    monkeypatch.setattr(pictures, "DISK_RESERVE_BYTES", 10**18)
    dashboard = open_dashboard()
    dashboard.feed(*mill.truck("T-1"))
    assert "nearly full" in health.problems()["history"]
    assert ask(dashboard, "SELECT count(*) FROM pictures") == 0
    assert wood(dashboard, "truck").log_count == 10


def test_nothing_expires_by_default(open_dashboard):
    dashboard = open_dashboard()
    dashboard.feed(*a_days_results(), written_at=NOON)
    before = contents(dashboard)
    dashboard.stage.tick(NOON + timedelta(days=9000), State())
    assert contents(dashboard) == before


def test_records_expire_when_asked_but_not_while_an_alert_needs_them(open_dashboard, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_A_TIME", 4)
    dashboard = open_dashboard(keep_records_days=30, keep_alerts_days=90)
    dashboard.feed(*a_days_results(), *mill.truck("T-2"), written_at=NOON)

    def after(days):
        for _ in range(10):
            dashboard.stage.tick(NOON + timedelta(days), State())

    after(29)
    assert wood(dashboard, "truck").load_count == 2
    after(31)
    assert ask(dashboard, "SELECT group_concat(DISTINCT load_id) FROM logs") == "T-1"
    assert wood(dashboard, "truck").load_count == 1
    after(91)
    assert not any(contents(dashboard).values())


def test_a_migration_keeps_the_records_and_a_failed_one_changes_nothing(open_dashboard, tmp_path):
    dashboard = open_dashboard()
    dashboard.feed(*mill.truck("T-1"))
    path, script = dashboard.stage.history.path, tmp_path / "next.sql"

    script.write_text("ALTER TABLE logs ADD COLUMN grade TEXT; DELETE FROM logs; nonsense")
    with pytest.raises(UsageError, match="syntax error"):
        History(path, [*MIGRATIONS, script])
    assert ask(dashboard, "PRAGMA user_version") == len(MIGRATIONS)

    script.write_text("ALTER TABLE logs ADD COLUMN grade TEXT DEFAULT 'B'")
    with closing(History(path, [*MIGRATIONS, script])) as newer, newer.reading() as db:
        assert one(db, "SELECT count(*) FROM logs WHERE grade = 'B'") == 10
    with pytest.raises(UsageError, match=f"it has version {len(MIGRATIONS) + 1}"):
        History(path)


def test_a_history_of_the_first_version_opens_with_its_totals(open_dashboard, tmp_path):
    on_belt = mill.logs("B", 3, kind="conveyor")
    with closing(History(tmp_path / "mill/history.db", MIGRATIONS[:1])) as old, old.writing() as db:
        for log in on_belt:
            row_of(mill.received(log)).store(db)
    belt = wood(open_dashboard(), "conveyor")
    for part in (belt, *belt.by_species, *belt.by_supplier):
        assert (part.log_count, part.volume_m3) == (3, pytest.approx(3 * A_LOG_M3, abs=1e-3))


def test_a_file_that_is_no_history_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "history.db"
    path.write_text("someone's notes\n" * 100)
    with pytest.raises(UsageError, match="not a database"):
        History(path)
    assert path.read_text() == "someone's notes\n" * 100


def test_simulated_records_stay_out_of_the_real_history(open_dashboard, tmp_path):
    open_dashboard()
    open_dashboard(simulated=True).feed(*mill.truck("T-1"))
    with closing(sqlite3.connect(tmp_path / "mill" / "history.db")) as db:
        assert one(db, "SELECT count(*) FROM loads") == 0


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_last_decision_that_gave_a_bin_counts(open_dashboard, order):
    dashboard, log = open_dashboard(), mill.log("B", 1, kind="conveyor")
    decided = [mill.decision(log, 1), mill.decision(log, 2, 1e6), mill.decision(log, None, 2e6)]
    dashboard.feed(*(decided[turn] for turn in order))
    with dashboard.stage.history.reading() as db:
        line = sorting_line(db, Period(NOON.date(), 1, ZoneInfo("UTC")))
    assert (line.logs_by_bin, line.expired_count) == ({2: 1}, 0)
    assert [shown.decision for shown in line.latest] == [decided[1]]


@pytest.mark.parametrize("kind", ["truck", "conveyor"])
def test_a_face_counted_again_keeps_no_logs_of_the_first_count(open_dashboard, kind):
    dashboard = open_dashboard()
    for count in (6, 4):
        logs = mill.logs("T-1", count, kind=kind)
        dashboard.feed(*logs, mill.face_end(logs), mill.load_of(logs))
    assert wood(dashboard, kind).log_count == ask(dashboard, "SELECT count(*) FROM logs") == 4
