"""Settings come from the file, then from MILLSIGHT_* variables, then from options."""

import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from millsight.config.section import Section
from millsight.config.settings import Settings
from millsight.errors import UsageError, explain

_TOP_LEVEL_PATHS = ("data_dir", "detector_model", "species_model")


def load_settings(path: Path | None = None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Load and check the settings, or raise UsageError naming each wrong field.

    `overrides` is nested as the file is; a None in it is an option that was not given.
    """
    return parse_settings(read_settings_text(path) if path else "", path, overrides or {})


def own_file(overrides: Mapping[str, Any]) -> Path:
    """Where Set-up saves when `run` is given no settings file. It may not be there yet."""
    return load_settings(None, overrides).data_dir / "millsight.toml"


def file_in_force(config: Path | None, overrides: Mapping[str, Any]) -> Path | None:
    """The one that `run` would read."""
    return config or (own if (own := own_file(overrides)).exists() else None)


def parse_settings(text: str, path: Path | None, overrides: Mapping[str, Any]) -> Settings:
    """As `load_settings`, if the file held this text."""
    try:
        return _load(text, path, overrides)
    except RecursionError:
        raise UsageError(f"{path or 'settings'}: tables or lists are nested too deep") from None


def _load(text: str, path: Path | None, overrides: Mapping[str, Any]) -> Settings:
    given = _merge(_read_variables(), overrides)
    for name in _TOP_LEVEL_PATHS:
        # Typed in a shell, so relative to the working folder and not to the file.
        if name in given:
            given[name] = Path(given[name]).expanduser().absolute()
    folder = path.absolute().parent if path else Path()
    try:
        merged = _merge(tomllib.loads(text), given)
    except ValueError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    try:
        return Settings.model_validate(merged, context={"folder": folder})
    except ValidationError as error:
        raise UsageError(f"{path or 'settings'}: {_in_plain_words(explain(error))}") from None


def _in_plain_words(problems: str) -> str:
    def unknown(found: re.Match[str]) -> str:
        sections = Section.__subclasses__()
        known = {name for section in sections for name in section.model_fields} - {found[1]}
        alike = get_close_matches(found[1].casefold(), known, 1, cutoff=0.8)
        return f"{found[1]}: no such setting" + "".join(f" (is it {name}?)" for name in alike)

    problems = re.sub(r"([^.; ]*): Extra inputs are not permitted", unknown, problems)
    # People, and the Sorting page, count rules from 1.
    return re.sub(r"sorting\.rules\.(\d+)", lambda n: f"in rule {int(n[1]) + 1}, {n[0]}", problems)


def read_settings_text(path: Path) -> str:
    """With its own line endings."""
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def _read_variables() -> dict[str, Any]:
    """Only variables that name a top-level setting are read, so others are left alone."""
    try:
        return EnvSettingsSource(
            cast("type[BaseSettings]", Settings),
            case_sensitive=False,
            env_prefix="MILLSIGHT_",
            env_nested_delimiter="__",
            env_ignore_empty=True,
        )()
    except SettingsError as error:
        raise UsageError(f"a MILLSIGHT_* variable should hold JSON: {error}") from None


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    # A variable cannot spell the camera `Belt-1`, so BELT_1 means it too.
    spelt_as_variable = {key.lower().replace("-", "_"): key for key in base}
    for given_key, value in over.items():
        key = given_key if given_key in base else spelt_as_variable.get(given_key, given_key)
        if isinstance(value, Mapping):
            under = merged.get(key, {})
            merged[key] = _merge(under, value) if isinstance(under, Mapping) else value
        elif value is not None:
            merged[key] = value
    return merged
