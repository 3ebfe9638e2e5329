"""Masks as pictures, with a colour for each object, as CVAT and Pascal VOC export them."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from millsight.detector.labels.labelled import Label, PictureLabels
from millsight.errors import InputError
from millsight.vision.files import read_picture

OBJECT_MASKS, CLASS_MASKS = "SegmentationObject", "SegmentationClass"
_VOC_BORDER = 0xE0E0C0


def read_object_mask(file: Path) -> list[PictureLabels]:
    objects = _colours(file)
    task = next(folder.parent for folder in file.parents if folder.name == OBJECT_MASKS)
    class_file = task / CLASS_MASKS / file.relative_to(task / OBJECT_MASKS)
    classes = _colours(class_file) if class_file.exists() else np.zeros_like(objects)
    if classes.shape != objects.shape:
        raise InputError(f"it differs in size from {class_file}")
    names = _class_names(task / "labelmap.txt")
    colours, firsts, numbers = np.unique(objects, return_index=True, return_inverse=True)
    spans = find_objects(numbers.reshape(objects.shape) + 1)
    labels = [
        Label.around(
            names.get(int(classes.flat[first]), f"#{classes.flat[first]:06x}"),
            (columns.start, rows.start, columns.stop, rows.stop),
        )
        for colour, first, (rows, columns) in zip(colours, firsts, spans, strict=True)
        if colour not in (0, _VOC_BORDER)
    ]
    height, width = objects.shape
    return [PictureLabels(file.name, width, height, labels, named_as_file=True)]


def _colours(file: Path) -> NDArray[np.int32]:
    """Each pixel as 0xRRGGBB."""
    return np.asarray(read_picture(file) @ np.array([1, 1 << 8, 1 << 16], np.int32))


def _class_names(labelmap: Path) -> dict[int, str]:
    """From lines such as `log:250,50,83::`."""
    names = {}
    for line in (
        labelmap.read_text("utf-8-sig", "replace").splitlines() if labelmap.exists() else ()
    ):
        name, _, rest = line.partition(":")
        levels = rest.partition(":")[0].split(",")
        if len(levels) == 3 and all(level.strip().isdecimal() for level in levels):
            red, green, blue = map(int, levels)
            names[red << 16 | green << 8 | blue] = name
    return names
