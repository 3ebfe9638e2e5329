"""Draws one log end: rings, rays, pores, cracks and bark. The species are invented."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from millsight.simulator.scenes import CONTOUR_POINTS, TrueEnd
from millsight.vision.pictures import Picture

Colour = tuple[float, float, float]
"""Blue, green and red."""
Field = NDArray[np.float32]
_ANGLES = np.linspace(-np.pi, np.pi, CONTOUR_POINTS, endpoint=False)


@dataclass(frozen=True)
class WoodAppearance:
    sapwood: Colour
    heartwood: Colour
    heart_share: float
    """Of the radius."""
    bark: Colour
    ring_px: float
    """Width of a year's ring on an end of 150 px."""
    ring_contrast: float
    ray_contrast: float
    pore_share: float


WOODS = {
    "amberpine": WoodAppearance(
        (128, 180, 222), (100, 155, 210), 0.5, (42, 58, 84), 7.0, 0.22, 0.01, 0.0
    ),
    "frostfir": WoodAppearance(
        (172, 203, 224), (164, 196, 220), 0.4, (62, 68, 80), 4.6, 0.12, 0.01, 0.0
    ),
    "emberoak": WoodAppearance(
        (125, 165, 200), (84, 116, 176), 0.78, (38, 46, 60), 5.6, 0.14, 0.08, 0.03
    ),
    "duskbeech": WoodAppearance(
        (140, 168, 205), (122, 148, 192), 0.35, (84, 90, 98), 9.0, 0.06, 0.11, 0.01
    ),
}
SPECIES = tuple(WOODS)


def smooth_noise(
    random: np.random.Generator, height: int, width: int, blob_px: float
) -> NDArray[np.float32]:
    """Values of about -1 to 1 that change over `blob_px`."""
    coarse = random.standard_normal((int(height / blob_px) + 2, int(width / blob_px) + 2), "f4")
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), "f4")


@dataclass(frozen=True)
class Sprite:
    """One end on a clear ground, ready to be put in a scene."""

    picture: Picture
    opacity: Field
    truth: TrueEnd

    @classmethod
    def from_cutout(
        cls, picture: Picture, mask: NDArray[np.bool_], species: str | None = None
    ) -> Self:
        """A photographed end, whose outline is that of the mask."""
        outlines, _ = cv2.findContours(mask.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        outline = max(outlines, key=cv2.contourArea)[:, 0]
        spaced = np.linspace(0, len(outline), CONTOUR_POINTS, endpoint=False).astype(int)
        contour = outline[spaced].astype(np.float32) + 0.5
        return cls(picture, mask.astype(np.float32), TrueEnd(0, species, contour, contour))

    def paste(self, canvas: Picture, x: float, y: float, number: int) -> TrueEnd:
        """Draw the end centred on a point, to the nearest pixel, and return where it truly is."""
        centre_x, centre_y = self.truth.centre.tolist()
        left, top = round(x - centre_x), round(y - centre_y)
        height, width = self.opacity.shape
        target = canvas[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        if target.size:
            rows = slice(max(-top, 0), max(-top, 0) + target.shape[0])
            columns = slice(max(-left, 0), max(-left, 0) + target.shape[1])
            opacity = self.opacity[rows, columns]
            target[:] = cv2.blendLinear(self.picture[rows, columns], target, opacity, 1 - opacity)
        return replace(self.truth.moved(left, top), number=number)


def draw_end(
    random: np.random.Generator, diameter_px: float, species: str, *, bark: bool = True
) -> Sprite:
    """Draw an end whose wood has the area of a circle of this diameter."""
    wood_radii = _outline(random, diameter_px / 2)
    thickness = diameter_px * random.uniform(0.025, 0.05) * bark
    bark_radii = wood_radii + thickness * (1 + 0.15 * random.uniform(-1, 1, CONTOUR_POINTS))
    side = int(2 * bark_radii.max()) + 4
    centre = side / 2 + random.uniform(-0.5, 0.5, 2)

    y, x = np.indices((side, side), np.float32) + 0.5
    x, y = x - float(centre[0]), y - float(centre[1])
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    wood_edge, bark_edge = (_around(angle, radii) for radii in (wood_radii, bark_radii))

    wood = WOODS[species]
    pixels = _cut_face(random, wood, x, y, radius / wood_edge, diameter_px)
    if bark:
        roughness = 1 + 0.2 * smooth_noise(random, side, side, 2 + diameter_px / 80)
        bark_pixels = roughness[..., None] * np.array(wood.bark, np.float32)
        pixels += np.clip(radius - wood_edge + 0.5, 0, 1)[..., None] * (bark_pixels - pixels)

    directions = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
    inner, outer = (
        (centre + radii[:, None] * directions).astype(np.float32)
        for radii in (wood_radii, bark_radii)
    )
    return Sprite(
        np.clip(pixels, 0, 255).astype(np.uint8),
        np.clip(bark_edge - radius + 0.5, 0, 1),
        TrueEnd(0, species, inner, outer),
    )


def _outline(random: np.random.Generator, radius_px: float) -> NDArray[np.float64]:
    radii = np.ones(CONTOUR_POINTS)
    for lobes, greatest_depth in ((2, 0.06), (3, 0.02), (4, 0.012), (5, 0.008)):
        radii += random.uniform(0, greatest_depth) * np.cos(lobes * _ANGLES + random.uniform(0, 7))
    area = np.sum(radii * np.roll(radii, 1)) * np.sin(2 * np.pi / CONTOUR_POINTS) / 2
    return np.asarray(radii * radius_px * np.sqrt(np.pi / area))


def _around(angle: Field, values: NDArray[np.float64]) -> Field:
    """Spread values evenly round the circle."""
    knots = np.linspace(-np.pi, np.pi, len(values) + 1)
    return np.asarray(np.interp(angle, knots, np.append(values, values[0])), np.float32)


def _cut_face(
    random: np.random.Generator,
    wood: WoodAppearance,
    x: Field,
    y: Field,
    outward: Field,
    diameter_px: float,
) -> Field:
    """`outward` runs from 0 at the centre to 1 at the bark."""
    side = len(x)
    pith_x, pith_y = (float(offset) for offset in random.normal(0, 0.04 * diameter_px, 2))
    from_pith, angle = np.hypot(x - pith_x, y - pith_y), np.arctan2(y - pith_y, x - pith_x)
    # Inner rings circle the pith; outer ones follow the bark.
    age = (1 - outward) * from_pith * 2 / diameter_px + outward**2
    age += 0.006 * smooth_noise(random, side, side, diameter_px / 8)

    ring_px = wood.ring_px * (diameter_px / 150) ** 0.5 * random.uniform(0.88, 1.12)
    years = age * diameter_px / 2 / ring_px + 0.35 * np.sin(11 * age + random.uniform(0, 7))
    latewood = (0.5 + 0.5 * np.cos(2 * np.pi * years)) ** 2
    shade = 1 - wood.ring_contrast * min(1, ring_px / 4) ** 2 * latewood
    rays = _around(angle, random.standard_normal(int(1.2 * diameter_px) + 8))
    shade += wood.ray_contrast * rays * np.minimum(2 * age, 1)
    shade -= 0.35 * (random.random((side, side), np.float32) < wood.pore_share)
    shade += 0.025 * smooth_noise(random, side, side, diameter_px / 4)
    shade += 0.02 * random.standard_normal((side, side), np.float32)
    shade *= 1 - 0.5 * np.exp(-((from_pith / (0.012 * diameter_px)) ** 2))
    for _ in range(random.poisson(0.9)):
        turn = (angle - random.uniform(-np.pi, np.pi) + np.pi) % (2 * np.pi) - np.pi
        width_px = 0.012 * diameter_px * np.maximum(1 - age / random.uniform(0.4, 1.1), 0)
        shade *= 1 - 0.7 * np.clip(width_px - np.abs(turn) * from_pith, 0, 1)

    heart = np.clip((wood.heart_share * random.uniform(0.9, 1.1) - age) * 10 + 0.5, 0, 1)
    sapwood, heartwood = np.array([wood.sapwood, wood.heartwood], np.float32)
    light = random.uniform(0.88, 1.08) * random.normal(1, 0.012, 3)
    colour = (sapwood + heart[..., None] * (heartwood - sapwood)) * light.astype(np.float32)
    return np.asarray(colour * shade[..., None], np.float32)
