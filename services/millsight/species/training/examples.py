"""Labelled pictures: finding them in a folder, and working through them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TypeVar

from millsight.errors import InputError
from millsight.events.species import species_key
from millsight.species.wood import WoodRegion, find_wood
from millsight.vision.crops import log_of_crop, photo_of_crop
from millsight.vision.files import find_pictures, is_picture_file, read_picture
from millsight.vision.pictures import Picture, decode_picture

Result = TypeVar("Result")

LEAST_PICTURES = 3
LEAST_PICTURES_IN_ALL = 10
ADVISED_PICTURES = 30
LEAST_SIZE_PX = 16
MOST_SPECIES = 500
SPLIT_FOLDERS = (("train", "training"), ("val", "valid", "validation"), ("test", "testing"))


@dataclass(frozen=True)
class DeclaredLoad:
    id: str
    shares: Mapping[str, float] = field(default_factory=dict)
    """Of each species on its manifest, as far as that says. Empty with no manifest."""
    supplier: str | None = None
    day: date | None = None


@dataclass(frozen=True, eq=False)
class Example:
    species: str
    """Empty when only its load's manifest says anything of it."""
    source: Path | bytes | Picture
    log: str | None = None
    """Views of one log share it."""
    batch: str | None = None
    """Pictures taken together, in one light or from one stand, share it."""
    load: DeclaredLoad | None = None
    photo: str | None = None
    """Crops that were cut from one photo share it."""
    preselected: bool = False
    """Whether atypical logs were passed over in labelling it, as from manifests or in groups."""

    def picture(self) -> Picture:
        if isinstance(self.source, bytes):
            return decode_picture(self.source)
        return read_picture(self.source) if isinstance(self.source, Path) else self.source

    def wood(self) -> WoodRegion:
        """The wood in the picture, if there is any to learn from."""
        wood = find_wood(self.picture())
        name = (
            self.source
            if isinstance(self.source, Path)
            else f"a picture of {self.species or self.log}"
        )
        if min(wood.picture.shape[:2]) < LEAST_SIZE_PX:
            raise InputError(f"{name}: the wood is under {LEAST_SIZE_PX} px across")
        if (wood.picture[::4, ::4] == wood.picture[0, 0]).all():
            raise InputError(f"{name}: the picture is blank")
        return wood


def _ignore(_: object) -> None:
    pass


@dataclass
class Job:
    """How long work is run and followed."""

    threads: int = 1
    on_progress: Callable[[str, float], None] = lambda step, share: None
    on_problem: Callable[[str], None] = _ignore
    """Told of each picture or species that is left out, and of a model that is unfit."""
    on_advice: Callable[[str], None] = _ignore
    _told: set[str] = field(default_factory=set)

    def map(self, step: str, work: Callable[[int], Result], count: int) -> list[Result]:
        results = []
        self.on_progress(step, 0)
        with ThreadPoolExecutor(self.threads) as pool:
            for result in pool.map(work, range(count)):
                results.append(result)
                self.on_progress(step, len(results) / count)
        return results

    def map_examples(
        self, step: str, work: Callable[[int], Result], examples: Sequence[Example]
    ) -> dict[Example, Result]:
        """Results for the pictures that can be used. The others are reported, once."""

        def attempt(index: int) -> Result | InputError:
            try:
                return work(index)
            except InputError as error:
                return error.with_traceback(None)

        results = {}
        for example, result in zip(examples, self.map(step, attempt, len(examples)), strict=True):
            if isinstance(result, InputError):
                self.leave_out(f"{result}. It is left out: replace or remove it")
            else:
                results[example] = result
        return results

    def leave_out(self, problem: str) -> None:
        if problem not in self._told:
            self._told.add(problem)
            self.on_problem(problem)


def find_examples(folder: Path, job: Job, spellings: dict[str, str] | None = None) -> list[Example]:
    """The pictures of `folder/<species>/`. A subfolder of a species is a batch.

    `spellings` gathers the first spelling of each species, for other folders to follow.
    """
    layout = "put each species' pictures in a folder of its own, such as oak/ and beech/"
    if not folder.is_dir():
        raise InputError(f"{folder}: {'not a' if folder.exists() else 'no such'} folder; {layout}")
    examples: list[Example] = []
    spellings = {} if spellings is None else spellings
    for inner in sorted(folder.iterdir()):
        if not inner.is_dir() or inner.name.startswith((".", "__MACOSX", "@eaDir")):
            continue
        if inner.name.lower() in SPLIT_FOLDERS[0]:
            raise InputError(f"{inner} is a part of a data set, not a species: give it as DIR")
        files = find_pictures(inner)
        if not files:
            job.on_advice(f"{inner}: the folder holds no pictures: add some, or remove it")
        species = spellings.setdefault(species_key(inner.name), inner.name)
        for file in files:
            *subfolders, _ = file.relative_to(inner).parts
            batch = subfolders[0] if subfolders else None
            log = log_of_crop(file)
            # `run --save-crops` makes a folder for each load.
            load = DeclaredLoad(str(file.parent)) if subfolders and log != file else None
            photo = photo_of_crop(file)
            examples.append(Example(species, file, str(log), batch, None if photo else load, photo))
    if not examples:
        raise InputError(f"{folder}: no species folder with pictures was found; {layout}")
    if loose := sum(is_picture_file(file) for file in folder.iterdir()):
        job.on_advice(f"{folder}: {loose} pictures lie in no species' folder, and are not used")
    return examples


def enough_of(examples: Sequence[Example], job: Job) -> list[Example]:
    """Leave out species with too few pictures, and refuse a set too small to learn from."""
    counts = Counter(example.species for example in examples)
    advice = f"aim for {ADVISED_PICTURES} or more of each species, from different logs"
    if len(counts) > MOST_SPECIES:
        raise InputError(f"there are {len(counts)} species folders; the limit is {MOST_SPECIES}")
    if len(counts) == 1:
        raise InputError(
            f"there are pictures of only one species, {examples[0].species}: add a folder for at "
            "least one more, or give the folder that holds the species' folders"
        )
    kept = [example for example in examples if counts[example.species] >= LEAST_PICTURES]
    if len(kept) < LEAST_PICTURES_IN_ALL or len({example.species for example in kept}) < 2:
        found = ", ".join(f"{name}: {count}" for name, count in counts.most_common(5))
        raise InputError(
            f"too few pictures ({found or 'none is readable'}). Training needs at least "
            f"{LEAST_PICTURES} each of two species, and {LEAST_PICTURES_IN_ALL} in all; {advice}"
        )
    for name, count in counts.items():
        if count < LEAST_PICTURES:
            job.leave_out(
                f"{name} is left out: too few pictures ({count}). "
                f"It needs at least {LEAST_PICTURES}; {advice}"
            )
    return kept
