import os
from dataclasses import replace

import pytest
from tests.species.test_species_stage import OAK, end, send

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.logs import Log
from millsight.species.library import ModelLibrary
from millsight.species.stage import SpeciesStage
from millsight.telemetry import health


def renamed(model, version):
    profile = model.profile.model_copy(update={"version": version})
    return replace(model, metadata=model.metadata.model_copy(update={"profile": profile}))


def test_a_running_stage_follows_switches_and_keeps_its_model_if_the_new_one_is_lost(
    model, tmp_path
):
    settings = Settings(data_dir=tmp_path)
    stage, library = SpeciesStage(settings), ModelLibrary(settings)

    def named_by():
        stage.take_chosen_model()
        return send(stage, end(OAK))[-1].parse(Log).species_model

    for version in ("one", "two"):
        library.add(renamed(model, version))
    assert named_by() is None
    library.switch("one", "Ann")
    assert named_by() == "one"
    library.switch("two", "Ann")
    library.path_of("two").write_bytes(b"PK")
    assert named_by() == "one"
    assert "old model is still in use" in health.problems()["species model"]
    library.switch(None, "Ann")
    assert named_by() is None
    assert "species model" not in health.problems()


def test_a_switch_outlives_a_restart_until_the_settings_name_another_model(model, tmp_path):
    def restarted():
        return ModelLibrary(Settings(data_dir=tmp_path, species_model=tmp_path / "mill.model"))

    renamed(model, "first").save(tmp_path / "mill.model")
    restarted().add(renamed(model, "trained"))
    restarted().switch("trained", "Ann")
    os.utime(tmp_path / "mill.model")
    assert (restarted().version_in_use(), restarted().choice().previous) == ("trained", "first")
    renamed(model, "second").save(tmp_path / "mill.model")
    assert restarted().version_in_use() == "second"
    assert restarted().profile_of("first").version == "first"


@pytest.mark.parametrize("version", ["absent", "../mill"])
def test_only_the_librarys_models_can_be_chosen(model, tmp_path, version):
    model.save(tmp_path / "mill.model")
    library = ModelLibrary(Settings(data_dir=tmp_path))
    library.add(model)
    with pytest.raises(InputError, match="no species model"):
        library.switch(version, "Ann")
