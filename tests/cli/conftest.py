import cv2
import pytest

from millsight.simulator.mill import training_crops
from millsight.simulator.stacks import draw_stack
from millsight.species.training import train_species


@pytest.fixture(scope="session")
def species_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "species.model"
    train_species(training_crops(25)).save(path)
    return path


@pytest.fixture(scope="session")
def stack():
    return draw_stack(11, 14, (110, 190), marker_px=90)


@pytest.fixture
def stack_file(stack, tmp_path):
    cv2.imwrite(str(tmp_path / "stack.jpg"), stack.picture)
    return tmp_path / "stack.jpg"
