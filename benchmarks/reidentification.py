"""Whether a photographed pile is found again among 20,000 stored faces, and how fast.

    python -m benchmarks.reidentification [--stored 20000] [--cache DIR]

Every photograph of forest-piles is stored, and then searched for. Which of them share ends is
settled without our matching, by SIFT and a homography. The other stored faces are made from the
same photographs, mirrored, with their ends shuffled: real grain and layouts that match no pile.
"""

import argparse
import itertools
import json
import os
import pickle
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil

from millsight.detector.finder import Detector
from millsight.vision.files import read_picture
from millsight.vision.reidentification.comparison import compare, warm_up
from millsight.vision.reidentification.descriptors import GRAIN
from millsight.vision.reidentification.index import StackIndex, index_entry
from millsight.vision.reidentification.signature import Signature

SPLITS = ("train", "test")
LEAST_INLIERS = 15


@dataclass(frozen=True)
class Photograph:
    split: str
    scene: int
    path: Path
    signature: Signature


def cached(path, compute):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def detect(folder):
    detector, photographs = Detector.load(), {}
    for split in SPLITS:
        for image in json.loads((folder / split / "annotations.json").read_text())["images"]:
            path = folder / split / image["file_name"]
            picture = read_picture(path)
            packed = Signature.of(picture, detector.detect(picture)).to_bytes()
            signature = Signature.from_bytes(packed)
            photographs[path.stem] = Photograph(split, image["scene"], path, signature)
    return photographs


def keypoints(path):
    """With RootSIFT descriptors."""
    grey = cv2.cvtColor(read_picture(path), cv2.COLOR_BGR2GRAY)
    points, descriptors = cv2.SIFT_create(2500).detectAndCompute(grey, None)
    return cv2.KeyPoint_convert(points), np.sqrt(descriptors / descriptors.sum(1, keepdims=True))


def homography(one, other):
    likeness = one[1] @ other[1].T
    rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
    nearest = likeness[rows, best]
    likeness[rows, best] = 0
    distinct = 1 - nearest < 0.85**2 * (1 - likeness.max(axis=1))
    # One keypoint that many others choose would be a homography by itself.
    distinct &= np.bincount(best[distinct], minlength=len(other[0]))[best] == 1
    if distinct.sum() < LEAST_INLIERS:
        return None
    found, inliers = cv2.findHomography(
        one[0][distinct], other[0][best[distinct]], cv2.USAC_MAGSAC, 8
    )
    return found if found is not None and inliers.sum() >= LEAST_INLIERS else None


def shared_ends(spots, other_spots, mapping):
    mapped = cv2.perspectiveTransform(spots[None, :, :2].copy(), mapping)[0]
    distances = np.linalg.norm(mapped[:, None] - other_spots[:, :2], axis=2)
    landed = (distances < other_spots[:, 2] / 2).any(axis=0)
    return int(landed.sum())


def true_overlaps(photographs):
    """How many ends each pair of one scene shares, where SIFT can tell."""
    points = {name: keypoints(photograph.path) for name, photograph in photographs.items()}
    overlaps = {}
    for (name, one), (other_name, other) in itertools.combinations(photographs.items(), 2):
        if one.scene == other.scene:
            mapping = homography(points[name], points[other_name])
            if mapping is not None:
                count = shared_ends(one.signature.spots, other.signature.spots, mapping)
                overlaps[name, other_name] = overlaps[other_name, name] = count
    return overlaps


def made_up_faces(photographs, count):
    random = np.random.default_rng(0)
    faces = [photograph.signature.turned(0, mirrored=True) for photograph in photographs.values()]
    for _ in range(count):
        layout, wood = (faces[index] for index in random.integers(len(faces), size=2))
        grain, surround = wood.descriptors[random.integers(len(wood), size=(2, len(layout)))]
        yield Signature(layout.spots, np.hstack([grain[:, :GRAIN], surround[:, GRAIN:]]))


def fill_index(photographs, stored):
    entries = {name: index_entry(photograph.signature) for name, photograph in photographs.items()}
    for number, face in enumerate(made_up_faces(photographs, stored - len(entries))):
        entries[f"made up {number}"] = index_entry(face)
    index, process = StackIndex(), psutil.Process()
    memory, started = process.memory_info().rss, time.process_time()
    for key, entry in entries.items():
        index.add(key, entry)
    print(
        f"{len(index)} faces added in {time.process_time() - started:.1f} s; their entries take "
        f"{sum(map(len, entries.values())) / 1e6:.0f} MB, and the index "
        f"{(process.memory_info().rss - memory) / 1e6:.0f} MB more"
    )
    return index


def search(photographs, index):
    found, times_ms = {}, []
    index.find(next(iter(photographs.values())).signature)
    for name, photograph in photographs.items():
        started = time.process_time()
        matches = index.find(photograph.signature, skip=name.__eq__)
        times_ms.append(1000 * (time.process_time() - started))
        found |= {(name, key): comparison for key, comparison in matches}
    print(f"a search: median {np.median(times_ms):.0f} ms of CPU, at most {max(times_ms):.0f} ms")
    return found


def report(split, photographs, overlaps, found):
    def counts(pair):
        return [len(photographs[name].signature) for name in pair]

    own = {pair: shared for pair, shared in overlaps.items() if photographs[pair[0]].split == split}
    for label, choose in (("each", max), ("the smaller", min)):
        halves = [pair for pair, shared in own.items() if 2 * shared >= choose(counts(pair))]
        woods = Counter(
            compare(*(photographs[name].signature for name in pair)).wood.value for pair in halves
        )
        hits = sum(pair in found for pair in halves)
        print(
            f"{split}, sharing half the ends of {label}: {hits} of {len(halves)} ordered pairs "
            f"found ({hits / len(halves):.1%}); compared directly: {dict(woods)}"
        )
    matches = {pair: match for pair, match in found.items() if photographs[pair[0]].split == split}
    print(f"{split}: {sum(key not in photographs for _, key in matches)} made-up faces found")
    for (name, key), match in matches.items():
        if key in photographs and photographs[name].scene != photographs[key].scene:
            share = max(match.share_of_one, match.share_of_other)
            print(f"  another scene, to be checked by eye: {name} finds {key}, sharing {share:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--stored", type=int, default=20_000)
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=SPLITS)
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keeps detections and overlaps")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    folder = Path(os.environ["MILLSIGHT_TEST_DATA"]) / "forest-piles"
    with tempfile.TemporaryDirectory() as spare:
        cache = options.cache or Path(spare)
        photographs = cached(cache / "detections.pickle", lambda: detect(folder))
        overlaps = cached(cache / "overlaps.pickle", lambda: true_overlaps(photographs))
    warm_up()
    found = search(photographs, fill_index(photographs, options.stored))
    for split in options.splits:
        report(split, photographs, overlaps, found)


if __name__ == "__main__":
    main()
