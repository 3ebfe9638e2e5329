import asyncio

import pytest
from fastapi import HTTPException

from millsight.dashboard.web import feeds


class Page:
    def __init__(self):
        self.version, self.drawn, self.stopped = 1, [], False
        self.admitted = True
        self.feeds = feeds.Feeds(lambda: self.stopped)

    def draw(self):
        if not self.version:
            raise HTTPException(404)
        self.drawn.append(self.version)
        return f"version {self.version}"

    def open(self):
        return self.feeds.follow("/", lambda: self.version, self.draw, lambda: self.admitted)


async def next_of(viewers):
    return set(await asyncio.gather(*(anext(viewer, None) for viewer in viewers)))


@pytest.mark.parametrize(
    "ending", [{"stopped": True}, {"version": 0}, {"admitted": False}], ids=str
)
async def test_each_version_is_drawn_once_for_all_viewers(monkeypatch, ending):
    monkeypatch.setattr(feeds, "LEAST_REST_S", 0)
    page = Page()
    viewers = [page.open() for _ in range(20)]
    for page.version in (1, 2):
        (event,) = await next_of(viewers)
        assert f"version {page.version}" in event.decode()
    vars(page).update(ending)
    if not page.admitted:
        page.feeds.check_viewers()
    assert await next_of(viewers) == {None}
    assert page.drawn == [1, 2]


async def test_a_new_viewer_does_not_wait_for_a_resting_page(monkeypatch):
    monkeypatch.setattr(feeds, "LEAST_REST_S", 3600)
    page = Page()
    first, second = page.open(), page.open()
    await anext(first)
    page.version = 2
    assert b"version 2" in await anext(second)
    assert b"version 2" in await anext(first)
    await first.aclose()
    await second.aclose()
