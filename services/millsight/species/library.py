"""The models that a mill has trained, and which one is in use.

They lie in the data folder, where every stage finds them. A switch is one small file, so a stage
follows it with no restart, and a model stays for as long as logs bear its version.
"""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from millsight.config.settings import Settings
from millsight.errors import InputError
from millsight.events.base import Record
from millsight.events.species import SpeciesProfile
from millsight.species.model import SpeciesModel


class ModelChoice(Record):
    version: str | None
    """None for no model."""
    previous: str | None
    configured: str | None
    """The version that `species_model` named at the time."""
    by: str
    at: AwareDatetime


class ModelLibrary:
    def __init__(self, settings: Settings) -> None:
        self.folder = settings.data_dir / "species-models"
        self._choice_file = self.folder / "in-use.json"
        path = settings.species_model
        self.configured = SpeciesModel.load(path) if path else None
        self._configured_version = self.configured.profile.version if self.configured else None
        self._configured_at_s = path.stat().st_mtime if path else 0

    def choice(self) -> ModelChoice | None:
        """The latest switch, unless `species_model` has changed since."""
        try:
            choice = ModelChoice.model_validate_json(self._choice_file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValidationError:
            raise InputError(f"{self._choice_file} is damaged: delete it") from None
        if self.configured and choice.configured != self._configured_version:
            # A stage that is hosted alone may be the only one that is given a model.
            is_new = choice.configured or self._configured_at_s > choice.at.timestamp()
            return None if is_new else choice
        return choice

    def version_in_use(self) -> str | None:
        choice = self.choice()
        return choice.version if choice else self._configured_version

    def in_use(self) -> SpeciesModel | None:
        version = self.version_in_use()
        return self.load(version) if version else None

    def profile_in_use(self) -> SpeciesProfile | None:
        return model.profile if (model := self.in_use()) else None

    def load(self, version: str) -> SpeciesModel:
        if self.configured and version == self._configured_version:
            return self.configured
        if not re.fullmatch(r"\w{1,64}", version) or not self.path_of(version).is_file():
            raise InputError(f"there is no species model {version} in {self.folder}")
        return SpeciesModel.load(self.path_of(version))

    def profile_of(self, version: str) -> SpeciesProfile | None:
        try:
            return self.load(version).profile
        except InputError:
            return None

    def path_of(self, version: str) -> Path:
        return self.folder / f"{version}.model"

    def add(self, model: SpeciesModel) -> None:
        model.save(self.path_of(model.profile.version))

    def switch(self, version: str | None, by: str) -> None:
        if version:
            self.load(version)
        if version == (previous := self.version_in_use()):
            return
        if self.configured:
            self.add(self.configured)
        choice = ModelChoice(
            version=version,
            previous=previous,
            configured=self._configured_version,
            by=by,
            at=datetime.now(UTC),
        )
        write_record(self._choice_file, choice)


def write_record(path: Path, record: Record) -> None:
    """Replace the file in one step, since other processes read it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    with unfinished.open("w", encoding="utf-8") as file:
        file.write(record.model_dump_json(indent=1))
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)
