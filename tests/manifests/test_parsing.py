import json
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.support.workbooks import workbook

from millsight.errors import InputError
from millsight.events.manifests import Manifest
from millsight.manifests.parsing import parse_manifests

CLEAN = """load_id,supplier,document,species,share,stacks,log_length_m,count,volume_m3
L1,Skog AB,D-1,épicéa,0.7,2,4.5,120,31.5
L1,Skog AB,D-1,pine,0.3,2,4.5,120,31.5
L2,,,oak,,,,,
"""
GERMAN = """\ufeffDeliveries in May;;;\r
\r
Load ID;SUPPLIER;Document no.;Species;Share %;Stacks;Length (cm);Pieces;Volume (m³)\r
L1;Skog AB;D-1;épicéa;70;2;450;120;31,5\r
;;;;;;;;\r
L2;;;oak;;;;;\r
l1;;;pine;30;;;;\r
Total;;;;;;;120;31,5\r
"""
FIRST = {
    "load_id": "L1",
    "supplier": "Skog AB",
    "document": "D-1",
    "species": [{"species": "épicéa", "share": 0.7}, {"species": "pine", "share": 0.3}],
    "stacks": 2,
    "log_lengths_m": [4.5],
    "log_count": 120,
    "volume_m3": 31.5,
}
WANTED = [Manifest(**FIRST), Manifest(load_id="L2", species="oak")]
JSON_ROWS = [
    FIRST | {"species": "épicéa", "share": "70%"},
    {"Load ID": "L1", "Species": "pine", "share": 0.3},
    {"load_id": "L2", "species": ["oak"], "count": None},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("pasted.csv", unicodedata.normalize("NFD", CLEAN).replace(" ", "\N{NO-BREAK SPACE}")),
        ("german.CSV", GERMAN),
        ("rows.json", json.dumps(JSON_ROWS)),
        ("wrapped.JSON", "\ufeff" + json.dumps({"day": "4 May", "loads": JSON_ROWS})),
        ("events.jsonl", "\n".join(each.model_dump_json() for each in WANTED)),
    ],
)
def test_every_way_of_saving_gives_the_same_manifests(name, content):
    parsed = parse_manifests(content.encode(), name)
    assert (parsed.manifests, parsed.problems) == (WANTED, [])


def read(*rows, headings="load_id,species,share,count"):
    return parse_manifests("\n".join([headings, *rows]).encode(), "m.csv")


def test_a_bad_cell_is_named_and_its_species_stays_declared():
    parsed = read("L1,oak,,20", "L1,ash,,many", "L2,fir,,-3")
    assert [entry.species for entry in parsed.manifests[0].species] == ["oak", "ash"]
    assert [each.log_count for each in parsed.manifests] == [None, None]
    assert parsed.problems[0] == "m.csv: line 3: log_count 'many' is not a number"
    assert parsed.problems[1].startswith("m.csv: line 4: log_count")


@pytest.mark.parametrize("lost", ["L1,,,5", ",ash,,", "L1,ash,0,5,20,extra"])
def test_a_lost_row_marks_its_load_as_incomplete(lost):
    parsed = read("L0,fir,,", "L1,oak,,", lost, "L2,fir,,")
    assert [each.incomplete for each in parsed.manifests] == [False, True, False]
    assert [problem[:13] for problem in parsed.problems] == ["m.csv: line 4"]


def test_a_lost_first_row_marks_its_own_load_too():
    parsed = read("L0,fir,,", "L1,ash,0,5,20,extra", "L1,oak,,")
    assert {each.load_id: each.incomplete for each in parsed.manifests}["L1"]


def test_figures_that_contradict_each_other_are_reported_and_not_used():
    parsed = read("L1,oak,80,20", "L1,ash,40,10", "L1,fir,,")
    [manifest] = parsed.manifests
    assert (manifest.log_count, [entry.share for entry in manifest.species]) == (None, [None] * 3)
    assert "differs from that on line 2" in parsed.problems[0]
    assert "more than 100%" in parsed.problems[1]


@pytest.mark.parametrize(
    ("rows", "count", "problems"),
    [
        (("L1,oak,,20", "L1,ash,,10"), 30, 0),
        (("L1,oak,,30", "L1,ash,,"), 30, 0),
        (("L1,oak,70,30", "L1,ash,30,30"), 30, 0),
        (("L1,oak,,15", "L1,ash,,15"), None, 1),
    ],
)
def test_a_count_is_the_loads_or_each_species_own(rows, count, problems):
    parsed = read(*rows)
    assert (parsed.manifests[0].log_count, len(parsed.problems)) == (count, problems)


def test_a_column_of_its_own_name_outranks_one_with_an_alias():
    parsed = read("Total,L1,hardwood,oak", headings="supplier,load_id,wood,species")
    assert parsed.manifests == [Manifest(load_id="L1", species="oak", supplier="Total")]


@pytest.mark.parametrize(
    ("cell", "lengths_m"), [("4,2 + 510 cm", [4.2, 5.1]), ("12 + 16 ft", [3.6576, 4.8768])]
)
def test_each_stack_may_have_its_own_length(cell, lengths_m):
    [manifest] = read(f"7;oak;{cell}", headings="load;species;length").manifests
    assert manifest.log_lengths_m == lengths_m


def test_the_usual_headings_of_a_delivery_note():
    headings = "Load no.,Company,Delivery note,No. of logs,m³,Reg. no,Gross weight (t),Tare,Driver"
    parsed = read("L1,Skog AB,D-1,120,31.5,ABC 123,58.2,18400,Berg", headings=headings)
    given = {name: FIRST[name] for name in ("supplier", "document", "log_count", "volume_m3")}
    truck = {"plate": "ABC 123", "gross_weight_kg": 58200, "tare_weight_kg": 18400}
    assert (parsed.manifests, parsed.problems) == ([Manifest(load_id="L1", **given, **truck)], [])
    assert parsed.notes == ["m.csv: columns passed over: 'Driver'"]


@pytest.mark.parametrize(
    ("heading", "cell", "unreadable"),
    [
        ("Darab", "120", ["log_count", "volume_m3"]),
        ("Quantity", "30", ["log_count", "volume_m3"]),
        ("Volume (ft3)", "900", ["volume_m3"]),
        ("Hossz (m)", "4", ["log_lengths_m"]),
        ("count", "many", ["log_count"]),
        ("Order no", "120", []),
        ("Price per m3", "85.5", []),
    ],
)
def test_a_figure_that_could_not_be_read_is_marked_on_the_manifest(heading, cell, unreadable):
    parsed = read(f"L1,oak,{cell}", headings=f"load,species,{heading}")
    assert parsed.manifests == [Manifest(load_id="L1", species="oak", unreadable=unreadable)]
    [message] = parsed.problems if unreadable else parsed.notes
    assert heading in message


@pytest.mark.parametrize(
    "total", ["L1,Total,,30", "L1 total,,,30", "Summe,,,30", ",,,30", "L1,,,30", "Итого,,,"]
)
def test_a_total_is_no_load_and_no_species(total):
    parsed = read("L1,oak,,20", "L1,ash,,10", total)
    wanted = Manifest(load_id="L1", species=["oak", "ash"], log_count=30)
    assert (parsed.manifests, parsed.problems) == ([wanted], [])


@pytest.mark.parametrize("last", ["Grand total,,30", "Both,,30", "Printed on 4 May"])
def test_a_manifest_needs_no_species(last):
    rows = "L1,Total,20", "SUM-2,Skog AB,10", last
    parsed = read(*rows, headings="load,supplier,logs")
    assert [(m.load_id, m.log_count) for m in parsed.manifests] == [("L1", 20), ("SUM-2", 10)]
    assert parsed.problems == read("L1,,,5").problems == []


def test_a_species_is_not_taken_for_an_average():
    assert read("L1,Taxus media,,").manifests == [Manifest(load_id="L1", species="Taxus media")]


def test_a_workbook_with_merged_cells_and_percentages():
    rows = [
        ["Load", "Supplier", "Document", "Species", "Share %", "Stacks", "Length", "Logs", "m³"],
        ["L1", "Skog AB", "D-1", "épicéa", 0.7, 2, 4.5, 120, 31.5],
        [None, None, None, "pine", 0.3],
        ["L2", None, None, "oak"],
        [17, None, 20260504001, "fir"],
    ]
    parsed = parse_manifests(workbook(May=rows, merged=["A2:A3", "H2:H3"]), "m.xlsx")
    numbered = Manifest(load_id="17", document="20260504001", species="fir")
    assert (parsed.manifests, parsed.problems) == ([*WANTED, numbered], [])


@pytest.mark.parametrize("name", ["m.json", "m.jsonl"])
def test_a_broken_json_line_is_named_and_loses_no_other(name):
    lines = [
        '{"load_id": "L1", "species": "oak"}',
        '{"load_id": "L1", "species": "as',
        '{"load_id": "L2", "species": "fir"}',
    ]
    parsed = parse_manifests("\n".join(lines).encode(), name)
    assert [(m.load_id, m.incomplete) for m in parsed.manifests] == [("L1", True), ("L2", False)]
    assert parsed.problems == [f"{name}: line 2: not valid JSON"]


@pytest.mark.parametrize("written", ["17", '" L1 "', r'"\u00c5-1"', r'"26\/17"', r'"6\" poles"'])
def test_a_broken_json_line_marks_its_load_however_the_name_is_written(written):
    line = f'{{"load_id": {written}, "species": "oak"}}'
    (manifest,) = parse_manifests(f"{line}\n{line[:-4]}".encode(), "m.jsonl").manifests
    assert manifest.incomplete


anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*FIRST]), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from([*FIRST, "share"]), anything))
def test_a_strange_entry_never_costs_a_good_one(fields):
    entries = [{"load_id": "strange", "species": "oak"} | fields, FIRST]
    assert WANTED[0] in parse_manifests(json.dumps(entries).encode(), "m.json").manifests


@given(st.text('L1,;"\n\r oak%.+-5', max_size=60))
def test_any_sheet_gives_manifests_problems_or_a_clear_error(body):
    with suppress(InputError):
        parsed = read(body)
        assert parsed.manifests or parsed.problems


def test_a_label_that_comes_again_with_another_document_is_another_manifest():
    rows = "17,D1,oak,10\n17,D2,ash,20\n18,D3,oak,5\n17,D4,fir,7\n17,,oak,1\n17,D5,oak,9\n"
    parsed = parse_manifests(f"load_id,document,species,count\n{rows}".encode(), "m.csv")
    found = [(each.document, each.log_count) for each in parsed.manifests if each.load_id == "17"]
    assert found == [(None, 30), ("D4", 8), ("D5", 9)]
