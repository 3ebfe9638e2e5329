"""COCO annotation files."""

from collections import defaultdict
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveInt

from millsight.detector.labels.labelled import JsonRecord, Label, PictureLabels
from millsight.errors import InputError

_END_FILL = (0.65, 0.9)
"""The share of its box that the mask of one end fills. An ellipse fills 0.785."""
_MOST_END_SIZE = 1.5
"""As a multiple of the largest label that is no crowd."""


class _Mask(JsonRecord):
    """The lengths of runs outside and inside by turns, column by column."""

    counts: list[int] | str
    size: tuple[PositiveInt, PositiveInt]

    def runs(self) -> list[int]:
        if not isinstance(self.counts, str):
            return self.counts
        # Five bits to a letter, lowest first. Later runs are changes from the last but one.
        runs: list[int] = []
        value = shift = 0
        for bits in (ord(letter) - 48 for letter in self.counts):
            value |= (bits & 0x1F) << min(shift, 40)
            shift += 5
            if not bits & 0x20:
                value -= bool(bits & 0x10) << min(shift, 45)
                runs.append(value + (runs[-2] if len(runs) > 2 else 0))
                value = shift = 0
        return runs

    def corners(self) -> list[tuple[int, int]]:
        """Those of each run inside."""
        corners, start = [], 0
        for at, length in enumerate(self.runs()):
            if at % 2 and length > 0:
                left, top = divmod(start, self.size[0])
                right, bottom = divmod(start + length - 1, self.size[0])
                top, bottom = (top, bottom + 1) if left == right else (0, self.size[0])
                corners += [(left, top), (right + 1, bottom)]
            start += length
        return corners


class _Image(JsonRecord):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None
    scene: str | None = None
    labels_complete: bool = True


class _Attributes(JsonRecord):
    """CVAT adds these."""

    rotation: float = 0
    occluded: bool | None = None


class _Annotation(JsonRecord):
    image_id: str
    category_id: str = "log"
    bbox: Annotated[list[float], Field(max_length=4)] | None = None
    segmentation: list[list[float]] | list[float] | _Mask | dict[str, Any] | None = Field(
        None, union_mode="left_to_right"
    )
    iscrowd: bool = False
    attributes: _Attributes | Any = Field(None, union_mode="left_to_right")


class _Category(JsonRecord):
    id: str
    name: str


class _CocoFile(JsonRecord):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def read_coco(content: Any) -> list[PictureLabels]:
    """Nothing if it is JSON of another kind."""
    if not isinstance(content, dict) or "images" not in content:
        return []
    coco = _CocoFile.model_validate(content)
    images = {image.id: image for image in coco.images}
    if len(images) < len(coco.images):
        raise InputError("two images have the same id")
    if strays := {annotation.image_id for annotation in coco.annotations} - images.keys():
        raise InputError(f"image_id {min(strays)} is annotated, but is not in images")

    names = {category.id: category.name for category in coco.categories}
    drawn = [(a, _label(a, names.get(a.category_id, a.category_id))) for a in coco.annotations]
    largest_px = max(
        (max(label.box[2:]) for a, label in drawn if label and not a.iscrowd), default=0
    )
    ends: dict[str, list[Label]] = defaultdict(list)
    crowded = set()
    for annotation, label in drawn:
        if annotation.iscrowd and not (label and _is_one_end(annotation, label, largest_px)):
            crowded.add(annotation.image_id)
        elif label:
            ends[annotation.image_id].append(label)
        else:
            name = images[annotation.image_id].file_name
            raise InputError(f"a label of {name} has no box and no polygon")
    for image_id, labels in ends.items():
        if all(max(label.box) <= 1 for label in labels):
            name = images[image_id].file_name
            raise InputError(f"the boxes of {name} are fractions; COCO needs pixels")
    return [
        PictureLabels(
            image.file_name,
            image.width,
            image.height,
            ends[image.id],
            image.labels_complete and image.id not in crowded,
            image.scene,
        )
        for image in coco.images
    ]


def _is_one_end(annotation: _Annotation, label: Label, largest_px: float) -> bool:
    """COCO marks a region of many objects as a crowd, but CVAT marks every mask so."""
    mask, attributes = annotation.segmentation, annotation.attributes
    if not isinstance(mask, _Mask):
        return bool(mask) and not largest_px
    if not largest_px or (isinstance(attributes, _Attributes) and attributes.occluded is not None):
        return True
    _, _, width, height = label.box
    least, most = (fill * width * height for fill in _END_FILL)
    is_round = least <= sum(mask.runs()[1::2]) <= most
    return is_round and max(width, height) <= _MOST_END_SIZE * largest_px


def _label(annotation: _Annotation, class_name: str) -> Label | None:
    shape, attributes = annotation.segmentation, annotation.attributes
    if annotation.bbox and len(annotation.bbox) == 4 and (any(annotation.bbox[2:]) or not shape):
        x, y, width, height = annotation.bbox
        # A box dragged up or to the left can be saved with a negative side.
        label = Label.around(class_name, (x, y, x + width, y + height))
        is_turned_box = isinstance(attributes, _Attributes) and not shape
        return label.turned(attributes.rotation) if is_turned_box else label
    if isinstance(shape, _Mask) and (corners := shape.corners()):
        return Label.around(class_name, corners)
    if isinstance(shape, list) and shape:
        points = np.hstack(shape)
        if len(points) >= 6 and len(points) % 2 == 0:
            return Label.around(class_name, points)
    return None
