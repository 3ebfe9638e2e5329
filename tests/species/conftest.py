import pytest
from tests.species.woods import crops

from millsight.species.training import train_species
from millsight.vision.crops import save_crop


@pytest.fixture(scope="package")
def model():
    return train_species(crops(0, 24))


@pytest.fixture(scope="package")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("species") / "mill.model"
    model.save(path)
    return path


@pytest.fixture
def training_folder(tmp_path):
    for name, views in crops(5, 8, ("amberpine", "emberoak"), 60).items():
        for number, view in enumerate(views):
            save_crop(view, tmp_path / "logs" / name, f"log{number}")
    return tmp_path / "logs"
