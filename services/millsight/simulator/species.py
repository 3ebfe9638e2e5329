"""Invented species. They differ as real ones do, but stand for no real tree."""

from dataclasses import dataclass

Colour = tuple[float, float, float]
"""Blue, green and red."""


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
