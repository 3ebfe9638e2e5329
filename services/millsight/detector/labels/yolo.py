"""YOLO label files: one a picture, with a box, an oriented box or a polygon on each line."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from millsight.detector.labels.labelled import Label, LabelledPicture, scene_from_name
from millsight.errors import InputError
from millsight.vision.files import read_picture

# Tools let a box hang over the picture's edge; anything beyond this is in pixels or per cent.
MAX_FRACTION = 1.5
# Rounding, or a corner that was moved into the picture, leaves a box a little out of true.
_MOST_SKEW = 0.25


def find_label_file(picture: Path) -> Path | None:
    """The text file beside a picture, or in the labels folder that mirrors its images folder."""
    folders = picture.absolute().parent.parts
    places = [picture.parent]
    for depth, name in reversed(list(enumerate(folders))):
        if name.casefold() == "images":
            places += [
                Path(*folders[:depth], labels, *folders[depth + 1 :])
                for labels in ("labels", "Labels")
            ]
    places.append(picture.parent / "labels")
    files = (place / (picture.stem + suffix) for place in places for suffix in (".txt", ".TXT"))
    return next((file for file in files if file.is_file()), None)


def read_yolo(picture: Path, file: Path) -> LabelledPicture:
    height, width, _ = read_picture(picture).shape
    labels = []
    for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), 1):
        if fields := line.partition("#")[0].split():
            try:
                labels.append(_label(fields, width, height))
            except ValueError as error:
                raise InputError(f"{file}, line {number}: {error}") from None
    return LabelledPicture(picture, width, height, labels, True, scene_from_name(picture))


def _label(fields: list[str], width: int, height: int) -> Label:
    if len(fields) < 5:
        raise ValueError("expected a class and at least four numbers, with spaces between them")
    # Labelling tools on a Windows set to German or Russian write decimal commas.
    class_number, *numbers = (float(field.rstrip(",").replace(",", ".")) for field in fields)
    if not class_number.is_integer():
        raise ValueError(f"the class must be a whole number, not {fields[0]}")
    # An odd number at the end is the confidence of a model that drafted the label.
    if len(numbers) == 5 and not 0 <= numbers[4] <= 1:
        raise ValueError("the sixth number is no confidence; give an oriented box as four corners")
    fractions = np.array(numbers[: len(numbers) // 2 * 2]).reshape(-1, 2)
    if not (np.abs(fractions) <= MAX_FRACTION).all():
        raise ValueError("coordinates must be fractions of the picture's size, from 0 to 1")
    pixels = (fractions * (width, height)).astype(np.float32)
    class_name = str(int(class_number))
    if len(pixels) == 4 and _is_parallelogram(pixels):
        return Label.in_oriented_box(class_name, pixels)
    if len(pixels) > 2:
        return Label.around(class_name, pixels)
    centre, size = pixels[0], np.abs(pixels[1])
    return Label(class_name, (*(centre - size / 2).tolist(), *size.tolist()))


def _is_parallelogram(corners: NDArray[np.float32]) -> bool:
    a, b, c, d = corners
    return bool(np.linalg.norm(a + c - b - d) <= _MOST_SKEW * np.linalg.norm(c - a))
