"""The belt's classifier can be rebuilt."""

import numpy as np

from millsight.detector.finder import Detector
from millsight.detector.model import Provenance, read_network
from millsight.detector.pyramid import Pyramid
from millsight.detector.training.scenes import TrainingScene
from millsight.simulator.stacks import stack_up
from millsight.tracking.belt.classifier import DESIGN, FORMAT, save_classifier
from millsight.tracking.belt.training.recipe import fit_network
from millsight.tracking.belt.training.scenes import BeltSceneMaker


def test_a_short_training_tells_new_ends_from_scraps(sprites, tmp_path):
    random, detector = np.random.default_rng(0), Detector.load()
    stack = stack_up(random, sprites[:14])
    boxes = np.array([end.box for end in stack.ends], np.float32)
    gravel = random.integers(0, 256, (200, 200, 3), np.uint8)
    maker = BeltSceneMaker(random, [TrainingScene(stack.picture, boxes), TrainingScene(gravel)])
    examples = [maker.examples(detector) for _ in range(50)]
    patches, is_end = map(np.concatenate, zip(*examples, strict=True))
    network = fit_network(random, patches, is_end, 50, lambda _: None)
    path = tmp_path / "clutter.model"
    save_classifier(network, Provenance(seed=0, pictures=2, ends=14, adapted=False), path)
    network = read_network(FORMAT.read(path), "network", DESIGN)
    of_ends, of_scraps = [], []
    for picture, ends, scraps in (maker.scene() for _ in range(10)):
        of_ends += network.check(Pyramid(picture), ends)[1].tolist()
        of_scraps += network.check(Pyramid(picture), scraps)[1].tolist()
    assert np.mean(np.subtract.outer(of_ends, of_scraps) > 0) > 0.65
