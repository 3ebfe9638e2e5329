"""XML labels: CVAT's, with a whole task in one file, and Pascal VOC's, with one picture."""

from math import degrees, isfinite
from xml.etree.ElementTree import Element

import numpy as np

from millsight.detector.labels.labelled import Label, PictureLabels
from millsight.errors import InputError


def read_xml(root: Element) -> list[PictureLabels]:
    """Nothing if it is XML of another kind."""
    if root.tag == "annotation":
        return [_voc_picture(root)]
    if root.tag != "annotations":
        return []
    if root.find("track") is not None:
        raise InputError('these are tracks in a video; export them as "CVAT for images"')
    return [
        PictureLabels(
            image.get("name", ""),
            _number(image.get("width", "0")),
            _number(image.get("height", "0")),
            [_cvat_label(shape) for shape in image if shape.tag != "tag"],
        )
        for image in root.iterfind("image")
    ]


def _cvat_label(shape: Element) -> Label:
    def numbers(*names: str) -> list[float]:
        return [_number(shape.get(name)) for name in names]

    name, turn = shape.get("label", "log"), _number(shape.get("rotation", "0"))
    match shape.tag:
        case "box":
            return Label.around(name, numbers("xtl", "ytl", "xbr", "ybr")).turned(turn)
        case "ellipse":
            return Label.of_ellipse(
                name, numbers("cx", "cy"), 2 * np.array(numbers("rx", "ry")), turn
            )
        case "mask":
            x, y, width, height = numbers("left", "top", "width", "height")
            return Label(name, (x, y, width, height))
        case "polygon" | "polyline":
            pairs = (point.partition(",") for point in shape.get("points", "").split(";"))
            return Label.around(name, [(_number(x), _number(y)) for x, _, y in pairs])
    raise InputError(f"a {shape.tag} gives no outline; use boxes, ellipses, polygons or masks")


def _voc_picture(root: Element) -> PictureLabels:
    # The LabelMe website's XML differs only in these names and in its polygons.
    width = root.findtext("size/width") or root.findtext("imagesize/ncols") or "0"
    height = root.findtext("size/height") or root.findtext("imagesize/nrows") or "0"
    objects = (each for each in root.iterfind("object") if each.findtext("deleted") != "1")
    return PictureLabels(
        root.findtext("filename", "").strip(),
        _number(width),
        _number(height),
        list(map(_voc_label, objects)),
        named_as_file=True,
    )


def _voc_label(shape: Element) -> Label:
    def numbers(parent: str, *names: str) -> list[float]:
        return [_number(shape.findtext(f"{parent}/{name}")) for name in names]

    name = shape.findtext("name", "log").strip()
    if shape.find("robndbox") is not None:
        x, y, width, height, radians = numbers("robndbox", "cx", "cy", "w", "h", "angle")
        return Label.of_ellipse(name, (x, y), (width, height), degrees(radians))
    if points := shape.findall("polygon/pt"):
        return Label.around(name, [[_number(p.findtext(axis)) for axis in "xy"] for p in points])
    turn = shape.findtext("attributes/attribute[name='rotation']/value") or "0"
    return Label.around(name, numbers("bndbox", "xmin", "ymin", "xmax", "ymax")).turned(
        _number(turn)
    )


def _number(text: str | None) -> float:
    if text is None:
        raise InputError("a label lacks a coordinate")
    try:
        if isfinite(number := float(text.replace(",", "."))):
            return number
    except ValueError:
        pass
    raise InputError(f"{text[:40]!r} is not a number")
