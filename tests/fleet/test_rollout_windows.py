"""The windows in which a rollout's nodes may start, and the estimate of its end."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ironic_lite.fleet import rollout_limits, windows
from ironic_lite.objects.rollouts import Rollout, State, Window

DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
HOUR = timedelta(hours=1)


@settings(derandomize=True, deadline=None)
@given(
    st.sets(st.sampled_from(DAYS), min_size=1),
    # None of these zones changes its clocks between 04:00 and 23:00.
    st.lists(st.integers(4, 23), min_size=2, max_size=2, unique=True),
    st.sampled_from(["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Pacific/Auckland"]),
    st.datetimes(datetime(2030, 1, 1), datetime(2031, 1, 1)),
)
def test_a_window_follows_the_clock_on_the_wall(days, hours, zone, moment):
    opens, closes = hours
    window = windows.parse(list(days), f"{opens}:00-{closes}:00", zone)

    def is_open(moment):
        local = moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone))
        today, yesterday = DAYS[local.weekday()] in days, DAYS[local.weekday() - 1] in days
        if opens < closes:
            return today and opens <= local.hour < closes
        return (today and local.hour >= opens) or (yesterday and local.hour < closes)

    opening = windows.next_opening(window, moment)
    assert windows.is_open(window, moment) == is_open(moment)
    assert is_open(opening)
    assert not any(is_open(moment + HOUR * number) for number in range((opening - moment) // HOUR))


def test_a_range_of_days_may_pass_the_weekend():
    assert windows.parse(["Friday - mon"]).days == ("mon", "fri", "sat", "sun")


@pytest.mark.parametrize(
    ("limits", "largest_rack", "hours"),
    [
        ({}, 0, 4),
        ({"spread_by": "extra.rack"}, 6, 6),
        # Three hours today, and the last nodes start when the window opens again.
        ({"start_window": Window(hours="00:00-03:00")}, 0, 25),
    ],
)
def test_the_estimate_allows_for_the_limits(limits, largest_rack, hours):
    now = datetime(2030, 1, 1)
    progress = {"state": State.RUNNING, "succeeded": 2, "succeeded_seconds": 7200, "pending": 8, "max_parallel": 2}
    rollout = Rollout.new(**progress | {"start_window": Window()} | limits)
    assert rollout_limits.estimate_end(rollout, now, [], largest_rack) == now + hours * HOUR
