from pathlib import Path

import pytest

from millsight.config.loading import load_settings
from millsight.errors import UsageError


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "mill.toml"
        path.write_text(text, encoding)
        return path

    return write


def test_variables_override_the_file_and_options_override_both(file, monkeypatch):
    path = file('[streams]\nkafka = "file:1"\npartitions = 4\ntopic_prefix = "file."')
    monkeypatch.setenv("MILLSIGHT_STREAMS__KAFKA", "variable:1")
    monkeypatch.setenv("MILLSIGHT_STREAMS__PARTITIONS", "6")
    monkeypatch.setenv("MILLSIGHT_TEST_ANYTHING", "unrelated")
    streams = load_settings(path, {"streams": {"kafka": "option:1", "partitions": None}}).streams
    assert (streams.kafka, streams.partitions, streams.topic_prefix) == ("option:1", 6, "file.")


def test_a_variable_reaches_a_camera_whatever_its_case_and_hyphens(file, monkeypatch):
    monkeypatch.setenv("MILLSIGHT_CAMERAS__BELT_1__MM_PER_PX", "2.5")
    cameras = load_settings(file('[cameras.Belt-1]\nkind = "truck"')).cameras
    assert [(name, c.kind, c.mm_per_px) for name, c in cameras.items()] == [
        ("Belt-1", "truck", 2.5)
    ]


def test_paths_are_relative_to_where_they_were_written(file):
    path = file('data_dir = "data"\nspecies_model = "in-file"', "utf-8-sig")
    settings = load_settings(path, {"species_model": Path("typed")})
    assert (settings.data_dir, settings.species_model) == (
        path.parent / "data",
        Path.cwd() / "typed",
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[streams]\npartitons = 4", r"streams.partitons: no such setting \(is it partitions"),
        ("[[sorting.rules]]\nbin = 1\n[[sorting.rules]]\nbin = -1", "in rule 2, sorting.rules.1"),
        ("[cameras.a]\nmm_per_px = -1", "cameras.a.mm_per_px"),
        ('[streams]\nkafka = "host"', "streams.kafka: should be HOST:PORT"),
        ("[streams]\nkafka = host", "not valid TOML.*line 2"),
        ('[streams.sasl]\nmechanism = "PLAIN"\nusername = "a"\npassword = "hush"', "in the clear"),
    ],
)
def test_an_error_names_the_field_and_no_secret(file, text, cause):
    with pytest.raises(UsageError, match=cause) as error:
        load_settings(file(text))
    assert "hush" not in str(error.value)


def test_names_and_choices_may_be_in_any_letter_case_but_the_users_own_are_kept(file):
    text = 'Log_Level = "DEBUG"\n[Cameras.Gate]\nKIND = "Truck"\n[[sorting.Rules]]\nBin = 1'
    settings = load_settings(file(text + '\nname = "Least"\ndiameter = "Least"'))
    assert (settings.log_level, settings.cameras["Gate"].kind) == ("debug", "truck")
    assert (settings.sorting.rules[0].name, settings.sorting.rules[0].diameter) == (
        "Least",
        "least",
    )


def test_a_setting_in_two_letter_cases_is_refused(file):
    with pytest.raises(UsageError, match="deadline_ms is given twice"):
        load_settings(file("[sorting]\ndeadline_ms = 100\nDeadline_ms = 900"))


@pytest.mark.parametrize(
    "text",
    [
        "x = " + "[" * 5000 + "]" * 5000,
        "x = " + "{a=" * 5000,
        "a." * 2000 + "a = 1",
        "x = " + "9" * 5000,
    ],
    ids=["lists", "tables", "keys", "digits"],
)
def test_a_file_beyond_all_use_gets_an_error(file, text):
    with pytest.raises(UsageError, match=r"mill\.toml: "):
        load_settings(file(text))
