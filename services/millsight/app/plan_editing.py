"""The sort plan, as the Sorting page shows it, tries it and saves it."""

from collections import Counter
from collections.abc import Sequence

from pydantic import ValidationError

from millsight.config.editing import with_plan
from millsight.config.settings import Settings
from millsight.config.sorting import SortingSettings
from millsight.dashboard.setup import (
    BinOutcome,
    NumberedRule,
    Plan,
    PlanChange,
    PlanPreview,
    RuleInWords,
)
from millsight.errors import InputError, explain
from millsight.events.base import derive_id
from millsight.events.logs import Log
from millsight.sorting.plan import SortPlan
from millsight.sorting.review import review_plan


def describe_plan(settings: Settings, known_species: Sequence[str] | None) -> Plan:
    sorting = settings.sorting
    return Plan(
        version=_version(sorting),
        default_bin=sorting.default_bin,
        deadline_ms=sorting.deadline_ms,
        rules=[NumberedRule(number=n, rule=rule) for n, rule in enumerate(sorting.rules, 1)],
        in_words=[
            RuleInWords(
                number=rule.number, bin=rule.bin, name=rule.name, asks=rule.asks, cameras=own.camera
            )
            for rule, own in zip(SortPlan.of(settings).rules, sorting.rules, strict=True)
        ],
        warnings=review_plan(settings, known_species),
    )


def preview_plan(
    settings: Settings, change: PlanChange, logs: Sequence[Log], known_species: Sequence[str] | None
) -> PlanPreview:
    changed = settings.model_copy(update={"sorting": _changed(settings.sorting, change)})
    present, proposed = SortPlan.of(settings), SortPlan.of(changed)
    choices = [(log.camera_id, present.choose(log), proposed.choose(log)) for log in logs]
    now = Counter((camera_id, old.bin) for camera_id, old, _ in choices)
    then = Counter((camera_id, new.bin) for camera_id, _, new in choices)
    by_rule = Counter(new.rule.number for *_, new in choices if new.rule)
    return PlanPreview(
        log_count=len(logs),
        moved_count=sum(old.bin != new.bin for _, old, new in choices),
        bins=[
            BinOutcome(camera_id=key[0], bin=key[1], now=now[key], then=then[key])
            for key in sorted(now | then)
        ],
        logs_by_rule=[by_rule[rule.number] for rule in proposed.rules],
        warnings=review_plan(changed, known_species),
    )


def with_changed_plan(change: PlanChange, text: str, written: Settings) -> str:
    old = written.sorting
    if change.version != _version(old):
        raise InputError("someone has changed the plan since you opened it: reload the page")
    numbers = [each.number for each in change.rules if each.number]
    if len(set(numbers)) < len(numbers) or max(numbers, default=0) > len(old.rules):
        raise InputError("number: each may be given once, and only that of a present rule")
    new = _changed(old, change)
    names = "default_bin", "deadline_ms"
    values = {
        name: getattr(new, name) for name in names if getattr(new, name) != getattr(old, name)
    }
    return with_plan(text, values, [(each.number, each.rule) for each in change.rules])


def check_plan_took(change: PlanChange, settings: Settings) -> None:
    if _changed(settings.sorting, change) != settings.sorting:
        raise InputError("a MILLSIGHT_SORTING variable overrides the file: change it there")


def _changed(sorting: SortingSettings, change: PlanChange) -> SortingSettings:
    values = {"default_bin": change.default_bin, "deadline_ms": change.deadline_ms}
    try:
        return SortingSettings.model_validate(
            dict(sorting) | values | {"rules": [each.rule for each in change.rules]}
        )
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _version(sorting: SortingSettings) -> str:
    return derive_id(sorting.model_dump_json(include={"default_bin", "deadline_ms", "rules"}))
