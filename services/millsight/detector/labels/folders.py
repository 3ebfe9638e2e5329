"""Find the labels of a folder, however the labelling tool laid it out."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pydantic import ValidationError

from millsight.detector.labels.coco import read_coco
from millsight.detector.labels.labelled import (
    Label,
    LabelledPicture,
    PictureLabels,
    Split,
    class_key,
    scene_from_name,
)
from millsight.detector.labels.labelme import read_labelme
from millsight.detector.labels.masks import CLASS_MASKS, OBJECT_MASKS, read_object_mask
from millsight.detector.labels.xml_files import read_xml
from millsight.detector.labels.yolo import find_label_file, read_yolo
from millsight.errors import InputError, UsageError, explain
from millsight.vision.files import find_pictures, read_picture

_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "valid",
    "valid": "valid",
    "validation": "valid",
    "test": "test",
    "testing": "test",
}
# A stray click in a labelling tool leaves a box of no size.
MIN_SIDE_PX = 1
MAX_STRETCH = 0.02
MAX_MESSAGE_CHARACTERS = 300


def read_labels(path: Path, classes: Collection[str] = ()) -> list[LabelledPicture]:
    """Every labelled picture under a folder, or of one label file, or beside a data.yaml.

    `classes` names the labels, or the YOLO class numbers, that are log ends. It is needed only
    when several are in use. A picture that no label file mentions is left out: taking it for
    background would teach a model that its logs are not logs.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    folder = path if path.is_dir() else path.parent
    if folder.name.casefold() == "annotations":
        folder = folder.parent
    pictures = _Pictures(folder)
    if path.suffix.lower() == ".json":
        labelled = pictures.label([path], partial(_read_json, [read_coco, read_labelme]))
    elif path.suffix.lower() == ".xml":
        labelled = pictures.label([path], _read_xml)
    else:
        # A folder often holds the same labels twice, once converted, so one format is used.
        json_files = _files(folder, ".json")
        labelled = (
            pictures.label(json_files, partial(_read_json, [read_coco]))
            or [read_yolo(each, file) for each in pictures.paths if (file := find_label_file(each))]
            or pictures.label(json_files, partial(_read_json, [read_labelme]))
            or pictures.label(_files(folder, ".xml"), _read_xml)
            or pictures.label(pictures.object_masks, read_object_mask)
        )
    if not labelled:
        raise InputError(
            f"{path}: found no labelled pictures; expected COCO or LabelMe .json, CVAT or Pascal "
            "VOC .xml, YOLO .txt beside the pictures or in a labels folder, "
            f"or masks in {OBJECT_MASKS}"
        )
    return [_tidy(picture, folder) for picture in _choose_classes(labelled, classes, path)]


def _files(folder: Path, suffix: str) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() == suffix
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _read_json(
    formats: list[Callable[[Any], list[PictureLabels]]], file: Path
) -> list[PictureLabels]:
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    try:
        return [labels for read in formats for labels in read(content)]
    except ValidationError as error:
        raise InputError(explain(error)[:MAX_MESSAGE_CHARACTERS]) from None


def _read_xml(file: Path) -> list[PictureLabels]:
    try:
        root = ElementTree.fromstring(file.read_bytes().lstrip(b" \t\r\n"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"not valid XML: {error}") from None
    return read_xml(root)


class _Pictures:
    """A folder's pictures, found by the names that label files give them."""

    def __init__(self, folder: Path) -> None:
        every = find_pictures(folder)
        self.object_masks = [path for path in every if OBJECT_MASKS in path.parts]
        self.paths = [path for path in every if {OBJECT_MASKS, CLASS_MASKS}.isdisjoint(path.parts)]
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_name[path.name.casefold()].append(path)
            self._by_stem[path.stem.casefold()].append(path)

    def label(
        self, files: list[Path], read: Callable[[Path], list[PictureLabels]]
    ) -> list[LabelledPicture]:
        labelled: dict[Path, LabelledPicture] = {}
        for file in files:
            try:
                for labels in read(file):
                    picture = _fitted(labels, self._locate(file, labels))
                    earlier = labelled.setdefault(picture.path, picture)
                    if earlier.boxes.tolist() != picture.boxes.tolist():
                        raise InputError(
                            f"{picture.path.name} already has other labels; "
                            "name the one file to use in place of the folder"
                        )
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
        return list(labelled.values())

    def _locate(self, file: Path, labels: PictureLabels) -> Path:
        # The name may be a path on the machine that did the labelling, with either slash.
        written = PureWindowsPath(labels.file_name)
        found = self._by_name[written.name.casefold()] or self._by_stem[written.name.casefold()]
        if labels.named_as_file and (namesakes := self._by_stem[file.stem.casefold()]):
            found = [path for path in found if path in namesakes] or namesakes
        if not found:
            raise InputError(f"its picture {labels.file_name} is missing")
        likeness = [_likeness(picture, file, written) for picture in found]
        if likeness.count(max(likeness)) > 1:
            raise InputError(f"several pictures are called {labels.file_name}")
        return found[likeness.index(max(likeness))]


def _fitted(drawn: PictureLabels, path: Path) -> LabelledPicture:
    height, width, _ = read_picture(path).shape
    # People shrink their photographs after labelling them; a turn or a crop cannot be undone.
    zoom = width / (drawn.width or width)
    if abs(zoom * (drawn.height or height) / height - 1) > MAX_STRETCH:
        raise InputError(
            f"{drawn.file_name} was labelled at {drawn.width or width:g} x "
            f"{drawn.height or height:g} pixels, but the upright picture is {width} x {height}"
        )
    labels = [
        Label(name, (zoom * x, zoom * y, zoom * across, zoom * down))
        for name, (x, y, across, down) in drawn.labels
    ]
    scene = scene_from_name(path) if drawn.scene is None else drawn.scene
    return LabelledPicture(path, width, height, labels, drawn.complete, scene)


def _likeness(picture: Path, file: Path, written: PureWindowsPath) -> tuple[bool, ...]:
    """Which of several pictures of one name a label file means; greater is likelier."""
    return (
        picture == file.parent.joinpath(*written.parts),
        picture.parent.name == written.parent.name,
        picture.is_relative_to(file.parent),
        _split(picture.parent.parts) == _split(re.split(r"[\W_]", file.stem)),
        _split(picture.parent.parts) == _split(file.parent.parts),
    )


def _split(names: Iterable[str]) -> Split | None:
    """The last of these names that is a split; COCO's own folders carry a year."""
    splits = [_SPLITS.get(name.casefold().rstrip("0123456789")) for name in names]
    return next((split for split in reversed(splits) if split), None)


def _choose_classes(
    labelled: list[LabelledPicture], classes: Collection[str], path: Path
) -> list[LabelledPicture]:
    used = {class_key(label.class_name) for picture in labelled for label in picture.labels}
    wanted = set(map(class_key, classes))
    # Classes may be named for the sake of another folder, but not beside one that is left out.
    misspelt = wanted - used and used - wanted
    if misspelt or (not wanted and len(used) > 1):
        raise UsageError(
            f"{path}: the labels have the classes {', '.join(sorted(used))}; "
            "give --class for each one that is a log end"
        )
    return [picture.keep_classes(wanted or used) for picture in labelled]


def _tidy(picture: LabelledPicture, folder: Path) -> LabelledPicture:
    frame = np.array([picture.width, picture.height])
    corners, sides = picture.boxes[:, :2], picture.boxes[:, 2:]
    if ((corners > frame) | (corners + sides < 0) | (sides > 4 * frame.max())).any():
        raise InputError(f"{picture.path}: a label lies outside the picture")
    return replace(
        picture,
        labels=[label for label in picture.labels if min(label.box[2:]) >= MIN_SIDE_PX],
        split=_split(picture.path.relative_to(folder).parent.parts),
    )
