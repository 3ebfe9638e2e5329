from functools import partial

import numpy as np
import pytest
from tests.support.camera_feed import START
from tests.support.videos import film, with_noise

from millsight.detector.finder import Detector
from millsight.ingest.clips import ClipCutter
from millsight.ingest.videos import open_video
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.vision.clips import Clip

SIZE = (640, 360)


@pytest.fixture(scope="package")
def detector():
    return Detector.load()


@pytest.fixture(scope="package")
def belt_of():
    def make(sizes_px, **options):
        random = np.random.default_rng(len(sizes_px))
        ends = [draw_end(random, size, SPECIES[n % 4]) for n, size in enumerate(sizes_px)]
        return Conveyor(ends, SIZE, **options)

    return make


@pytest.fixture(scope="package")
def clips_of(tmp_path_factory):
    """Films pictures at 25 a second, and gives the values and headers that ingest would send."""

    def make(pictures, *, noise=1.5, **encoding):
        options = {"preset": "superfast", "crf": "18", "g": "12", "bf": "0", **encoding}
        path = tmp_path_factory.mktemp("video") / "a.mp4"
        film(path, with_noise(pictures, noise), SIZE, 25, options)
        with open_video(path) as video:
            clip = partial(Clip, "a", video.clip_format())
            batches = ClipCutter("a", "", START, None, 10**7).cut(video.packets())
            headers = {"video": "true", "read_at": START.isoformat()}
            return [(clip(each.packets, each.is_last).encode(), headers) for each in batches]

    return make
