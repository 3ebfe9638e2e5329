"""Species from what the mill has stored: the loads to learn from, and the logs to ask about."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from millsight.app.species.background import describe_model
from millsight.app.species.examples import DeliveredLoad, DeliveredLog, examples_of
from millsight.config.settings import Settings
from millsight.dashboard.history.database import MIGRATIONS, one
from millsight.dashboard.history.pictures import stored_picture
from millsight.dashboard.history.species import StoredLog, named_logs, recent_logs
from millsight.dashboard.species import (
    LookAlikes,
    ModelComparison,
    ModelTrial,
    OfferedLog,
)
from millsight.dashboard.stage import DashboardStage, history_path
from millsight.errors import InputError
from millsight.events.base import derive_id
from millsight.events.logs import Log
from millsight.fraud.names import SpeciesNames
from millsight.species.library import ModelLibrary, write_record
from millsight.species.model import SpeciesModel
from millsight.species.training.examples import Example, Job
from millsight.species.training.fitting import DefaultMethod
from millsight.species.training.from_loads import possible_species, train_from_loads
from millsight.species.training.look_alikes import group_examples_by_look

_MOST_RECENT_LOGS = 4000
_MOST_NAMED_LOGS = 3000
_MOST_SEARCHED_LOGS = 3000
_MOST_GROUPED_LOGS = 800
_SURE_PROBABILITY = 0.9
_SPARED_LOAD_SHARE = 0.15
_MOST_SPARED_LOADS = 10
_KEPT_SHARE_OF_A_SPECIES = 0.65


def loads_in_history(settings: Settings) -> list[DeliveredLoad]:
    """The latest first: recent logs, and all that scalers have named."""
    with _reading(settings) as db:
        found = [*recent_logs(db, _MOST_RECENT_LOGS), *named_logs(db, _MOST_NAMED_LOGS)]
        by_load: dict[str, list[StoredLog]] = defaultdict(list)
        for each in {each.log.id: each for each in found}.values():
            by_load[each.delivery.key if each.delivery else each.log.load_id].append(each)
        if not by_load:
            raise InputError("the history holds no crops that are large enough to show grain")
        return [
            DeliveredLoad(
                key,
                logs[0].delivery.manifest if logs[0].delivery else None,
                logs[0].log.seen_at.astimezone(settings.dashboard.time_zone).date(),
                [
                    DeliveredLog(each.log.id, [_crop_of(db, each.log)], each.named_as)
                    for each in logs
                ],
            )
            for key, logs in by_load.items()
        ]


def retrain(settings: Settings, by: str, job: Job) -> None:
    """Add a model to the library, with a note of how it compares with the one in use."""
    library, warnings = ModelLibrary(settings), list[str]()
    job.on_advice = job.on_problem = warnings.append
    old = library.in_use()
    known = old.profile.species if old else []
    examples = examples_of(loads_in_history(settings), settings, known)
    spared = _spare_loads(examples, set(old.metadata.loads if old else ()))
    held = [each for each in examples if each.load and each.load.id in spared]
    kept = [each for each in examples if each.load and each.load.id not in spared]
    new = train_from_loads(kept, DefaultMethod(), job)

    if lost := [name for name in known if name not in new.profile.species]:
        warnings.append(f"the old model names {', '.join(lost)}, and this one does not")
    comparison = None
    if held:
        before, after = (_try(model, held, settings, job) for model in (old, new))
        comparison = ModelComparison(loads=spared, log_count=len(held), old=before, new=after)
    note = {
        "trained_at": datetime.now(UTC),
        "trained_by": by,
        "comparison": comparison,
        "warnings": list(dict.fromkeys(warnings))[-10:],
    }
    library.add(new)
    note_file = library.path_of(new.profile.version).with_suffix(".json")
    write_record(note_file, describe_model(new).model_copy(update=note))


def find_look_alikes(
    settings: Settings, dealt_with: Set[str], job: Job
) -> tuple[list[LookAlikes], set[str]]:
    """Groups of the latest unknown and doubtful logs, and the logs that need no name after all."""
    with _reading(settings) as db:
        wanting = [
            each.log
            for each in recent_logs(db, _MOST_SEARCHED_LOGS)
            if not each.named_as and each.log.id not in dealt_with
            if (each.log.species_confidence or 0) < _SURE_PROBABILITY
        ]
        logs = {Example("", _crop_of(db, log)): log for log in wanting[:_MOST_GROUPED_LOGS]}
    examples, guesses = list(logs), dict[Example, str]()
    if model := ModelLibrary(settings).in_use():
        # They may have come before this model did.
        answers = job.map_examples(
            "Naming", lambda at: model.identify([examples[at].picture()]), examples
        )
        examples = [e for e, a in answers.items() if (a.confidence or 0) < _SURE_PROBABILITY]
        guesses = {each: answer.candidates[0].species for each, answer in answers.items()}

    groups = []
    for members in group_examples_by_look(examples, job) if examples else ():
        offered = [
            OfferedLog(log_id=log.id, picture_id=log.picture_id or "", load_id=log.load_id)
            for log in map(logs.__getitem__, members)
        ]
        [(guess, votes)] = Counter(map(guesses.get, members)).most_common(1)
        groups.append(
            LookAlikes(
                id=derive_id(*(each.log_id for each in offered)),
                logs=offered,
                suggestion=guess if 2 * votes > len(members) else None,
            )
        )
    grouped = {each.log_id for group in groups for each in group.logs}
    return groups, {log.id for log in logs.values()} - grouped


def _crop_of(db: sqlite3.Connection, log: Log) -> bytes:
    return stored_picture(db, log.picture_id) or b""


def _spare_loads(examples: Sequence[Example], learned_before: Set[str]) -> list[str]:
    """The latest loads that the old model did not learn from, and the new one can do without."""
    taught: dict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        taught[example.load.id if example.load else ""].update(possible_species(example))
    total = sum(taught.values(), Counter[str]())
    left, spared = total.copy(), list[str]()
    wanted = min(max(_SPARED_LOAD_SHARE * len(taught), 1), _MOST_SPARED_LOADS)
    for load_id, counts in taught.items():
        needed = any(left[n] - c < _KEPT_SHARE_OF_A_SPECIES * total[n] for n, c in counts.items())
        if len(spared) < wanted and load_id not in learned_before and not needed:
            spared.append(load_id)
            left -= counts
    return spared


def _try(
    model: SpeciesModel | None, held: Sequence[Example], settings: Settings, job: Job
) -> ModelTrial:
    if model is None:
        return ModelTrial(version=None, named=0, names_right=None)
    names = SpeciesNames(model.profile.species, settings.species_groups, settings.fraud.aliases)
    answers = job.map_examples(
        "Comparing old and new", lambda at: model.identify([held[at].picture()]).species, held
    )
    agreeing = [
        any(answer in names.match(name).species for name in possible)
        for example, answer in answers.items()
        if answer and (possible := possible_species(example))
    ]
    return ModelTrial(
        version=model.profile.version,
        named=sum(map(bool, answers.values())) / len(held),
        names_right=sum(agreeing) / len(agreeing) if agreeing else None,
    )


@contextmanager
def _reading(settings: Settings) -> Iterator[sqlite3.Connection]:
    """One view of a history that may be in use. An earlier release's is upgraded in a copy."""
    path = history_path(settings)
    if not path.is_file():
        raise InputError(f"{path}: there is no history; give the mill's --config or --data-dir")
    try:
        with closing(sqlite3.connect(path)) as db:
            db.execute("BEGIN")
            if one(db, "PRAGMA user_version") == len(MIGRATIONS):
                yield db
                return
            with TemporaryDirectory(dir=path.parent) as folder:
                copied = settings.model_copy(update={"data_dir": Path(folder)})
                with closing(sqlite3.connect(history_path(copied))) as copy:
                    db.backup(copy)
                with closing(DashboardStage(copied).history) as history, history.reading() as new:
                    yield new
    except sqlite3.Error as error:
        raise InputError(f"cannot read the history {path}: {error}") from None
