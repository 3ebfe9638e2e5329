"""Matches the names on a manifest with the species of a model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from millsight.errors import InputError, UsageError
from millsight.events.species import species_key
from millsight.manifests.columns import SPECIES_COLUMN
from millsight.sheets.headings import Column
from millsight.sheets.reading import Row, read_sheet, sheet_bytes

BUILT_IN_ALIASES = Path(__file__).with_name("aliases.csv")
_ALIAS_COLUMNS = (SPECIES_COLUMN, Column("names", ("name", "alias", "aliases"), required=True))
_SEPARATORS = re.compile(r"[;,/+|&\n]| (?:and|or|-) ", re.IGNORECASE)


@dataclass(frozen=True)
class Match:
    species: frozenset[str]
    """Of the model."""
    unmatched: tuple[str, ...]
    """Names, or members of a group, that fit no species of the model."""


class SpeciesNames:
    def __init__(
        self,
        known: Sequence[str],
        groups: Mapping[str, Sequence[str]],
        aliases: Path | None = None,
    ) -> None:
        self.set_groups(groups)
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for path in filter(None, (BUILT_IN_ALIASES, aliases)):
            for row in read_settings_sheet(path, _ALIAS_COLUMNS):
                for name in _listed(row.text("names")):
                    self._aliases[_key(name)].add(_key(row.text("species")))
        self._known = {species: self._meanings(species) for species in known}

    def set_groups(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._groups = {_key(group): members for group, members in groups.items()}

    def match(self, name: str) -> Match:
        """A name may be one species, a genus, a group, or a list such as "spruce / pine"."""
        if _key(name) not in self._groups and (species := self._fitting(name)):
            return Match(species, ())
        fitting = {member: self._fitting(member) for member in self._members(name)}
        unmatched = tuple(member for member, species in fitting.items() if not species)
        return Match(frozenset().union(*fitting.values()), unmatched)

    def certainly(self, name: str) -> frozenset[str]:
        """The model's species that can only be this: a class "pine" need not be Scots pine."""
        wanted = self._meanings(name)
        return frozenset(
            species
            for species, meanings in self._known.items()
            if all(any(_includes(broad, meaning) for broad in wanted) for meaning in meanings)
        )

    def distinct(self, declared: Iterable[str]) -> list[str]:
        """The species to teach a model, from every use of a name on manifests.

        Groups and lists give their members, and synonyms keep their first spelling. Of a genus and
        its species, whichever is used more is kept.
        """
        uses: Counter[frozenset[str]] = Counter()
        spellings: dict[frozenset[str], str] = {}
        for name in declared:
            for member in self._members(name):
                meanings = frozenset(self._meanings(member))
                uses[meanings] += 1
                spellings.setdefault(meanings, member)
        for broad in sorted(uses, key=lambda meanings: min(map(len, meanings))):
            narrower = [
                other
                for other in uses
                if other != broad and all(any(_includes(b, o) for b in broad) for o in other)
            ]
            if narrower and broad in spellings:
                is_rarer = uses[broad] <= sum(uses[other] for other in narrower)
                for dropped in [broad] if is_rarer else narrower:
                    spellings.pop(dropped, None)
        return list(spellings.values())

    def _members(self, name: str) -> list[str]:
        parts = [name] if _key(name) in self._groups else _listed(name) or [name]
        return [member for part in parts for member in self._groups.get(_key(part), [part])]

    def _fitting(self, name: str) -> frozenset[str]:
        exact = frozenset(species for species in self._known if _key(species) == _key(name))
        if _SEPARATORS.search(name):
            return exact
        related = frozenset(
            species
            for species, meanings in self._known.items()
            for one in meanings
            for other in self._meanings(name)
            if _includes(one, other) or _includes(other, one)
        )
        if exact or not related:
            return related
        # A declared species that was overlooked would be held against the supplier.
        return related | {species for species in self._known if self._may_mean(name, species)}

    def _may_mean(self, name: str, species: str) -> bool:
        """Names that no alias explains go by their words: "oak" covers a class "white oak"."""
        if _key(name) not in self._aliases and f" {_key(species)} " in f" {_key(name)} ":
            return True
        words = [] if _key(species) in self._aliases else _key(species).split()
        return any(self._meanings(name).intersection(self._aliases.get(word, ())) for word in words)

    def _meanings(self, name: str) -> set[str]:
        """The scientific names that a name stands for, following the user's aliases of aliases."""
        direct = self._aliases.get(_key(name), {_key(name)})
        return {meaning for each in direct for meaning in self._aliases.get(each, {each})}


def read_settings_sheet(path: Path, columns: Sequence[Column]) -> list[Row]:
    """A table that the settings name, so that a fault in it is a fault in the settings."""
    try:
        rows = list(read_sheet(sheet_bytes(path), columns))
        for row in rows:
            if not row.text("species"):
                raise row.error("the species is blank")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise UsageError(f"{path}: {error}") from None
    return rows


def in_words(names: Iterable[str]) -> str:
    return ", ".join(name.replace("_", " ") for name in names)


def _listed(names: str) -> list[str]:
    return [name.strip() for name in _SEPARATORS.split(names) if name.strip()]


def _key(name: str) -> str:
    return re.sub(r" spp?\.?$", "", species_key(name.replace("-", " ")))


def _includes(broad: str, narrow: str) -> bool:
    """A genus includes its species."""
    return f"{narrow} ".startswith(f"{broad} ")
