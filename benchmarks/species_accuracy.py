"""Accuracy of the default method on the end-grain pictures, and how often it answers unknown.

python -m benchmarks.species_accuracy [test] [lights] [strangers] [cameras] [sittings] [discs]
"""

# ruff: noqa: E402
from millsight.cli.options import claim_threads

claim_threads(1)

import argparse
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import compress

import cv2
import numpy as np
from benchmarks.species_pictures import LIGHTS, disc, end_grain, photographs

from millsight.species.evaluation.scoring import summarise, try_model
from millsight.species.tiles import scale_picture
from millsight.species.training.examples import Example, Job
from millsight.species.training.fitting import DefaultMethod
from millsight.species.training.samples import describe_labelled
from millsight.species.training.trainer import train, train_on
from millsight.vision.files import find_pictures, read_picture

METHOD, JOB = DefaultMethod(), Job()
ROUNDS = 7


def report(what, outcomes):
    figures = summarise(outcomes)
    pictures = figures.pop("pictures")
    shares = [f"{name} {share:.1%}" for name, share in figures.items() if share is not None]
    print(f"{what} ({pictures} pictures): {', '.join(shares)}", flush=True)


def report_unknown(what, outcomes):
    rejections = Counter(str(outcome.rejection) for outcome in outcomes if outcome.rejection)
    share = rejections.total() / len(outcomes)
    print(f"{what} ({len(outcomes)} pictures): unknown {share:.1%}", dict(rejections), flush=True)


class Study:
    """Describes `train` once, with the recipe that training chooses for it."""

    def __init__(self):
        self.train, self.test = end_grain("train"), end_grain("test")
        self.recipe = METHOD.recipes(300)[0]

    @cached_property
    def samples(self):
        return describe_labelled(list(self.train), self.recipe, METHOD.augmented_copies, JOB)

    @cached_property
    def whole_model(self):
        return self.model(lambda row: True)

    def model(self, keep):
        """Trained on the rows of the index that `keep` accepts, in species with enough of them."""
        rows = np.array([keep(self.train[example]) for example in self.samples.examples])
        labels, groups = self.samples.labels, self.samples.groups
        for label in np.unique(labels):
            own = rows & (labels == label)
            if own.sum() < 3 or len(set(groups[own])) < 2:
                rows[own] = False
        return train_on(self.samples.select(rows), self.recipe, METHOD, JOB)

    def hold_out(self, column, values):
        """Outcomes for the test pictures with these values, none of which was trained on."""
        model = self.model(lambda row: row[column] not in values)
        held = [row[column] in values for row in self.test.values()]
        return try_model(model, list(compress(self.test, held)), JOB)


def test(study):
    model, tested = study.whole_model, list(study.test)
    print("validation:", model.metadata.figures)
    report("test", try_model(model, tested, JOB))
    for sigma in (2, 4):
        blurred = [replace(e, source=cv2.GaussianBlur(e.picture(), (0, 0), sigma)) for e in tested]
        report_unknown(f"blurred by {sigma} px", try_model(model, blurred, JOB))
    others = []
    for folder in ("no-logs", "empty-trucks/test", "forest-piles/test", "pole-bundles"):
        for picture in map(read_picture, find_pictures(photographs() / folder)):
            # At the model's size, so that size alone refuses none of them.
            parts = (picture, picture[:300, :300], picture[-300:, -300:])
            others += [Example("none", scale_picture(part, 300, 300)) for part in parts]
    report_unknown("not end grain", try_model(model, others, JOB))


def lights(study):
    for name, change in LIGHTS.items():
        relit = [
            replace(each, source=change(each.picture().astype("f4")).clip(0, 255).astype("u1"))
            for each in study.test
        ]
        report(name, try_model(study.whole_model, relit, JOB))


def strangers(study):
    names = study.samples.species
    rounds = [study.hold_out("species", names[at::ROUNDS]) for at in range(ROUNDS)]
    report_unknown("species left out", [outcome for found in rounds for outcome in found])


def cameras(study):
    outcomes = []
    for camera in sorted({row["camera"] for row in study.test.values()}):
        outcomes += (found := study.hold_out("camera", [camera]))
        report_unknown(f"camera {camera} left out", found)
    report_unknown("each camera left out", outcomes)


def sittings(study):
    names = sorted({row["sitting"] for row in study.test.values()})
    outcomes, same_camera = [], []
    for held in (names[at::ROUNDS] for at in range(ROUNDS)):
        kept = [row for row in study.train.values() if row["sitting"] not in held]
        seen = {(row["species"], row["camera"]) for row in kept}
        rows = [row for row in study.test.values() if row["sitting"] in held]
        outcomes += (found := study.hold_out("sitting", held))
        same_camera += compress(found, [(row["species"], row["camera"]) in seen for row in rows])
    report("sittings left out", outcomes)
    report("  where the camera had another sitting of the species", same_camera)


def discs(study):
    for size_px in (300, 150, 75):
        training, tested = (
            [replace(example, source=disc(example.picture(), size_px)) for example in examples]
            for examples in (study.train, study.test)
        )
        report(f"discs of {size_px} px", try_model(train(training, METHOD, JOB), tested, JOB))


def main():
    parts = {part.__name__: part for part in (test, lights, strangers, cameras, sittings, discs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["test", "lights", "strangers", "cameras", "sittings"]
    )
    chosen = [parts[name] for name in parser.parse_args().parts]
    study = Study()
    for part in chosen:
        part(study)


if __name__ == "__main__":
    main()
