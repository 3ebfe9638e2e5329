"""The templates, and the filters that they may use. Everything is escaped."""

import math
from collections.abc import Iterable
from datetime import datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from millsight.config.settings import Settings
from millsight.dashboard import wording
from millsight.dashboard.uploads import MOST_PHOTOS


def load_templates(settings: Settings) -> Environment:
    def clock(moment: datetime, layout: str = "%Y-%m-%d %H:%M") -> str:
        return moment.astimezone(settings.dashboard.time_zone).strftime(layout)

    templates = Environment(
        loader=PackageLoader("millsight.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {
        "clock": clock,
        "number": wording.number,
        "counted": wording.counted,
        "percent": wording.percent,
        "sentence": wording.sentence,
        "species": wording.species_name,
        "diameter": wording.diameter_of,
        "basis": wording.basis_in_words,
        "explanation": wording.explanation_of,
        "change": wording.change_in_words,
        "marks": wording.marks_of,
        "no_volume": wording.no_volume_in_words,
        "lack": wording.lack_of,
        "doubt": wording.doubt_in_words,
        "scale": wording.scale_in_words,
        "signed": wording.signed,
        "axis_top": axis_top,
        "polyline": polyline,
    }
    templates.globals |= {
        "settings": settings.dashboard,
        "differences": wording.differences,
        "MOST_PHOTOS": MOST_PHOTOS,
        "PLACES": wording.PLACES,
        "FINDINGS": wording.FINDINGS,
        "NOTHING": wording.NOTHING,
    }
    # Compiling holds the interpreter, so it is done before the sorting line starts.
    for name in templates.list_templates():
        templates.get_template(name)
    return templates


def axis_top(greatest: float) -> float:
    """A round number that is no less, and whose half is round too."""
    if greatest <= 0:
        return 2
    power = 10.0 ** math.floor(math.log10(greatest))
    return next(
        step * power for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if step * power >= greatest
    )


def polyline(values: Iterable[float], top: float) -> str:
    """The points of an SVG line, one unit apart, on a chart whose axis ends at `top`."""
    return " ".join(f"{index},{top - value:.1f}" for index, value in enumerate(values))
