"""Copies of a picture as a belt would show it, so that a model learns what not to mind."""

import cv2
import numpy as np

from millsight.species.wood import Face, find_face
from millsight.vision.crops import cut_end
from millsight.vision.pictures import decode_picture, encode_jpeg


def wear(face: Face, random: np.random.Generator) -> Face:
    """The face turned, in slightly other light, compressed, and cut out a little off its middle."""
    height, width = face.picture.shape[:2]
    turn = random.uniform(0, 360) if max(height, width) < 1.1 * min(height, width) else 0
    move = cv2.getRotationMatrix2D((width / 2, height / 2), turn, random.uniform(0.97, 1.03))
    # A sharp and a soft interpolation: cameras and codecs differ as much.
    method = cv2.INTER_CUBIC if random.random() < 0.5 else cv2.INTER_LINEAR
    turned = cv2.warpAffine(
        face.picture, move, (width, height), flags=method, borderMode=cv2.BORDER_REFLECT
    )
    gains = random.normal(1, 0.03) * random.normal(1, 0.01, 3)
    lit = np.asarray(cv2.transform(turned, np.diag(gains)), np.uint8)
    compressed = decode_picture(encode_jpeg(lit, int(random.integers(35, 96))))
    shrink = random.uniform(0.9, 1)
    x, y = 0.5 + random.uniform(-0.5, 0.5, 2) * (1 - shrink)
    return find_face(
        cut_end(compressed, [x * width, y * height, shrink * width, shrink * height, 0])
    )
