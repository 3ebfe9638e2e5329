"""Whether a camera still has its view, by corners of the background (ORB, fitted with RANSAC)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.vision.pictures import Picture


class Tuning(NamedTuple):
    """Chosen on simulated yards and belts. Pixels are those of the reduced picture."""

    longest_px: int = 640
    corners: int = 900
    faint_contrast: float = 10
    """Grey levels. Stronger contrast is levelled, so that light and shade count alike."""
    most_bits: int = 60
    """Of 256, by which two descriptors of one corner may differ."""
    repeat_bits: int = 40
    still_px: float = 2.5
    cell_px: int = 48
    """Evidence is counted in cells: one busy object has many corners, but fills few cells."""
    least_cells: int = 9
    vetoing_cells: int = 4
    scene_cells: int = 12
    """Of a background that replaces the known one, apart from the overlay."""
    overlay_share: float = 0.12
    """At the top and bottom a camera prints its name and time, which never move."""
    least_zoom: float = 0.015
    least_shift: float = 0.012
    """As a share of the picture's longer side."""
    far_zooms: tuple[float, ...] = (1.25, 1.6, 2.1, 0.6)
    """ORB knows few corners again at another size, so these zooms are undone before it looks."""
    far_cells: int = 5
    far_corners: int = 12
    """These two suffice beyond `far_zoom`, at which little background is left in the picture."""
    far_zoom: float = 0.15


TUNING = Tuning()


@dataclass(frozen=True)
class Landmarks:
    points: NDArray[np.float32]
    descriptors: NDArray[np.uint8]

    @classmethod
    def find(cls, picture: Picture, hidden: NDArray[np.float32], zoom: float = 1.0) -> Self:
        """Outside `hidden`: rows of left, top, right and bottom, in the picture's pixels.

        They are described as they looked before this `zoom`, but placed where they are now.
        """
        reduction = reduced_size(picture)[0] / picture.shape[1]
        x, y = corner = (np.array(picture.shape[1::-1]) * max(1 - zoom, 0) / 2).astype(int)
        picture = picture[y : picture.shape[0] - y, x : picture.shape[1] - x]
        scale = reduction / zoom
        width, height = (max(1, round(side * scale)) for side in picture.shape[1::-1])
        green = cv2.extractChannel(picture, 1)
        grey = cv2.resize(green, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
        detail = grey - cv2.blur(grey, (21, 21))
        contrast = cv2.blur(np.abs(detail), (21, 21)) + TUNING.faint_contrast
        levelled = np.clip(128 + 90 * detail / contrast, 0, 255).astype(np.uint8)
        mask = np.full((height, width), 255, np.uint8)
        for left, top, right, bottom in (
            ((hidden - (x, y, x, y)) * scale).clip(0).astype(int).tolist()
        ):
            mask[top : bottom + 1, left : right + 1] = 0
        orb = cv2.ORB.create(TUNING.corners, nlevels=4, edgeThreshold=12, fastThreshold=14)
        found, descriptors = orb.detectAndCompute(levelled, mask)
        places = np.array([each.pt for each in found]).reshape(-1, 2)
        points = (places * zoom + corner * reduction).astype(np.float32)
        return cls(points, np.asarray(descriptors if found else [], np.uint8).reshape(-1, 32))

    def __len__(self) -> int:
        return len(self.points)

    def select(self, rows: NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.points[rows], self.descriptors[rows])

    def without_repeats(self) -> Self:
        """A chain's links stand in each other's places, and so would seem to be fixed."""
        matcher = cv2.BFMatcher(cv2.NORM_HAMMING)
        alike = matcher.radiusMatch(self.descriptors, self.descriptors, TUNING.repeat_bits)
        pairs = [(match.queryIdx, match.trainIdx) for matches in alike for match in matches]
        ours, theirs = np.array(pairs, np.intp).reshape(-1, 2).T
        offsets = np.abs(self.points[ours] - self.points[theirs])
        is_repeat = offsets.max(axis=1) > TUNING.cell_px / 4
        return self.select(~np.isin(range(len(self)), ours[is_repeat]))


class Motion(NamedTuple):
    zoom: float
    """0.1 if everything looks a tenth larger."""
    shift: float
    """How far the background has moved, as a share of the picture's longer side."""

    @property
    def matters(self) -> bool:
        return abs(self.zoom) >= TUNING.least_zoom or self.shift >= TUNING.least_shift

    def is_like(self, other: "Motion") -> bool:
        is_same_zoom = abs(self.zoom - other.zoom) < TUNING.least_zoom
        return is_same_zoom and abs(self.shift - other.shift) < 0.005 + 0.15 * self.shift


class Sighting(NamedTuple):
    """With neither `is_in_place` nor a `motion`, the background is hidden or in another light."""

    is_in_place: bool = False
    motion: Motion | None = None
    is_all_round: bool = False
    """What moved lies high and low, left and right, as no truck's body does."""


def reduced_size(picture: Picture) -> tuple[int, int]:
    height, width = picture.shape[:2]
    scale = min(1.0, TUNING.longest_px / max(height, width))
    return max(1, round(width * scale)), max(1, round(height * scale))


def unmoved(known: Landmarks, seen: Landmarks) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which of each are one corner in one place."""
    ours, theirs = _pairs(known, seen)
    stays = np.linalg.norm(known.points[ours] - seen.points[theirs], axis=1) < TUNING.still_px
    return np.isin(range(len(known)), ours[stays]), np.isin(range(len(seen)), theirs[stays])


def sight_zoomed(
    known: Landmarks, picture: Picture, hidden: NDArray[np.float32], zooms: Iterable[float]
) -> Sighting:
    """For landmarks that were not found at their own size."""
    for zoom in zooms:
        seen = Landmarks.find(picture, hidden, zoom)
        found = sight(known, seen, reduced_size(picture))
        if found.motion and abs(found.motion.zoom) > TUNING.far_zoom:
            return found
    return Sighting()


def sight(known: Landmarks, seen: Landmarks, size: tuple[int, int]) -> Sighting:
    """Where the known landmarks are now. `size` is the reduced picture's."""
    ours, theirs = _pairs(known, seen)
    before, after = known.points[ours], seen.points[theirs]
    stays = np.linalg.norm(after - before, axis=1) < TUNING.still_px
    if np.count_nonzero(~stays) < TUNING.least_cells:
        return Sighting(_is_background(before[stays], size))
    fit, _ = cv2.estimateAffinePartial2D(
        before[~stays], after[~stays], ransacReprojThreshold=TUNING.still_px
    )
    if fit is None:
        return Sighting(_is_background(before[stays], size))
    follows = np.linalg.norm(before @ fit[:, :2].T + fit[:, 2] - after, axis=1) < TUNING.still_px
    # The middle of a zoomed picture stays too. If anything else does, the camera has not moved.
    if _is_background(before[stays & ~follows], size):
        return Sighting(is_in_place=True)
    zoom, has_moved = float(np.hypot(*fit[:, 0])) - 1, follows & ~stays
    # A close-up is spread over more cells than it was.
    spread = (after if zoom > TUNING.far_zoom else before)[has_moved]
    is_far = abs(zoom) > TUNING.far_zoom and len(spread) >= TUNING.far_corners
    if _cells(spread) < (TUNING.far_cells if is_far else TUNING.least_cells):
        return Sighting(_is_background(before[stays], size))
    shift_px = np.median(np.linalg.norm(after - before, axis=1)[follows])
    motion = Motion(zoom, float(shift_px) / max(size))
    if not motion.matters:
        return Sighting(is_in_place=True)
    low, high = np.percentile(spread / size, (10, 90), axis=0)
    return Sighting(False, motion, bool((low < 1 / 3).all() and (high > 0.6).all()))


def is_a_scene(landmarks: Landmarks, size: tuple[int, int]) -> bool:
    """Whether they are spread too far to be one object, or what the camera prints."""
    return _cells(_inner(landmarks.points, size)) >= TUNING.scene_cells


def _pairs(known: Landmarks, seen: Landmarks) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(known.descriptors, seen.descriptors) if len(known) and len(seen) else ()
    rows = [(each.queryIdx, each.trainIdx) for each in matches if each.distance < TUNING.most_bits]
    ours, theirs = np.array(rows, np.intp).reshape(-1, 2).T
    return ours, theirs


def _cells(points: NDArray[np.float32]) -> int:
    return len(np.unique(points // TUNING.cell_px, axis=0))


def _inner(points: NDArray[np.float32], size: tuple[int, int]) -> NDArray[np.float32]:
    return np.asarray(points[np.abs(points[:, 1] / size[1] - 0.5) < 0.5 - TUNING.overlay_share])


def _is_background(still: NDArray[np.float32], size: tuple[int, int]) -> bool:
    by_the_middle = _cells(_inner(still, size)) >= TUNING.vetoing_cells
    return by_the_middle or _cells(still) >= size[0] / TUNING.cell_px
