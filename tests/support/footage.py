"""Simulated frames, and the settings and species model that go with them."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import numpy as np

from millsight.events.base import Topic
from millsight.events.frame_headers import FrameHeaders
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.mill import DIAMETER_RANGE_PX, training_crops
from millsight.species.training import train_species
from millsight.streams.messages import Message
from millsight.vision.pictures import encode_jpeg

START = datetime(2026, 3, 2, 8, tzinfo=UTC)


def train_model(folder: Path) -> Path:
    path = folder / "species.model"
    train_species(training_crops(), 1).save(path)
    return path


def full_hd_belt(log_count: int = 8) -> list[bytes]:
    """One run of a 1080p conveyor, with ends of the sizes that the species model knows."""
    random = np.random.default_rng(0)
    sizes = random.uniform(150, DIAMETER_RANGE_PX[1], log_count)
    ends = [draw_end(random, size, SPECIES[n % len(SPECIES)]) for n, size in enumerate(sizes)]
    belt = Conveyor(ends, (1920, 1080), gap_range_px=(300, 600))
    return [encode_jpeg(belt.scene(place).picture, 92) for place in belt.travel(40)]


def looped(camera_id: str, clip: list[bytes]) -> Iterator[Message]:
    """The clip for ever, at 30 frames a second, as one load each time round."""
    for number in count():
        load, place = divmod(number, len(clip))
        headers = FrameHeaders(
            frame_id=str(number),
            captured_at=START + timedelta(seconds=number / 30),
            load_id=f"{camera_id}-{load}",
            load_end=place == len(clip) - 1,
        )
        yield Message(Topic.FRAMES, camera_id, clip[place], headers.write(), urgent=True)
