"""The user's dated list of protected species."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dateutil.parser import parse

from millsight.errors import UsageError
from millsight.fraud.names import read_settings_sheet
from millsight.manifests.columns import SPECIES_COLUMN
from millsight.sheets.headings import Column

_COLUMNS = (SPECIES_COLUMN, Column("since", ("date", "listed", "listed on", "from")))


@dataclass(frozen=True)
class Listing:
    species: str
    since: date | None

    def applies_on(self, day: date) -> bool:
        return self.since is None or self.since <= day


def read_protected(path: Path) -> list[Listing]:
    listings = []
    for row in read_settings_sheet(path, _COLUMNS):
        try:
            listings.append(Listing(row.text("species"), _date(row.text("since"))))
        except (ValueError, OverflowError):
            cause = f"{row.text('since')!r} is not one certain date; write it as 2024-11-25"
            raise UsageError(f"{path}: {row.error(cause)}") from None
    return listings


def _date(text: str) -> date | None:
    if not text:
        return None
    if not re.search(r"\d{4}", text) or len(re.findall(r"\w+", text)) < 3:
        raise ValueError(text)
    # A year that comes first is followed by the month, and dotted dates put the day first.
    day_first = [False] if re.match(r"\d{4}", text) else [True] if "." in text else [False, True]
    (day,) = {parse(text, dayfirst=choice).date() for choice in day_first}
    return day
