import random
from decimal import Decimal

import pytest
from tests.support.workbooks import workbook

from millsight.errors import InputError
from millsight.scaling.hand_measured import ScalingMethod
from millsight.scaling.tally_sheets import SheetOptions, scale_sheet

HEADINGS = "Log,Top (cm),Length (m),Count"
LOGS = "A1,25,4,1\nA2,31,5,2\nA3,18,4,12"
UNNAMED = "Top (cm),Length (m),Count\n25,4,1\n31,5,2\n18,4,12"
ROWS = [HEADINGS.split(","), ["A1", 25, 4, 1], ["A2", 31, 5, 2], ["A3", 18, 4, 12]]
RIGHT = (Decimal("2.690"), 15, [])


def scale(content, notes=None, **options):
    """The volume, the number of logs, and the faults."""
    content = content.encode() if isinstance(content, str) else content
    note = [].append if notes is None else notes.append
    outcomes = list(scale_sheet(content, ScalingMethod("jas"), SheetOptions(**options), note))
    lines = [each for each in outcomes if not isinstance(each, InputError)]
    faults = [str(each) for each in outcomes if isinstance(each, InputError)]
    return sum(line.volume for line in lines), sum(line.count for line in lines), faults


@pytest.mark.parametrize(
    "label",
    [
        *("Total / average", "TOTAL:", "Sub-total 1", "Grand total", "Stack 1 total", "Σ", "Avg."),
        *("Zwischensumme", "Gesamt", "S:a", "Yhteensä", "Итого", "合計", "Razem", "Totaux"),
        *("", "All", "Stack 1", "Whole load", "3", "Jami"),
    ],
)
@pytest.mark.parametrize("figures", ["20.2,4.1,15", "24.7,4.33,15", "74,13,15", ",,15", ",62,15"])
def test_a_total_is_no_log_however_it_is_labelled(label, figures):
    assert scale(f"{HEADINGS}\n{LOGS}\n{label},{figures}") == RIGHT


@pytest.mark.parametrize(
    "sheet",
    [
        f"{UNNAMED}\n20.2,4.1,15",
        f"{UNNAMED}\n20,4,15",
        f"{HEADINGS}\n{LOGS}\nMax,31,5,12\nMin,18,4,1\nSubtotal1,30,4,99",
        f"{HEADINGS}\n{LOGS.replace('A', '')}\n3,20.2,4.1,15",
        f"{UNNAMED}\nTotal,,15",
        f"{HEADINGS}\n,20.2,4.1,15\n{LOGS}",
        f"{HEADINGS}\nSpruce,,,\n{LOGS}\nSigned by the scaler,,,",
        f"{HEADINGS}\nA1,25,4,1\nA2,31,5,2\n,29,4.7,3\nA3,18,4,12\n,18,4,12\n,20.2,4.1,15",
        "Top cm,Length m,Count,Note\n25,4,1,\n31,5,2,total rot\n18,4,12,\n20.2,4.1,15,Total",
        "Species,Top cm,Length m,Count\nfir,25,4,1\nfir,31,5,2\nfir total,29,4.7,3\noak,18,4,12",
        "Supplier,Top cm,Length m,Count\nTotal Wood,25,4,1\nTotal Wood,31,5,2\nTotal Wood,18,4,12",
        "Log,Top cm,Length m,Count,Grade\nSUM-1,25,4,1,A\nSUM-2,31,5,2,Average\nSUM-3,18,4,12,B",
    ],
)
def test_totals_and_logs_are_told_apart(sheet):
    assert scale(sheet) == RIGHT


@pytest.mark.parametrize("last", [",24.7,4.3", "Mean size,25,4", ",74,13", ",,13"])
def test_an_average_under_single_logs_is_no_log(last):
    assert scale(f"Log,Top cm,Length m\n1,25,4\n2,31,5\n3,18,4\n{last}")[1:] == (3, [])


@pytest.mark.parametrize(
    "sheet",
    ["Top cm,Length m,Count\n20,4,1\n24,4,1\n22,4,2\n30,4,1", f"{HEADINGS}\n{LOGS}\n,31,5,15"],
)
def test_a_row_that_may_be_a_total_or_a_log_is_refused(sheet):
    [fault] = scale(sheet)[2]
    assert "may be a total" in fault


@pytest.mark.parametrize("row", ["?,4,1", ",4,1", "22,,1"])
def test_a_log_that_lacks_a_size_is_a_fault_and_no_total(row):
    assert len(scale(f"Top cm,Length m,Count\n20,4,1\n24,4,1\n{row}")[2]) == 1


def test_sheets_of_random_logs_keep_them_all_and_lose_their_totals():
    rng = random.Random(0)
    for _ in range(200):
        lines, count = [HEADINGS], 0
        for _ in range(rng.randint(1, 3)):
            logs = [(rng.randint(20, 26), rng.randint(1, 3)) for _ in range(rng.randint(2, 6))]
            lines += [f"{len(lines) + at},{top},4,{n}" for at, (top, n) in enumerate(logs)]
            pieces = sum(n for _, n in logs)
            lines.append(f",{sum(top * n for top, n in logs) / pieces:.1f},4,{pieces}")
            count += pieces
        assert scale("\n".join(lines))[1:] == (count, [])


@pytest.mark.parametrize(
    "heading", ["Piece count", "No. of logs", "# logs", "Qty (pcs)", "Stück", "Antal", "本数"]
)
def test_the_usual_headings_of_a_count(heading):
    assert scale(f"Log,Top (cm),Length (m),{heading}\n{LOGS}") == RIGHT


@pytest.mark.parametrize(
    "heading", ["Tally", "N", "No.", "Darab", "Logs in class", "Total number", ""]
)
def test_a_column_that_may_be_the_count_is_refused_until_it_is_explained(heading):
    sheet = f"Log,Top (cm),Length (m),{heading}\n{LOGS}"
    with pytest.raises(InputError, match=f"'{heading or 'column 4'}' may hold the number of logs"):
        scale(sheet)
    assert scale(sheet, ignored_columns=[heading or "column 4"])[1] == 3


@pytest.mark.parametrize(("heading", "cell"), [("D2", 30), ("Tyvi 2 (cm)", 30), ("Unit", "in")])
def test_a_column_that_may_change_a_size_is_refused(heading, cell):
    with pytest.raises(InputError, match="--ignore-column"):
        scale(f"{HEADINGS},{heading}\nA1,25,4,1,{cell}")


def test_a_sum_of_volumes_shows_an_unlabelled_total():
    sheet = "Top cm,Length m,Volume\n25,4,0.23\n31,5,0.45\n18,4,0.13\n25,4,0.81"
    assert scale(sheet) == (Decimal("0.810"), 3, [])


def test_harmless_columns_are_named():
    notes = []
    sheet = "No.,Top cm,Length m,Grade,Volume,Bark (mm)\n1,25,4,2,0.23,9\n2,31,5,3,0.45,12"
    assert scale(sheet, notes) == (Decimal("0.680"), 2, [])
    assert notes == ["columns passed over: 'No.', 'Grade', 'Volume', 'Bark (mm)'"]


def test_a_workbook_reads_as_its_csv_does():
    notes = []
    rows = [["Yard 2"], [], *ROWS, ["Total", "=AVERAGE(B4:B6)", None, "=SUM(D4:D6)"]]
    book = workbook(Cover=[["Tally of 3 May"]], Logs=rows, Old=ROWS, hidden=["Old"])
    assert scale(book, notes) == RIGHT
    assert [note.split("'")[1] for note in notes] == ["Cover", "Old"]


def test_every_sheet_of_logs_counts_and_a_fault_names_its_sheet():
    volume, count, [fault] = scale(workbook(May=ROWS, June=[*ROWS, ["A4", 20, 4, "=1+1"]]))
    assert (volume, count) == (Decimal("5.380"), 30)
    assert fault.startswith("sheet 'June', line 5: count '=formula not calculated")


def test_a_stored_number_is_never_ambiguous():
    rows = [ROWS[0], ["A1", "25,5", 4.125, 1]]
    assert scale(workbook(Logs=rows)) == (Decimal("0.238"), 1, [])


def test_a_merged_length_holds_for_each_row_and_a_merged_count_is_refused():
    rows = [ROWS[0], ROWS[1], ROWS[3], ROWS[2]]
    assert scale(workbook(Logs=rows, merged=["C2:C3"])) == RIGHT
    assert "merged" in scale(workbook(Logs=rows, merged=["D2:D3"]))[2][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(Logs=ROWS)[:900], "not a workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(900), "not a workbook"),
        (workbook(Logs=[*ROWS, *[[]] * 400, {"XFD": 1}]), "stray cells"),
        (workbook(Logs=[]), "no row of headings"),
    ],
    ids=["cut", "damaged", "huge", "empty"],
)
def test_a_bad_workbook_is_named(content, cause):
    with pytest.raises(InputError, match=cause):
        scale(content)


@pytest.mark.parametrize(
    "sheet",
    [
        "Top cm,Length m\n20,4\n30,4\n22,4\n28,4\n\n25,4",
        "Top cm,Length m,Count\n20,4,1\n30,4,1\n22,4,1\n28,4,1\n25,4,",
        "Species,Top cm,Length m\nfir,20,4\nfir,30,4\nfir,22,4\nfir,28,4\n,25,4",
    ],
)
def test_a_last_row_of_whole_means_that_is_set_apart_is_no_log(sheet):
    volume, logs, [fault] = scale(sheet)
    assert (volume, logs) == (Decimal("1.028"), 4)
    assert "may be a total" in fault


@pytest.mark.parametrize(("tops", "noted"), [("24 27 25 23 25", 1), ("25 25 25 25 25", 0)])
def test_a_last_log_of_mean_size_is_scaled_and_pointed_out(tops, noted):
    notes = []
    sheet = "Top cm,Length m\n" + "\n".join(f"{top},4" for top in tops.split())
    assert scale(sheet, notes)[1:] == (5, [])
    assert ["line 6 is scaled as a log" in note for note in notes] == [True] * noted


@pytest.mark.parametrize(
    "rows",
    [
        "20,4 30,4 22,4 28,4 25,4",
        "18,3 31,6 22,4 40,5 28,4.5",
        "20.4,4 30.1,4 22.8,4 28.5,4 25.5,4",
    ],
)
def test_a_last_row_of_means_that_chance_would_seldom_give_is_refused(rows):
    _, logs, [fault] = scale("\n".join(["Top cm,Length m", *rows.split()]))
    assert logs == 4
    assert "line 6" in fault


def test_few_sound_sheets_are_refused_for_their_last_log():
    rng, refused = random.Random(0), 0
    for _ in range(500):
        spread, lengths = rng.choice([2, 5, 10]), rng.choice([[4], [3, 4, 5], [3.7, 4.3, 4.9]])
        tops = [rng.randint(25 - spread, 25 + spread) for _ in range(rng.randint(4, 20))]
        rows = [f"{top},{rng.choice(lengths)}" for top in tops]
        refused += bool(scale("\n".join(["Top cm,Length m", *rows]))[2])
    assert refused <= 10


def test_a_second_count_column_is_refused():
    with pytest.raises(InputError, match="'Pcs' is a second number of logs"):
        scale("Top cm,Length m,Count,Pcs\n25,4,1,3\n31,5,2,4")
