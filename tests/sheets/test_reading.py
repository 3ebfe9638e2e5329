import csv
import io
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from millsight.errors import InputError
from millsight.sheets.headings import Column
from millsight.sheets.numbers import parse_quantity
from millsight.sheets.reading import MAX_SHEET_BYTES, read_sheet
from millsight.sheets.writing import csv_lines

COLUMNS = (Column("log", ("tag",), required=True), Column("length", ("länge",), numeric=True))


def read(text):
    return [(r.text("log"), r.quantity("length")) for r in read_sheet(text.encode(), COLUMNS)]


@pytest.mark.parametrize(
    "text",
    [
        "log,length_m\nA,4.5\nB,3.650\n",
        "\ufeffLOG;Length (m)\r\nA;4,5\r\nB;3,650\r\n",
        "Tally of 3 May, gate 2;;\n\nTag;LÄNGE [M];note\n;;\nA;4,5;x\n\nB;3,65\n;;\n",
        "log\tLength in metres\rA\t4,50\rB\t3,65",
        'sep=,\n"log","lengthM"\n"A","4,5"\n"B","3,65"\n',
        " length | log \n 4.5 m | A \n ３．６５ｍ | B ",
        "Log;Length\n-;[m]\nA;4,5\nB;3,65\n",
        "log,length_m\nA,4.5,,\nB,3.65,,\n",
        "log,length_m\nA,4.5\nlog,length_m\nB,3.65\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(text):
    assert read(text) == [("A", (Decimal("4.5"), "m")), ("B", (Decimal("3.65"), "m"))]


@pytest.mark.parametrize(
    "text",
    [
        "log;length\nA;4.500",
        'log,length\nA,"4,500"',
        "log\tlength\nA\t4,500",
        "log;length\nA;4,500\nB;1.5\nC;2,5",
    ],
)
def test_a_number_that_reads_two_ways_is_refused_with_its_line(text):
    with pytest.raises(InputError, match=r"line 2: length .* is ambiguous: write 4500"):
        read(text)


def test_other_numbers_settle_which_mark_groups_thousands():
    assert read("log;length\nA;4.500\nB;1.200,5")[0][1].value == 4500


@pytest.mark.parametrize("text", ["NaN", "inf", "n/a", "#DIV/0!", "1.2.3", "4-5", "1e999", "4 5"])
def test_what_is_not_a_number_is_refused(text):
    with pytest.raises(InputError):
        parse_quantity(text)


def test_a_split_number_spoils_only_its_own_row():
    first, second, third = read_sheet(b'log,length,note\nA,4,5,\n"B\nb",4,\nC,5,', COLUMNS)
    with pytest.raises(InputError, match="line 2: it has 4 cells under 3 headings"):
        first.quantity("length")
    assert (second.line, third.line, third.text("log")) == (3, 5, "C")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no row of headings"),
        (b"length\n4", "no column is headed log"),
        (b"log,Log\nA,B", "both head log"),
        (b'log,note\nA,"open\nB,\n', "line 2: not valid CSV"),
        ("log\nÉ".encode("cp1252"), "CSV UTF-8"),
        (b"log\n" * (MAX_SHEET_BYTES // 4 + 1), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_of_the_whole_file_is_named(content, cause):
    with pytest.raises(InputError, match=cause):
        read_sheet(content, COLUMNS)


@given(st.text('log,;\t"\n\r length1.5\0'))
def test_any_text_gives_rows_or_a_clear_error(text):
    with suppress(InputError):
        assert all(size is None or size.value >= 0 for _, size in read("log;length\n" + text))


@given(st.decimals(0, 10**7, places=2), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_grouped_numbers_keep_their_value(value, marks):
    text = f"{value:,.2f}".translate(str.maketrans(".,", marks))
    assert parse_quantity(text, None).value == value


def test_text_is_never_written_as_a_formula():
    cells = ["=1+1", "@x", "-2", "\t=1", "a;=1", 'say "hi", é', -2.5, None]
    written = "".join(csv_lines(["+h"], [cells]))
    assert list(csv.reader(io.StringIO(written))) == [
        ["\ufeff'+h"],
        ["'=1+1", "'@x", "'-2", "'\t'=1", "a;'=1", 'say "hi", é', "-2.5", ""],
    ]
