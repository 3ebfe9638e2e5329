"""The weighbridge's calls, from the API through the detector to the ticket."""

from datetime import timedelta
from itertools import count

from tests.support.site import MORNING, RECORD_KEEPERS

from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.simulator.stacks import draw_stack
from millsight.streams.messages import Message
from millsight.vision.pictures import encode_jpeg

LOAD = "/api/cameras/scales/load"
STAGES = ("detector", "species", *RECORD_KEEPERS)
SETTINGS = {
    "cameras": {"scales": {"kind": "truck", "mm_per_px": 4, "log_length_m": 4, "quiet_s": 3600}},
    "second_look": False,
}


def test_a_standing_truck_gets_its_ticket_through_a_restart(shared_site):
    site, seconds = shared_site.start(STAGES, **SETTINGS), count()
    truck = encode_jpeg(draw_stack(3, 16, (60, 90)).picture)

    def show():
        headers = FrameHeaders(captured_at=MORNING + timedelta(seconds=next(seconds)))
        # As another producer might: not in the partition that our own rule gives a gate.
        site.send(Message(Topic.FRAMES, "scales", truck, headers.write(), urgent=True))

    show()
    arrival = {"load_id": "W-1", "supplier": "Supplier W", "log_count": 16, "plate": "ABC 123"}
    site.request("POST", LOAD, json=arrival).raise_for_status()
    show()
    site.start(STAGES, **SETTINGS)
    show()
    site.request("DELETE", LOAD).raise_for_status()
    site.send()
    [load] = site.loads("W-1")
    assert (load["log_count"], load["doubts"], load["manifest"]["plate"]) == (16, [], "ABC 123")
    assert site.get(LOAD).json()["event_id"] == load["id"]
    assert "Supplier W" in site.get(f"/loads/{load['id']}/ticket").text

    show()
    site.send(Message(Topic.FRAMES, "scales", b"", {"closes": "source_end"}, urgent=True))
    assert [each for each in site.latest(Topic.LOADS) if "scales" in str(each)] == [load]


def test_a_load_that_was_closed_for_a_ticket_can_be_opened_for_its_next_stack(shared_site):
    site, seconds = shared_site.start(STAGES, **SETTINGS), count(1000)
    first, second = (
        encode_jpeg(draw_stack(seed, logs, (60, 90)).picture) for seed, logs in ((4, 9), (5, 17))
    )
    tickets = []
    for pictures in ([first], [first, second]):
        site.request("POST", LOAD, json={"load_id": "W-2"}).raise_for_status()
        for picture in pictures:
            at = MORNING + timedelta(seconds=next(seconds))
            headers = FrameHeaders(captured_at=at, mm_per_px=4).write()
            site.send(Message(Topic.FRAMES, "scales", picture, headers))
        site.request("DELETE", LOAD).raise_for_status()
        site.send()
        [load] = site.loads("W-2")
        tickets.append((load["revision"], load["log_count"], load["doubts"]))
        assert "Not yet approved" in site.get(f"/loads/{load['id']}/ticket").text
    assert tickets == [(1, 9, []), (2, 26, [])]
