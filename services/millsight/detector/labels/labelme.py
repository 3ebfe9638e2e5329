"""LabelMe's JSON files, one for each picture. AnyLabeling writes them too."""

from collections import defaultdict
from math import dist
from typing import Any

import numpy as np
from pydantic import Field

from millsight.detector.labels.labelled import JsonRecord, Label, PictureLabels
from millsight.errors import InputError


class _Shape(JsonRecord):
    label: str = "log"
    points: list[tuple[float, float]] = Field(min_length=1)
    shape_type: str | None = None
    group_id: str | None = None


class _LabelMeFile(JsonRecord):
    shapes: list[_Shape]
    path: str = Field("", alias="imagePath")
    width: float | None = Field(None, alias="imageWidth")
    height: float | None = Field(None, alias="imageHeight")


def read_labelme(content: Any) -> list[PictureLabels]:
    """Nothing if it is JSON of another kind."""
    if not isinstance(content, dict) or "shapes" not in content:
        return []
    file = _LabelMeFile.model_validate(content)
    # Polygons of one group are the parts of one object.
    objects: dict[object, list[_Shape]] = defaultdict(list)
    for at, shape in enumerate(file.shapes):
        is_part = shape.group_id is not None and shape.shape_type in (None, "polygon")
        objects[(shape.label, shape.group_id) if is_part else at].append(shape)
    labels = list(map(_label, objects.values()))
    return [PictureLabels(file.path, file.width, file.height, labels, named_as_file=True)]


def _label(parts: list[_Shape]) -> Label:
    name, kind = parts[0].label, parts[0].shape_type
    points = np.array([point for part in parts for point in part.points])
    if kind == "circle" and len(points) == 2:
        diameter = 2 * dist(*points)
        return Label.of_ellipse(name, points[0], (diameter, diameter))
    if kind in ("rotation", "oriented_rectangle") and len(points) == 4:
        return Label.in_oriented_box(name, points)
    if kind in ("point", "points", "line") or len(points) < 2:
        raise InputError(f"a {kind} gives no outline; use circles, rectangles or polygons")
    return Label.around(name, points)
