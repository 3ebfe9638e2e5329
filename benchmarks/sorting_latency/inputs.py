"""The simulated pictures and the species model, all made before anything is timed."""

from pathlib import Path

import cv2
import numpy as np
from tests.support.videos import film

from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.stacks import draw_stack
from millsight.species.training.trainer import train_species
from millsight.vision.crops import cut_end
from millsight.vision.pictures import decode_picture, encode_jpeg

FRAMES_A_SECOND = 30
SPEED_PX = 67
"""In a frame: 120 m/min at 1 mm a pixel."""


def draw_inputs(folder: Path) -> None:
    """Whatever the folder does not hold yet."""
    if not (folder / "gate-2.jpg").exists():
        draw_pictures(folder)
    if not (folder / "species.model").exists():
        train_model(folder / "species.model")
    if not (folder / "belt.mp4").exists():
        film_belt(folder)


def draw_pictures(folder: Path) -> None:
    """A belt run to play in a loop, and two trucks."""
    random = np.random.default_rng(0)
    sprites = [
        draw_end(random, diameter_px, str(random.choice(SPECIES)))
        for diameter_px in random.uniform(150, 400, 100)
    ]
    belt = Conveyor(sprites, (1920, 1080), gap_range_px=(0, 40))
    for number, travel_px in enumerate(belt.travel(SPEED_PX)):
        (folder / f"belt-{number:04}.jpg").write_bytes(encode_jpeg(belt.scene(travel_px).picture))
    for seed in (1, 2):
        truck = draw_stack(seed, 500, (100, 170), aspect=4 / 3).picture
        (folder / f"gate-{seed}.jpg").write_bytes(encode_jpeg(cv2.resize(truck, (4000, 3000))))


def train_model(file: Path) -> None:
    """On other ends than those that the cameras show."""
    views = {}
    for seed, species in enumerate(SPECIES, 10):
        scene = draw_stack(seed, 40, (100, 400), [species])
        picture = decode_picture(encode_jpeg(scene.picture))
        views[species] = [cut_end(picture, ellipse) for ellipse in scene.log_ends().ellipses]
    train_species(views).save(file)


def film_belt(folder: Path) -> None:
    """As an IP camera would: H.264 at 8 Mbit/s, with no frame that waits for a later one."""
    options = {"preset": "veryfast", "bf": "0", "g": str(FRAMES_A_SECOND), "b": "8M"}
    pictures = (decode_picture(file.read_bytes()) for file in sorted(folder.glob("belt-*")))
    film(folder / "belt.mp4", pictures, (1920, 1080), FRAMES_A_SECOND, options)
