"""A simulated mill: trucks arrive with their manifests, and their logs ride the conveyor."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from millsight.events.frame_headers import FrameHeaders
from millsight.events.manifests import DeclaredSpecies, Manifest
from millsight.simulator.conveyor import Conveyor
from millsight.simulator.ends import SPECIES, draw_end
from millsight.simulator.stacks import draw_stack
from millsight.simulator.trucks import Bunk, load_bunk
from millsight.vision.crops import cut_end, encode_crop
from millsight.vision.pictures import Picture, decode_picture

GATE, BELT = "gate", "belt"
MM_PER_PX = 2.0
LOG_LENGTH_M = 4.0
TOP_RANGE_MM = (220, 360)
DIAMETER_RANGE_PX = (100, 210)
DISHONEST_LOAD = 2

_FRAMES_PER_S = 12
_BELT_PX_PER_FRAME = 32
_SUPPLIERS = ("Supplier A", "Supplier B", "Supplier C")


@dataclass(frozen=True)
class Shot:
    camera_id: str
    picture: Picture
    headers: FrameHeaders


@dataclass(frozen=True)
class SimulatedDelivery:
    number: int
    manifest: Manifest
    bunk: Bunk

    def shots(self, start: datetime) -> Iterator[Shot]:
        """The truck at the gate, then each of its logs on the belt."""
        truck = self.bunk.draw(self.number, MM_PER_PX)
        # Each truck is drawn at a size of its own, and a camera's scale holds for one size only.
        headers = self._headers(0, start, is_last=True).model_copy(update={"mm_per_px": MM_PER_PX})
        yield Shot(GATE, truck.picture, headers)

        random = np.random.default_rng(self.number)
        sizes_px = self.bunk.tops_mm / MM_PER_PX
        ends = [draw_end(random, *end) for end in zip(sizes_px, self.bunk.species, strict=True)]
        belt = Conveyor(ends, (880, 330), gap_range_px=(5, 90), widest_px=DIAMETER_RANGE_PX[1])
        places = list(belt.travel(_BELT_PX_PER_FRAME))
        for frame, place in enumerate(places, 1):
            headers = self._headers(frame, start, is_last=frame == len(places))
            yield Shot(BELT, belt.scene(place).picture, headers)

    def _headers(self, frame: int, start: datetime, *, is_last: bool) -> FrameHeaders:
        return FrameHeaders(
            frame_id=f"{self.number}-{frame}",
            captured_at=start + timedelta(seconds=frame / _FRAMES_PER_S),
            load_id=self.manifest.load_id,
            load_end=is_last,
        )


def deliver(number: int, dishonest: int | None = DISHONEST_LOAD) -> SimulatedDelivery:
    """Loads count from 1. In one of them, four logs in ten are a cheaper wood than declared."""
    random = np.random.default_rng(number)
    declared = SPECIES[number % len(SPECIES)]
    logs = [declared] * int(random.integers(22, 32))
    if number == dishonest:
        logs = [
            SPECIES[(number + 2) % len(SPECIES)] if index % 5 < 2 else declared
            for index in range(len(logs))
        ]
    bunk = load_bunk(number, logs, length_m=LOG_LENGTH_M, top_range_mm=TOP_RANGE_MM)
    manifest = Manifest(
        load_id=f"SIM-{number:04}",
        species=[DeclaredSpecies(species=declared)],
        supplier=_SUPPLIERS[number % len(_SUPPLIERS)],
        document=f"D-{7000 + number}",
        stacks=1,
        log_lengths_m=[LOG_LENGTH_M],
        log_count=len(logs),
        volume_m3=round(bunk.volume_m3, 1),
    )
    return SimulatedDelivery(number, manifest, bunk)


def training_crops(per_species: int = 40) -> dict[str, list[Picture]]:
    """Batches of known species, none of whose logs is ever delivered."""
    crops = {}
    for batch, species in enumerate(SPECIES):
        stack = draw_stack(10**9 + batch, per_species, DIAMETER_RANGE_PX, [species])
        cut = (cut_end(stack.picture, ellipse) for ellipse in stack.log_ends().ellipses)
        crops[species] = [decode_picture(encode_crop(crop)) for crop in cut]
    return crops
