import json
import subprocess
import sys
from shlex import split

import pytest


def results(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def test_one_log(millsight):
    [log] = results(millsight(*split("volume --rule Doyle --top 16in --length 16ft --json")))
    assert (log["volume"], log["unit"], log["rule"]) == (144, "board_ft", "doyle")
    shown = millsight(*split("volume --rule huber --top 28cm --length 4m")).stdout
    assert "0.2827 m3" in shown
    assert "Estimated from 1.0 cm/m taper: mid diameter" in shown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--rule huber --mid 30 --length 4m", "--mid: 30 needs a unit"),
        ("--rule huber --length 4m", "diameter is needed"),
        ("--rule cubic --mid 30cm --length 4m", "--rule must be one of"),
    ],
)
def test_wrong_usage(millsight, options, cause):
    assert cause in millsight("volume", *options.split(), status=2).stderr


def test_a_bad_row_is_named_and_the_others_are_scaled(millsight, tmp_path):
    sheet = (
        "Yard 2\nLog No.;Small end;Length (m);Pcs\n=A;30,9;3,65;2\nB;?;4\nC;14;4\nTotal;;11,3;4\n"
        "Average;22;3,8\n"
    )
    (tmp_path / "tally.csv").write_text(sheet)
    command = ["volume", "tally.csv", "--rule", "jas", "--diameter-unit", "cm"]
    finished = millsight(*command, "--json", status=1)
    assert [(row["log"], row["volume"]) for row in results(finished)] == [
        ("=A", 0.658),
        ("C", 0.078),
    ]
    assert finished.stderr == "millsight: tally.csv: line 4: top '?' is not a number\n"
    assert "Total: 0.736 m3" in millsight(*command, status=1).stdout
    assert "3,'=A,2,0.658,m3" in millsight(*command, "--csv", status=1).stdout


def test_our_modules_for_the_command_import_no_heavy_library():
    script = (
        "import sys, millsight.cli.main;print(*{'numpy', 'pydantic', 'cv2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
