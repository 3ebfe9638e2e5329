"""What happens to a stack and to its pictures, for simulated scenes."""

import cv2
import numpy as np

from millsight.simulator.ends import draw_end
from millsight.simulator.scenes import Scene
from millsight.vision.reidentification.signature import Signature


def signature_of(scene):
    """As a later stage has it: packed, and unpacked again."""
    return Signature.from_bytes(Signature.of(scene.picture, scene.log_ends()).to_bytes())


def warped(scene, matrix, size):
    """By an affine map of 2 x 3."""
    homography = np.vstack([matrix, (0, 0, 1)])
    # OpenCV puts a pixel's centre on whole numbers, and the truth puts its corner there.
    on_centres = np.array(matrix, float)
    on_centres[:, 2] += on_centres[:, :2] @ (0.5, 0.5) - 0.5
    picture = cv2.warpAffine(scene.picture, on_centres, size)
    return Scene.showing(picture, [end.projected(homography) for end in scene.ends])


def turned(scene, quarter_turns):
    """Clockwise."""
    for _ in range(quarter_turns):
        height, width = scene.picture.shape[:2]
        scene = warped(scene, [[0.0, -1, height], [1, 0, 0]], (height, width))
    return scene


def shrunk(scene, factor):
    size = tuple(round(side * factor) for side in scene.picture.shape[1::-1])
    picture = cv2.resize(scene.picture, size, interpolation=cv2.INTER_AREA)
    return Scene(picture, [end.projected(np.diag([factor, factor, 1.0])) for end in scene.ends])


def covered(scene, left, right, top=0, bottom=None):
    """Someone stands in front. Ends whose centres are behind them are not found."""
    picture, bottom = scene.picture.copy(), bottom or len(scene.picture)
    picture[top:bottom, left:right] = (90, 50, 30)
    ends = [
        end
        for end in scene.ends
        if not (left < end.centre[0] < right and top < end.centre[1] < bottom)
    ]
    return Scene(picture, ends)


def back_of(scene, seed, crookedness=0.05):
    """The other ends of the same logs: mirrored, with other grain, a taper, and a little astray."""
    random, picture = np.random.default_rng(seed), np.full_like(scene.picture, 25)
    ends = []
    for end in scene.ends:
        sprite = draw_end(random, end.diameter_px() * random.uniform(0.85, 1.05), end.species)
        x, y = end.centre + random.normal(0, crookedness * end.diameter_px(), 2)
        ends.append(sprite.paste(picture, picture.shape[1] - x, y, end.number))
    return Scene(picture, ends)
