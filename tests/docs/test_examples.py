"""The examples in the README and the manual, run as a reader would run them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import cv2
import pytest
import typer

from millsight.cli.main import app
from millsight.config.loading import load_settings
from millsight.events.schema import event_schema
from millsight.manifests.files import parse_manifests
from millsight.simulator.mill import training_crops
from millsight.simulator.stacks import draw_stack
from millsight.vision.crops import save_crop

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    for page in pages:
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S):
            yield page, block


def commands(pages=PAGES):
    for page, block in blocks("(?:sh|console)", pages):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|\s)millsight (.*)", line):
                yield page, shlex.split(found[1], comments=True)


def named(examples):
    return [pytest.param(example, id=page.stem) for page, example in examples]


@pytest.mark.parametrize("arguments", named(commands()))
def test_every_command_and_option_exists(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and not arguments[0].startswith("-"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    known = {name for option in command.params for name in option.opts} | {"--help"}
    assert {word.split("=")[0] for word in arguments if word.startswith("--")} <= known


@pytest.mark.parametrize("text", named(blocks("toml")))
def test_every_settings_file_loads(text, tmp_path):
    (tmp_path / "mill.toml").write_text(text)
    assert load_settings(tmp_path / "mill.toml").model_fields_set


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_published_schema_is_that_of_the_code():
    assert json.loads((ROOT / "docs/events.schema.json").read_text()) == event_schema()


def test_a_console_session_prints_what_it_shows(installed_millsight):
    millsight = installed_millsight
    sessions = "".join(block for _, block in blocks("console"))
    examples = re.findall(r"^\$ millsight (.*)\n((?:[^$].*\n)*)", sessions, re.M)
    assert examples
    for arguments, shown in examples:
        assert millsight(*shlex.split(arguments)).stdout == shown


def test_the_manifests_are_read_whole():
    page = [ROOT / "docs/fraud.md"]
    for language, loads in (("csv", 2), ("json", 1)):
        _, text = next(blocks(language, page))
        parsed = parse_manifests(text.encode(), f"manifests.{language}")
        assert (len(parsed.manifests), parsed.problems) == (loads, [])


def test_a_newcomer_can_follow_the_readme_and_the_first_pages(
    installed_millsight, tmp_path, monkeypatch
):
    millsight = installed_millsight
    (tmp_path / "photos/L1").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "stack.jpg"), draw_stack(5, 12, (110, 190), marker_px=80).picture)
    shutil.copy(tmp_path / "stack.jpg", tmp_path / "photos/L1")
    for species, crops in training_crops(15).items():
        for number, crop in enumerate(crops):
            saved = save_crop(crop, tmp_path / "logs" / species, str(number))
    shutil.copy(saved, tmp_path / "close-up.jpg")
    shutil.copytree(saved.parent, tmp_path / "loads/L1")
    (tmp_path / "manifests.csv").write_text(next(blocks("csv", [ROOT / "docs/fraud.md"]))[1])
    (tmp_path / "mill.toml").write_text(next(blocks("toml", PAGES[:1]))[1])

    pages = [PAGES[0], *(ROOT / f"docs/{name}.md" for name in ("pictures", "fraud"))]
    # Those that run until they are stopped have tests of their own.
    ending = [a for _, a in commands(pages) if a[0] != "demo" and not {"--port", "--kafka"} & {*a}]
    printed = "".join(millsight(*arguments).stdout for arguments in ending)
    assert re.search(r"12 logs, [\d.]+ m3", printed)
    assert "suspect" in printed
    assert "truck load L1: 12 logs" in printed
    assert re.search(r"load L1 is (suspect|consistent|inconclusive)", printed)

    monkeypatch.chdir(tmp_path)
    for _, code in blocks("python", [ROOT / "docs/pictures.md"]):
        exec(code, {})
