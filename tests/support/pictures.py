"""One small picture, saved in any format."""

import io

import numpy as np
import pillow_heif
from PIL import Image

from millsight.simulator.stacks import draw_stack

PICTURE = draw_stack(1, 6, (30, 40)).picture


def saved(kind, mode="RGB", picture=PICTURE, **options):
    file = io.BytesIO()
    image = Image.fromarray(picture[..., ::-1]).convert(mode)
    if kind == "HEIF":
        # Not as a plugin, which would also replace the decoder under test.
        pillow_heif.from_pillow(image).save(file, quality=90, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()
