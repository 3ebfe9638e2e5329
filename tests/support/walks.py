"""A walk along a stack, cut from one picture of it, and what a dashboard makes of it."""

import cv2
import numpy as np
from tests.dashboard import mill
from tests.support.camera_feed import CameraFeed

from millsight.events.base import Topic
from millsight.events.logs import Log
from millsight.streams.messages import Message

MM_PER_PX = 4.0


def cut_into_photos(picture, seed, count=5, overlap=0.5):
    """The first keeps its scale, and the others are zoomed."""
    width = int(picture.shape[1] / (count - (count - 1) * overlap))
    lefts = np.linspace(0, picture.shape[1] - width, count).astype(int)
    zooms = [1, *np.random.default_rng(seed).uniform(0.85, 1.15, count - 1)]
    return [
        cv2.resize(picture[:, left : left + width], None, fx=zoom, fy=zoom)
        for left, zoom in zip(lefts, zooms, strict=True)
    ]


def measure(dashboard, detector, load_id, photos, first_mm_per_px):
    """As an upload is: only the first photo has a scale."""
    feed = CameraFeed(detector, kind="truck", log_length_m=4)
    for index, photo in enumerate(photos):
        scale = None if index else first_mm_per_px
        feed.show(photo, load_id=load_id, mm_per_px=scale, load_end=index == len(photos) - 1)
    logs = [Log(**end.model_dump(exclude={"type", "crops"})) for end in feed.logs]
    face_ends = [Message.of(face, topic=Topic.LOGS) for face in feed.faces]
    finished = mill.Finished.model_construct(inputs=[*logs, *face_ends])
    dashboard.feed(finished, *logs, *feed.pictures.values())
    return dashboard.get(f"/api/loads/{load_id}").json()


def tape_m(case):
    """From the first end to the last."""
    ends = [(end["ellipse"]["x"], end["diameter_px"] / 2) for end in case["ends"]]
    width_px = max(x + radius for x, radius in ends) - min(x - radius for x, radius in ends)
    return width_px * case["load"]["stacks"][0]["faces"][0]["mm_per_px"] / 1000
