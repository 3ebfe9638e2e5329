import json

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from millsight.detector.labels import read_labels
from millsight.errors import InputError, UsageError

BOX = [20, 10, 40, 30]
YOLO_BOX = "0 0.2 0.25 0.2 0.3"


def save_picture(path, size=(200, 100), orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.new("RGB", size).save(path, exif=exif)


def save_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def save_coco(path, annotations=({"bbox": BOX},), **image):
    coco = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100} | image],
        "annotations": [{"image_id": 7, "category_id": 1} | extra for extra in annotations],
        "categories": [{"id": n, "name": name} for n, name in enumerate(["all", "Log", "wheel"])],
    }
    save_text(path, "\ufeff" + json.dumps(coco))


def only_picture(path, **options):
    (picture,) = read_labels(path, **options)
    return picture


@pytest.mark.parametrize(
    ("picture", "labels", "file_name", "given", "split"),
    [
        ("a.jpg", "annotations.json", "a.jpg", ".", None),
        ("valid/a.jpg", "valid/_annotations.coco.json", "a.jpg", ".", "valid"),
        ("test/a.jpg", "test/_annotations.coco.json", "a.jpg", "test", None),
        ("train2017/a.jpg", "annotations/instances_train2017.json", "a.jpg", ".", "train"),
        ("images/a.jpg", "annotations/default.json", "a.jpg", "annotations/default.json", None),
        ("images/Ель 1.JPG", "result.JSON", "C:\\Photos\\ель 1.jpg", ".", None),
    ],
)
def test_coco_layouts(tmp_path, picture, labels, file_name, given, split):
    save_picture(tmp_path / picture)
    save_coco(tmp_path / labels, file_name=file_name)
    save_text(tmp_path / "notes.json", '{"year": 2026}')
    found = only_picture(tmp_path / given)
    assert (found.path, found.split, found.complete) == (tmp_path / picture, split, True)
    assert found.boxes.tolist() == [BOX]


def test_pictures_of_one_name_go_to_their_own_split(tmp_path):
    for split, x in (("train", 1), ("val", 2)):
        save_picture(tmp_path / "images" / split / "a.jpg")
        save_coco(tmp_path / f"annotations/instances_{split}.json", [{"bbox": [x, 5, 20, 20]}])
    assert {p.split: p.boxes[0, 0] for p in read_labels(tmp_path)} == {"train": 1, "valid": 2}


@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": ["20", "10", "40.0", "30"], "image_id": "7"},
        {"bbox": [60, 40, -40, -30]},
        {"bbox": [], "segmentation": [[20, 10, 60, 10, 40, 40]]},
        {"segmentation": [20, 10, 60, 10, 40, 40]},
        {"bbox": BOX, "segmentation": {"counts": "abc", "size": [100, 200]}},
    ],
)
def test_coco_spellings_of_one_box(tmp_path, annotation):
    save_picture(tmp_path / "a.jpg")
    save_coco(tmp_path / "labels.json", [annotation, {"bbox": [5, 5, 0, 0]}])
    assert only_picture(tmp_path).boxes.tolist() == [BOX]


def test_scene_and_completeness(tmp_path):
    save_picture(tmp_path / "a.jpg")
    save_coco(tmp_path / "labels.json", scene=3, labels_complete=False)
    assert (only_picture(tmp_path).scene, only_picture(tmp_path).complete) == ("3", False)
    save_coco(tmp_path / "labels.json", [{"bbox": BOX, "iscrowd": 1}])
    assert (only_picture(tmp_path).labels, only_picture(tmp_path).complete) == ([], False)


def test_labels_follow_a_picture_that_was_shrunk_or_is_stored_on_its_side(tmp_path):
    save_picture(tmp_path / "a.jpg", (50, 100), orientation=6)
    save_coco(tmp_path / "labels.json")
    assert only_picture(tmp_path).boxes.tolist() == [[10, 5, 20, 15]]


def test_several_classes_need_a_choice(tmp_path):
    save_picture(tmp_path / "a.jpg")
    save_coco(tmp_path / "labels.json", [{"bbox": BOX}, {"bbox": [1, 1, 9, 9], "category_id": 2}])
    for classes in ((), ["trunk"], ["log", "whel"]):
        with pytest.raises(UsageError, match="log, wheel; give --class"):
            read_labels(tmp_path, classes)
    assert only_picture(tmp_path, classes=["LOG"]).boxes.tolist() == [BOX]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"file_name": "b.jpg"}, "b.jpg is missing"),
        ({"width": 100, "height": 200}, "upright picture is 200 x 100"),
        ({"annotations": [{"bbox": [0.1, 0.1, 0.2, 0.3]}]}, "COCO needs pixels"),
        ({"annotations": [{"bbox": BOX, "image_id": 8}]}, "image_id 8"),
        ({"annotations": [{"bbox": [1, 2, float("nan"), 4]}]}, "annotations.0.bbox.2"),
        ({"annotations": [{"bbox": [20, 10, 4e9, 30]}]}, "outside the picture"),
        ({"annotations": [{"bbox": [300, 10, 40, 30]}]}, "outside the picture"),
        ({"annotations": [{}]}, "no box and no polygon"),
    ],
)
def test_bad_coco_is_refused_with_the_cause(tmp_path, changes, cause):
    save_picture(tmp_path / "a.jpg")
    save_coco(tmp_path / "labels.json", **changes)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path)


def test_two_versions_of_the_labels_are_refused(tmp_path):
    save_picture(tmp_path / "a.jpg")
    save_coco(tmp_path / "old.json", [])
    save_coco(tmp_path / "new.json")
    with pytest.raises(InputError, match="already has other labels"):
        read_labels(tmp_path)
    assert len(only_picture(tmp_path / "new.json").labels) == 1


@pytest.mark.parametrize(
    ("picture", "labels", "given", "split"),
    [
        ("a.jpg", "a.txt", ".", None),
        ("a.jpg", "labels/a.txt", ".", None),
        ("images/val/a.png", "labels/val/a.txt", "data.yaml", "valid"),
        ("images/train/a.jpg", "labels/train/a.txt", "images/train", None),
        ("test/images/a_jpg.rf.1f.jpg", "test/labels/a_jpg.rf.1f.txt", ".", "test"),
    ],
)
def test_yolo_layouts(tmp_path, picture, labels, given, split):
    save_picture(tmp_path / picture)
    save_picture((tmp_path / picture).with_name("never-labelled.jpg"))
    save_text(tmp_path / labels, YOLO_BOX)
    save_text(tmp_path / "data.yaml", "names: [log]")
    found = only_picture(tmp_path / given)
    assert (found.split, found.scene.removesuffix("_jpg")) == (split, "a")
    np.testing.assert_allclose(found.boxes, [BOX])


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{YOLO_BOX}\r\n\r\n",
        "0\t0,2\t0,25\t0,2\t0,3",
        "0.0  2e-1 .25 0.2 0.3 0.87",
        "0, 0.2, 0.25, 0.2, 0.3",
        "0 0.1 0.1 0.3 0.1 0.2 0.4",
    ],
)
def test_yolo_spellings_of_one_box(tmp_path, text):
    save_picture(tmp_path / "a.jpg")
    save_text(tmp_path / "a.txt", text)
    np.testing.assert_allclose(only_picture(tmp_path).boxes, [BOX])


@pytest.mark.parametrize("line", ["0 40 25 40 30", "0 0.2 0.2", "0 nan 0 0 0", "log .2 .2 .2 .2"])
def test_bad_yolo_names_its_line(tmp_path, line):
    save_picture(tmp_path / "a.jpg")
    save_text(tmp_path / "a.txt", f"{YOLO_BOX}\n{line}")
    with pytest.raises(InputError, match=r"a\.txt, line 2"):
        read_labels(tmp_path)


def test_an_empty_yolo_file_is_background_and_no_file_is_no_label(tmp_path):
    save_picture(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="found no labelled pictures"):
        read_labels(tmp_path)
    save_text(tmp_path / "a.txt", "")
    assert only_picture(tmp_path).boxes.shape == (0, 4)


# An end of 40 x 30 pixels, as the box of 30 x 40 around it, turned by a right angle.
UPRIGHT = 'xtl="25" ytl="5" xbr="55" ybr="45" rotation="90"'
VOC = "<annotation><filename>old.jpg</filename><object><name>log</name>{}</object></annotation>"
CVAT = '<annotations><image name="day 1/a.jpg" width="200" height="100">{}</image></annotations>'


def labelme(kind, points):
    shape = {"label": "log", "shape_type": kind, "points": points, "group_id": None}
    return json.dumps({"shapes": [shape], "imagePath": "..\\old.jpg", "imageData": None})


def elements(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", labelme("rectangle", [[60, 40], [20, 10]])),
        ("a.json", labelme("polygon", [[20, 25], [40, 10], [60, 25], [40, 40]])),
        ("labels/a.json", labelme("rotation", [[20, 10], [60, 10], [60, 40], [20, 40]])),
        ("annotations.xml", CVAT.format(f'<box label="log" {UPRIGHT}/><tag label="wet"/>')),
        ("annotations.xml", CVAT.format('<ellipse cx="40" cy="25" rx="20" ry="15"/>')),
        ("annotations.xml", CVAT.format('<polygon points="20,10;60,10;40.0,40"/>')),
        ("annotations.xml", CVAT.format('<mask left="20" top="10" width="40" height="30"/>')),
        ("a.xml", VOC.format(elements(bndbox=elements(xmin=20, ymin=10, xmax=60, ymax="40.0")))),
        (
            "Annotations/a.XML",
            VOC.format(elements(robndbox=elements(cx=40, cy=25, w=30, h=40, angle=np.pi / 2))),
        ),
    ],
)
def test_one_end_in_each_format(tmp_path, name, text):
    save_picture(tmp_path / "a.jpg")
    save_text(tmp_path / name, text)
    np.testing.assert_allclose(only_picture(tmp_path).boxes, [BOX], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", labelme("point", [[20, 10]]), "gives no outline"),
        ("a.json", labelme("circle", [["x", 10]]), "shapes.0.points.0.0"),
        ("a.xml", VOC.format("<bndbox/>"), "lacks a coordinate"),
        ("a.xml", VOC[:30], "not valid XML"),
        ("a.xml", CVAT.format('<ellipse cx="nan" cy="1" rx="1" ry="1"/>'), "not a number"),
        ("a.xml", "<annotations><track/></annotations>", "CVAT for images"),
    ],
)
def test_bad_labels_in_each_format_name_their_file(tmp_path, name, text, cause):
    save_picture(tmp_path / "a.jpg")
    save_text(tmp_path / name, text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_labels(tmp_path)


def test_a_labelme_circle_is_its_centre_and_a_point_of_its_rim(tmp_path):
    save_picture(tmp_path / "a.jpg")
    save_text(tmp_path / "a.json", labelme("circle", [[50, 50], [62, 66]]))
    assert only_picture(tmp_path).boxes.tolist() == [[30, 30, 40, 40]]


@pytest.mark.parametrize("degrees", [0, 20, 45, 110])
def test_an_oriented_box_gives_the_box_of_the_end_inside_it(tmp_path, degrees):
    save_picture(tmp_path / "a.jpg")
    corners = cv2.boxPoints(((100, 50), (60, 40), degrees)) / (200, 100)
    save_text(tmp_path / "a.txt", " ".join(map(str, [0, *corners.ravel()])))
    rim = cv2.ellipse2Poly((10_000, 5000), (3000, 2000), degrees, 0, 360, 1) / 100
    wanted = [*rim.min(axis=0), *np.ptp(rim, axis=0)]
    np.testing.assert_allclose(only_picture(tmp_path).boxes, [wanted], atol=0.05)


def oval(centre=(40, 25), radii=(20, 15)):
    y, x = np.indices((100, 200)) + 0.5
    return np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1]) < 1


def as_crowd(mask):
    changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
    counts = np.diff([0, *changes, mask.size]).tolist()
    return {"iscrowd": 1, "segmentation": {"counts": counts, "size": mask.shape}}


def test_a_mask_that_is_marked_as_a_crowd_is_an_end_unless_it_is_one(tmp_path):
    save_picture(tmp_path / "a.jpg")
    plain, one, many = {"bbox": BOX}, as_crowd(oval()), as_crowd(oval((120, 50), (70, 45)))
    for annotations, ends, complete in (([one], 1, True), ([plain, one, many], 2, False)):
        save_coco(tmp_path / "labels.json", annotations)
        found = only_picture(tmp_path)
        assert (found.boxes.tolist(), found.complete) == ([BOX] * ends, complete)


def test_a_compressed_mask_needs_no_box(tmp_path):
    save_picture(tmp_path / "a.jpg")
    # Runs of 2010, 30, 70, 29 and 17861.
    mask = {"counts": "jn1n0V2Oo[a0", "size": [100, 200]}
    save_coco(tmp_path / "labels.json", [{"segmentation": mask}])
    assert only_picture(tmp_path).boxes.tolist() == [[20, 10, 2, 30]]


def test_masks_as_pictures(tmp_path):
    save_picture(tmp_path / "JPEGImages/a.jpg")
    end, wheel = oval()[..., None], oval((120, 50))[..., None]
    for folder in ("SegmentationObject", "SegmentationClass"):
        (tmp_path / folder).mkdir()
        pixels = end * (250, 50, 83) + wheel * (0, 128, 0)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / folder / "a.png")
    save_text(tmp_path / "labelmap.txt", "# label:color_rgb\nlog:250,50,83::\nwheel:0,128,0::")
    assert only_picture(tmp_path, classes=["log"]).boxes.tolist() == [BOX]
