"""The days and hours in which a rollout's nodes may start. Times are UTC without a zone, as the database has them."""

import re
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from functools import cache

from ironic_lite import errors
from ironic_lite.objects.rollouts import Window

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS = tuple(name[:3] for name in _DAY_NAMES)
_HOURS = re.compile(r"([0-9]{1,2})(?::([0-5][0-9]))? ?- ?([0-9]{1,2})(?::([0-5][0-9]))?")
_DAY = timedelta(days=1)


def parse(days: list[str] | None = None, hours: str | None = None, timezone: str = "UTC") -> Window:
    """A day is a name, or a range such as "mon-fri"."""
    if not (days or hours):
        raise errors.Invalid('A window needs "days", "hours" or both.')
    if timezone != "UTC" and timezone not in _zone_names():
        raise errors.Invalid(f'The window\'s time zone "{timezone[:80]}" is unknown. Use a name such as Europe/Berlin.')
    if hours is not None:
        _parse_hours(hours)
    chosen = {day for text in days or () for day in _parse_days(text)}
    return Window(days=tuple(day for day in _DAYS if day in chosen), hours=hours, timezone=timezone)


@cache
def _zone_names() -> set[str]:
    # The API's machine and a conductor's could disagree on "localtime".
    return zoneinfo.available_timezones() - {"localtime"}


def _parse_days(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split("-")]
    if len(names) > 2 or not all(name in _DAYS + _DAY_NAMES for name in names):
        raise errors.Invalid(f'The window\'s day "{text[:80]}" must be one of {", ".join(_DAYS)}, or such as mon-fri.')
    first, last = _DAYS.index(names[0][:3]), _DAYS.index(names[-1][:3])
    return [_DAYS[(first + offset) % 7] for offset in range((last - first) % 7 + 1)]


def _parse_hours(text: str) -> tuple[timedelta, timedelta]:
    """When the window opens and closes, from the midnight before it opens."""
    if match := _HOURS.fullmatch(text):
        numbers = [int(part) for part in match.groups("0")]
        opens, closes = (timedelta(hours=hour, minutes=minute) for hour, minute in (numbers[:2], numbers[2:]))
        if opens < _DAY and closes <= _DAY and opens != closes:
            return opens, closes if closes > opens else closes + _DAY
    raise errors.Invalid('The window\'s hours must be two different times of day, such as "22:00-06:00".')


def _periods(window: Window, moment: datetime) -> Iterator[tuple[datetime, datetime]]:
    """From `moment` on and without end, each time that the window opens and closes."""
    zone = UTC if window.timezone == "UTC" else zoneinfo.ZoneInfo(window.timezone)
    offsets = _parse_hours(window.hours) if window.hours else (timedelta(), _DAY)
    # Yesterday's period may run past midnight.
    day = moment.replace(tzinfo=UTC).astimezone(zone).date() - _DAY
    while True:
        if not window.days or _DAYS[day.weekday()] in window.days:
            # Adding to a time in a zone moves the wall clock, so the hours stay the same in summer time.
            midnight = datetime.combine(day, time(), zone)
            opens, closes = ((midnight + offset).astimezone(UTC).replace(tzinfo=None) for offset in offsets)
            if closes > max(opens, moment):
                yield max(opens, moment), closes
        day += _DAY


def next_opening(window: Window, moment: datetime) -> datetime:
    """`moment` itself, if the window is open then."""
    return after_open_time(window, moment, timedelta())


def is_open(window: Window, moment: datetime) -> bool:
    return next_opening(window, moment) == moment


def after_open_time(window: Window, moment: datetime, needed: timedelta) -> datetime:
    """The first time at which the window is open, and has been open for `needed` in all since `moment`."""
    if not (window.days or window.hours):
        return moment + needed
    periods = _periods(window, moment)
    opens, closes = next(periods)
    while needed >= closes - opens:
        needed -= closes - opens
        opens, closes = next(periods)
    return opens + needed
