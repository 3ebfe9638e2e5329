"""Days and hours on the mill's clock. A zone of None is the computer's own."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated

from pydantic import AfterValidator, Field

Day = Annotated[date, Field(ge=date(1971, 1, 1), le=date(2199, 1, 1))]


def _check_month(month: str) -> str:
    if not re.fullmatch("(19[89]|20[0-9]|21[0-8])[0-9]-(0[1-9]|1[0-2])", month):
        raise ValueError("must be a year and a month, such as 2026-06")
    return month


Month = Annotated[str, AfterValidator(_check_month)]


def local_time(seconds: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(seconds, UTC).astimezone(zone)


def today(zone: tzinfo | None) -> date:
    return datetime.now(UTC).astimezone(zone).date()


def midnight(day: date, zone: tzinfo | None) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def span(first: date | None, last: date | None, zone: tzinfo | None) -> tuple[int, int]:
    """From the start of one day to the end of another, in seconds; either may be left open."""
    start = midnight(first, zone) if first else 0
    return start, midnight(last + timedelta(1), zone) if last else 2**40


@dataclass(frozen=True)
class Period:
    last_day: date
    days: int
    zone: tzinfo | None

    @property
    def first_day(self) -> date:
        return self.last_day - timedelta(self.days - 1)

    @property
    def span(self) -> tuple[int, int]:
        return span(self.first_day, self.last_day, self.zone)

    def steps(self) -> list[int]:
        """When each day starts; or, of one day, each of its 23 to 25 hours."""
        if self.days == 1:
            return list(range(*self.span, 3600))
        return [midnight(self.first_day + timedelta(day), self.zone) for day in range(self.days)]
