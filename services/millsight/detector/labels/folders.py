"""Find the labels of a folder, however the labelling tool laid it out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from millsight.detector.labels.coco import read_coco
from millsight.detector.labels.labelled import LabelledPicture, Split
from millsight.detector.labels.yolo import find_label_file, read_yolo
from millsight.errors import InputError, UsageError
from millsight.vision.files import find_pictures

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


def read_labels(path: Path, classes: Collection[str] = ()) -> list[LabelledPicture]:
    """Every labelled picture under a folder, or of one COCO file, or beside a data.yaml.

    `classes` names the COCO categories or YOLO class numbers that are log ends. It is needed only
    when several are in use. A picture that no label file mentions is left out: taking it for
    background would teach a model that its logs are not logs.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    folder = path if path.is_dir() else path.parent
    if folder.name.casefold() == "annotations":
        folder = folder.parent
    pictures = find_pictures(folder)
    if path.suffix.lower() == ".json":
        labelled = _read_coco_files([path], pictures)
    else:
        labelled = _read_coco_files(_json_files(folder), pictures) or [
            read_yolo(picture, file) for picture in pictures if (file := find_label_file(picture))
        ]
    if not labelled:
        raise InputError(
            f"{path}: found no labelled pictures; expected a COCO .json file, or YOLO .txt files "
            "beside the pictures or in a labels folder beside an images folder"
        )
    return [_tidy(picture, folder) for picture in _choose_classes(labelled, classes, path)]


def _json_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*.[jJ][sS][oO][nN]")
        if not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _read_coco_files(files: list[Path], pictures: list[Path]) -> list[LabelledPicture]:
    by_name = defaultdict(list)
    for picture in pictures:
        by_name[picture.name.casefold()].append(picture)

    def locate(file: Path, file_name: str) -> Path:
        # The name may be a path on the machine that did the labelling, with either slash.
        written = PureWindowsPath(file_name)
        found = by_name[written.name.casefold()]
        if not found:
            raise InputError(f"{file}: its picture {file_name} is missing")
        likeness = [_likeness(picture, file, written) for picture in found]
        if likeness.count(max(likeness)) > 1:
            raise InputError(f"{file}: several pictures are called {file_name}")
        return found[likeness.index(max(likeness))]

    labelled: dict[Path, LabelledPicture] = {}
    for file in files:
        for labels in read_coco(file, locate):
            earlier = labelled.setdefault(labels.path, labels)
            if earlier.boxes.tolist() != labels.boxes.tolist():
                raise InputError(
                    f"{file}: {labels.path.name} already has other labels; "
                    "name the one .json file to use in place of the folder"
                )
    return list(labelled.values())


def _likeness(picture: Path, file: Path, written: PureWindowsPath) -> tuple[bool, ...]:
    """Which of several pictures of one name a COCO file means; greater is likelier."""
    return (
        picture == file.parent.joinpath(*written.parts),
        picture.parent.name == written.parent.name,
        picture.is_relative_to(file.parent),
        _split(picture.parent.parts) == _split(re.split(r"[\W_]", file.stem)),
    )


def _split(names: Iterable[str]) -> Split | None:
    """The last of these names that is a split; COCO's own folders carry a year."""
    splits = [_SPLITS.get(name.casefold().rstrip("0123456789")) for name in names]
    return next((split for split in reversed(splits) if split), None)


def _choose_classes(
    labelled: list[LabelledPicture], classes: Collection[str], path: Path
) -> list[LabelledPicture]:
    used = {label.class_name.casefold() for picture in labelled for label in picture.labels}
    wanted = {name.casefold() for name in classes}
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
