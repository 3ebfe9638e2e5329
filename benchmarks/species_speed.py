"""`identify` beside the paper's set of four written plainly, on one thread, decoding included.

python -m benchmarks.species_speed [small] [large] [descriptors]
"""

# ruff: noqa: E402
from millsight.cli.options import claim_threads

claim_threads(1)

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from benchmarks.species_pictures import disc, end_grain, enlarged, photographs
from skimage.io import imread
from tests.support.commands import COMMAND
from tests.support.species_plain import PlainClassifier

from millsight.papers.species.method import PaperMethod, PaperRecipe
from millsight.species.model import SpeciesModel
from millsight.species.tiles import cut_tiles, scale_picture
from millsight.species.training import train
from millsight.species.training.examples import Example, Job
from millsight.species.training.fitting import DefaultMethod
from millsight.species.wood import WoodRegion
from millsight.vision.crops import encode_crop
from millsight.vision.files import read_picture
from millsight.vision.pictures import decode_picture, encode_jpeg


def median_ms(work, inputs):
    """Processor time, which other programs on the machine disturb least."""
    times = []
    for one in inputs:
        start = time.process_time()
        work(one)
        times.append(time.process_time() - start)
    return 1000 * np.median(times)


def plain_classifier(examples, grid):
    """It learns from few, small pictures: fewer support vectors only make the peer quicker."""
    pictures = [scale_picture(example.picture(), 150, 150)[..., ::-1] for example in examples]
    return PlainClassifier(pictures, [example.species for example in examples], grid)


def report(what, ms, plain_ms):
    print(f"{what:58} {ms:8.1f} ms {plain_ms / ms:6.1f}x", flush=True)


def time_model(model, files):
    model.warm_up()
    return median_ms(lambda file: model.identify([read_picture(file)]), files)


def small(model_file, folder):
    examples, files = list(end_grain("train")), [example.source for example in end_grain("test")]
    if model_file is None:
        model_file = folder / "end-grain.model"
        train(examples, DefaultMethod(), Job()).save(model_file)
    model, plain = SpeciesModel.load(model_file), plain_classifier(examples[::8], 2)
    plain_ms = median_ms(lambda file: plain.identify(imread(file)), files[::16])
    report("300 x 300: plain set of four", plain_ms, plain_ms)
    report("300 x 300: default", time_model(model, files), plain_ms)

    command = [COMMAND, "identify", "--threads", "1", "--json"]
    start = time.perf_counter()
    pictures = photographs() / "end-grain" / "test"
    subprocess.run([*command, "--model", model_file, pictures], check=True, capture_output=True)
    whole_ms = 1000 * (time.perf_counter() - start) / len(files)
    report(f"300 x 300: the command on {len(files)} files, with start-up", whole_ms, plain_ms)

    logs = [[encode_crop(disc(read_picture(file), 400))] * 3 for file in files[::8]]
    log_ms = median_ms(lambda crops: model.identify([*map(decode_picture, crops)]), logs)
    print(f"{'a log of three 400 px crops':58} {log_ms:8.1f} ms")


def large(folder):
    random, source = np.random.default_rng(0), list(end_grain("train"))
    names, examples = ("cassia_siamea", "intsia_spp"), []
    chosen = [one for name in names for one in [e for e in source if e.species == name][:20:4]]
    for number, example in enumerate(chosen):
        file = folder / f"{number}.jpg"
        file.write_bytes(encode_jpeg(enlarged(example.picture(), 3264, 2448, random), 92))
        examples.append(Example(example.species, file))
    files, plain = [example.source for example in examples], plain_classifier(chosen, 5)
    plain_ms = median_ms(lambda file: plain.identify(imread(file)), files[:1])
    report("3264 x 2448 in 25 tiles: plain set of four", plain_ms, plain_ms)
    for name, method in (("default", DefaultMethod()), ("--method paper", PaperMethod())):
        model = train(examples, method, Job())
        recipe = model.metadata.recipe
        what = f"3264 x 2448 in {recipe.grid**2} tiles: {name}, at 1/{recipe.reduction} scale"
        report(what, time_model(model, files[:5]), plain_ms)


def descriptors():
    woods = [WoodRegion(example.picture()) for example in list(end_grain("test"))[::25]]
    for name, descriptor in PaperRecipe.catalogue.items():
        tilings = [cut_tiles(wood, 300, 300, 2, overlap=False) for wood in woods]
        print(f"{name:18} {median_ms(descriptor.describe, tilings):6.2f} ms alone, at 300 x 300")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["small", "large", "descriptors"])
    parser.add_argument("--model", type=Path, help="trained on end-grain/train; saves a minute")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if "small" in options.parts:
            small(options.model, Path(folder))
        if "large" in options.parts:
            large(Path(folder))
    if "descriptors" in options.parts:
        descriptors()


if __name__ == "__main__":
    main()
