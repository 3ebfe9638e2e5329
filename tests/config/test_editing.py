import os
import stat
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from millsight.config.calibration import Calibration
from millsight.config.editing import with_camera, with_plan, without_camera, write_text
from millsight.config.loading import parse_settings
from millsight.config.sorting import SortRule

WRITTEN = """\
# The north mill.
[cameras.belt]
kind = "conveyor"  # over the kicker
MM_PER_PX = 1.0

# At the weighbridge.
[cameras.gate]
kind = "truck"

# The summer plan.
[sorting]
default_bin = 9  # the reject bin

[[sorting.rules]]
name = "pulp"  # for the paper mill
bin = 1
max_diameter_mm = 150

# Agreed with the buyer.
[[sorting.rules]]
bin = 2
species = "spruce"

[[sorting.rules]]
bin = 3

# Who may look.
[dashboard]
mill_name = "North"
"""
STYLES = [
    "",
    WRITTEN,
    WRITTEN.replace("\n", "\r\n"),
    WRITTEN + '\n[sorting.plc]\n\n[cameras.late]\nkind = "truck"',
    'cameras.belt.kind = "conveyor"\nsorting.default_bin = 1\n[dashboard]\nmill_name = "N"\n',
    "cameras = { belt = { mm_per_px = 2 } }\nsorting = { rules = [{ bin = 1 }, { bin = 2 }] }\n",
    "[Cameras.belt]\n[Sorting]\nRules = [\n  { Bin = 1 },\n  { bin = 2 },\n]\n",
    "[[sorting.rules]]\nbin = 1\n[cameras.belt]\n[[sorting.rules]]\nbin = 2",
    "[sorting.plc]\nport = 1\n[cameras.belt.calibration]\nmarker_mm = 100\n",
]
STICK = Calibration(
    picture_size=(640, 480), stick={"from_px": (0, 0), "to_px": (100, 0), "length_mm": 500}
)


def read(text):
    return parse_settings(text, None, {})


def comments(text):
    return sorted(line.partition("#")[2].strip() for line in text.splitlines() if "#" in line)


@pytest.mark.parametrize("text", STYLES)
@pytest.mark.parametrize("name", ["belt", "new one"])
def test_a_camera_is_changed_in_any_style_of_file_and_nothing_else_is(text, name):
    changes = {"region": (1, 2, 30, 40), "calibration": STICK, "source": 'rtsp://a/"\n[x]'}
    edited = with_camera(text, name, changes)
    before, after = read(text), read(edited)
    assert after.cameras[name] == before.camera(name).model_copy(
        update=changes | {"mm_per_px": None}
    )
    others = after.cameras | {name: None}, before.cameras | {name: None}
    assert others[0] == others[1]
    assert after.model_dump(exclude={"cameras"}) == before.model_dump(exclude={"cameras"})
    assert comments(edited) == comments(text)
    assert edited.count("\n") == edited.count("\r\n") or "\r" not in text
    assert name not in read(without_camera(edited, name)).cameras


def test_a_comment_stays_above_what_it_heads():
    edited = with_camera(with_camera(WRITTEN, "belt", {"calibration": STICK}), "b", {"quiet_s": 3})
    assert "# At the weighbridge.\n[cameras.gate]" in edited
    assert "# The summer plan.\n[sorting]" in edited
    edited = without_camera(WRITTEN, "gate")
    assert "# The summer plan.\n[sorting]" in edited
    assert list(read(edited).cameras) == ["belt"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_first_rule_takes_its_comment_along_if_other_rules_have_theirs(newline):
    def swapped(text):
        first, second = read(text).sorting.rules
        return with_plan(text.replace("\n", newline), {}, [(2, second), (1, first)])

    pulp, saw = "# Pulp\n[[sorting.rules]]\nbin = 1\n", "[[sorting.rules]]\nbin = 2\n"
    assert swapped(f"{pulp}\n# Saw\n{saw}") == f"# Saw\n{saw}\n{pulp}".replace("\n", newline)
    assert swapped(f"{pulp}\n{saw}").startswith("# Pulp")


def test_a_rule_takes_its_comments_along():
    pulp, spruce, _ = read(WRITTEN).sorting.rules
    rules = [(2, spruce), (None, SortRule(bin=7)), (1, pulp.model_copy(update={"bin": 4}))]
    edited = with_plan(WRITTEN, {"default_bin": 8}, rules)
    assert '# Agreed with the buyer.\n[[sorting.rules]]\nbin = 2\nspecies = "spruce"' in edited
    assert "default_bin = 8  # the reject bin" in edited
    assert "# Who may look.\n[dashboard]" in edited
    assert comments(edited) == comments(WRITTEN)
    assert with_plan(WRITTEN, {}, list(enumerate(read(WRITTEN).sorting.rules, 1))) == WRITTEN


@pytest.mark.parametrize("text", STYLES)
@settings(max_examples=12)
@given(st.data())
def test_any_plan_reads_back_as_it_was_saved(text, data):
    before = read(text)
    numbers = [*range(1, len(before.sorting.rules) + 1), None, None]
    chosen = data.draw(st.permutations(numbers))[: data.draw(st.integers(0, len(numbers)))]
    a_rule = st.builds(
        SortRule,
        bin=st.integers(0, 9),
        name=st.none() | st.text(max_size=5),
        min_diameter_mm=st.none() | st.floats(0, 500),
    )
    rules = [(number, data.draw(a_rule)) for number in chosen]
    edited = with_plan(text, {"default_bin": 5}, rules)
    sorting = {"rules": [rule for _, rule in rules], "default_bin": 5}
    assert read(edited).sorting == before.sorting.model_copy(update=sorting)
    assert read(edited).cameras == before.cameras
    assert tomllib.loads(edited).get("dashboard") == tomllib.loads(text).get("dashboard")
    assert ("Who may look." in edited) == ("Who may look." in text)


def test_a_file_is_never_readable_by_more_people_than_it_was(tmp_path):
    file = tmp_path / "mill.toml"
    write_text(file, "a", new_mode=0o600)
    write_text(file, "b")
    assert (stat.S_IMODE(file.stat().st_mode), file.read_text()) == (0o600, "b")


def test_a_file_keeps_its_owner_and_mode(tmp_path):
    file = tmp_path / "mill.toml"
    file.touch()
    file.chmod(0o660)
    owner = os.getuid() or 1234
    os.chown(file, owner, -1)
    write_text(file, "# changed")
    assert (file.stat().st_uid, stat.S_IMODE(file.stat().st_mode)) == (owner, 0o660)
