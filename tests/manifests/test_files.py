import pytest
from tests.support.workbooks import workbook

from millsight.manifests.files import ManifestWatcher, parse_manifests, read_manifests


def load_ids(found):
    return [manifest.load_id for manifest in found.manifests]


def test_every_file_of_a_folder_is_read_or_named(tmp_path):
    (tmp_path / "a.json").write_text("[" * 100_000)
    (tmp_path / "b.csv").write_text("load,species\nL1,oak")
    (tmp_path / "May").mkdir()
    (tmp_path / "May" / "c.XLSX").write_bytes(workbook(May=[["Load", "Logs"], ["L2", 30]]))
    for name in ("d.pdf", "~$c.xlsx", ".DS_Store"):
        (tmp_path / name).write_text("?")
    found = read_manifests(tmp_path)
    assert sorted(load_ids(found)) == ["L1", "L2"]
    [problem], [note] = found.problems, found.notes
    assert "a.json: not valid JSON" in problem
    assert note.endswith(": 'd.pdf'")


def test_a_new_or_changed_file_is_read_once_it_stops_growing(tmp_path):
    (tmp_path / "old.csv").write_text("load,species\nL0,oak")
    watcher = ManifestWatcher(tmp_path)
    looks = []
    for text in ("load,species\nL1,o", "load,species\nL1,oak", None, None, "load\nL2", None):
        if text:
            (tmp_path / "new.csv").write_text(text)
        looks.append(load_ids(watcher.read_changes()))
    assert looks == [[], [], ["L1"], [], [], ["L2"]]


@pytest.mark.parametrize(
    ("heading", "unreadable"),
    [
        *((each, ["volume_m3"]) for each in ("m3 over bark", "Invoice m³", "Stack volume")),
        *((each, []) for each in ("Price per m3", "EUR/m3", "Cull volume", "Invoice")),
    ],
)
def test_a_volume_is_not_passed_over_for_a_harmless_word_in_its_heading(heading, unreadable):
    found = parse_manifests(f"load,logs,{heading}\nL1,40,20".encode(), "m.csv")
    assert (found.manifests[0].unreadable, len(found.problems)) == (unreadable, len(unreadable))
