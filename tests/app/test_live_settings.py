import asyncio

import pytest
from prometheus_client import REGISTRY

from millsight.app.live_cameras import follow_cameras
from millsight.app.live_settings import LiveSettings
from millsight.telemetry import health

PLAN = "[[sorting.rules]]\nbin = {}\n"


@pytest.fixture
def live(tmp_path):
    (tmp_path / "mill.toml").write_text(PLAN.format(1))
    return LiveSettings.load(tmp_path / "mill.toml", {"data_dir": tmp_path / "data"})


def save(live, text):
    live.path.write_text(text)
    live.look()
    live.look()


def refusal():
    return health.warnings().get("settings file", "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAN.format(2) + "max_diametr_mm = 1", "max_diametr_mm: no such setting"),
        ("[[sorting", "not valid TOML"),
        ("", "empty"),
        ("[cameras.a]\nsource = 'rtps://admin:hush@camera/'", "must be like rtsp://"),
        ("[sorting.plc]\n[cameras.a]\n[cameras.b]", "sorting.plc.cameras"),
    ],
)
def test_a_refused_file_is_a_warning_until_it_is_mended(live, text, cause):
    taken = []
    live.listeners.append(taken.append)
    save(live, text)
    assert cause in refusal()
    assert "hush" not in refusal()
    assert "settings file" not in health.problems()
    assert (taken, REGISTRY.get_sample_value("millsight_sort_plan_refused")) == ([], 1)
    save(live, PLAN.format(3))
    assert [settings.sorting.rules[0].bin for settings in taken] == [3]
    assert (refusal(), REGISTRY.get_sample_value("millsight_sort_plan_refused")) == ("", 0)


def test_a_file_that_is_being_saved_is_not_a_plan(live):
    for content in ("", PLAN.format(2), PLAN.format(25)):
        live.path.write_text(content)
        live.look()
        assert (live.current.sorting.rules[0].bin, refusal()) == (1, "")
    live.look()
    assert live.current.sorting.rules[0].bin == 25


def test_what_needs_a_restart_is_named_and_waits(live):
    save(live, PLAN.format(2) + "[scaling]\nrule = 'huber'\n[sorting.plc]")
    assert "scaling, sorting.plc are not in force" in refusal()
    settings = live.current
    assert (settings.sorting.rules[0].bin, settings.sorting.plc) == (2, None)
    assert settings.scaling.rule == "smalian"


def test_a_file_that_is_yet_to_be_made_is_no_mistake(tmp_path):
    live = LiveSettings.load(None, {}, tmp_path / "millsight.toml")
    live.look()
    live.look()
    assert not refusal()
    save(live, "[cameras.belt]")
    assert list(live.current.cameras) == ["belt"]


async def test_only_a_camera_whose_source_changed_is_connected_afresh(live):
    events = asyncio.Queue()

    async def read(settings):
        ((name, camera),) = settings.cameras.items()
        events.put_nowait(f"+{name} {camera.source}")
        try:
            await asyncio.Event().wait()
        finally:
            events.put_nowait(f"-{name}")

    async def after(text, count):
        save(live, text)
        return [await asyncio.wait_for(events.get(), 60) for _ in range(count)]

    following = asyncio.create_task(follow_cameras(live, read))
    a, b = "[cameras.a]\nsource = '/a'\n", "[cameras.b]\nsource = '/{}'\n"
    assert await after(a + b.format("b"), 2) == ["+a /a", "+b /b"]
    health.report("camera b", "no picture", camera_id="b")
    assert await after(a + "mm_per_px = 2\n" + b.format("c"), 2) == ["-b", "+b /c"]
    assert "camera b" not in health.problems()
    assert await after(a, 1) == ["-b"]
    following.cancel()
    await asyncio.wait([following])
    assert events.get_nowait() == "-a"
