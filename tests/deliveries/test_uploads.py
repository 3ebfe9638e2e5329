"""Uploaded photos, from the API through the detector to their load."""

import numpy as np
import pytest
from tests.support.site import RECORD_KEEPERS

from millsight.simulator.ends import draw_end
from millsight.simulator.stacks import draw_stack, stack_up
from millsight.vision.pictures import encode_jpeg

SCALE = {"x1": 0, "y1": 0, "x2": 100, "y2": 0, "distance_mm": 400, "log_length_m": 4}


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site.start(("detector", "species", *RECORD_KEEPERS), second_look=False)


def upload(site, scene, **form):
    files = {"photo": ("stack.jpg", encode_jpeg(scene.picture))}
    answer = site.request("POST", "/api/photos", files=files, data=SCALE | form)
    site.send()
    return answer.raise_for_status().json()


def test_an_upload_that_is_sent_again_with_a_number_still_leads_to_its_load(site):
    scene = draw_stack(21, 12, (60, 90))
    sent = upload(site, scene), upload(site, scene, load_id="U-1")
    [load] = site.loads("U-1")
    outcomes = [site.get("/api/photos", **each).json() for each in sent]
    assert [(o["state"], o["event_id"]) for o in outcomes] == [("measured", load["id"])] * 2


@pytest.mark.parametrize("shows_bark", [True, False])
def test_under_bark_is_not_claimed_where_no_bark_shows(site, shows_bark):
    random, label = np.random.default_rng(int(shows_bark)), f"bark {shows_bark}"
    ends = [draw_end(random, 90, "amberpine", bark=shows_bark) for _ in range(8)]
    upload(site, stack_up(random, ends), load_id=label)
    [load] = site.loads(label)
    assert load["stacks"][0]["volume_basis"]["bark_assumed"] != shows_bark
    assert ("taken as under bark" in site.get(f"/loads/{load['id']}/ticket").text) != shows_bark
