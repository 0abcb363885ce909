"""Working time, against cases worked out by hand and against a count of every minute."""

import math
import random
import subprocess
import sys
from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest

from forecase.errors import ForecaseError
from forecase.models.sla.business_calendar import Calendar
from forecase.times import DAY, HOUR, MINUTE, WEEK

OFFICE = ["Mon-Fri 09:00-17:00"]
BERLIN = "Europe/Berlin"
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def at(text):
    return datetime.fromisoformat(text).timestamp()


def assert_takes(calendar, start, hours, end):
    assert calendar.after(at(start), hours * HOUR) == at(end)
    assert calendar.between(at(start), at(end)) == hours * HOUR


@pytest.mark.parametrize(
    ("start", "hours", "end"),
    [
        # 6 March 2026 is a Friday. A day's work ends at closing time, and not on Monday.
        ("2026-03-06T09:00+01", 8, "2026-03-06T17:00+01"),
        # One hour on Friday, three on Monday.
        ("2026-03-06T16:00+01", 4, "2026-03-09T12:00+01"),
        # After closing time, all four on Monday.
        ("2026-03-06T19:30+01", 4, "2026-03-09T13:00+01"),
        ("2026-03-07T11:00+01", 0, "2026-03-07T11:00+01"),
        # Two on the Thursday before Easter, none on Good Friday or Easter Monday, two on Tuesday.
        ("2026-04-02T15:00+02", 4, "2026-04-07T11:00+02"),
        # Epiphany is a holiday in Bavaria.
        ("2026-01-05T16:00+01", 2, "2026-01-07T10:00+01"),
        # The 24th is a day off, the 25th a holiday, and then comes a weekend.
        ("2026-12-23T16:00+01", 2, "2026-12-28T10:00+01"),
        # The clocks change over these two weekends, and the office still opens at nine.
        ("2026-03-27T16:00+01", 2, "2026-03-30T10:00+02"),
        ("2026-10-23T16:00+02", 2, "2026-10-26T10:00+01"),
    ],
)
def test_an_office_in_munich(start, hours, end):
    assert_takes(Calendar(OFFICE, BERLIN, "DE-BY", ["2026-12-24"]), start, hours, end)


def test_a_country_has_only_the_holidays_of_all_its_parts():
    assert_takes(Calendar(OFFICE, BERLIN, "de"), "2026-01-05T16:00+01", 2, "2026-01-06T10:00+01")


def test_a_night_shift_is_as_long_as_the_night():
    nights = Calendar(["Sat 22:00-06:00"], BERLIN)
    assert_takes(nights, "2026-03-21T12:00+01", 8, "2026-03-22T06:00+01")
    assert_takes(nights, "2026-03-28T12:00+01", 7, "2026-03-29T06:00+02")
    assert_takes(nights, "2026-10-24T12:00+02", 9, "2026-10-25T06:00+01")


def test_a_shift_that_ends_at_a_time_that_is_skipped_or_repeated():
    early = Calendar(["Sun 01:00-02:30"], BERLIN)
    assert early.between(at("2026-03-28T00:00Z"), at("2026-03-30T00:00Z")) == 1 * HOUR
    assert early.between(at("2026-10-24T00:00Z"), at("2026-10-26T00:00Z")) == 1.5 * HOUR


def test_a_day_off_alone_stops_the_clock_from_midnight_to_midnight():
    calendar = Calendar(timezone=BERLIN, days_off=["2026-03-29"])
    assert_takes(calendar, "2026-03-28T23:00+01", 2, "2026-03-30T01:00+02")
    assert (calendar.day_seconds, calendar.week_seconds) == (DAY, WEEK)


@pytest.mark.parametrize(
    ("hours", "day", "week"),
    [
        ([], 24, 168),
        ([*OFFICE, "Sat 09:00-13:00"], 8, 44),
        (["Mon-Fri 09:00-12:00", "monday - friday 13:00-17:00"], 7, 35),
        (["Sun-Thu 8:00-24:00", "Mon 07:00-10:00"], 16, 81),
        (["Sun 22:00-06:00", "Mon 04:00-08:00"], 8, 10),
    ],
)
def test_the_usual_day_and_week(hours, day, week):
    calendar = Calendar(hours)
    assert (calendar.day_seconds, calendar.week_seconds) == (day * HOUR, week * HOUR)


def test_any_time_and_any_duration_get_an_answer():
    calendar = Calendar(OFFICE)
    for start, end in [
        ("0001-01-01T09:00Z", "0001-01-05T17:00Z"),
        ("1969-12-01T09:00Z", "1970-02-06T17:00Z"),
        ("2100-12-06T09:00Z", "2101-02-04T17:00Z"),
        ("0001-01-01T09:00Z", "9999-12-31T17:00Z"),
    ]:
        # Each runs from a Monday morning to a Friday evening.
        assert_takes(calendar, start, 40 * math.ceil((at(end) - at(start)) / WEEK), end)
    assert calendar.after(0, 1e300) == pytest.approx(1e300 * 168 / 40)
    assert calendar.after(0, math.inf) == calendar.between(0, math.inf) == math.inf
    assert calendar.between(WEEK, 0) == -40 * HOUR


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_a_count_of_every_minute(seed):
    chance = random.Random(seed)
    zone, first = [
        (BERLIN, "2026-03-20"),
        ("America/New_York", "2026-10-24"),
        ("Australia/Lord_Howe", "2026-09-26"),  # changes by half an hour
        ("Pacific/Apia", "2011-12-22"),  # left out 30 December
    ][seed % 4]
    began = datetime.fromisoformat(first).replace(tzinfo=UTC)
    shifts = [(chance.randrange(7), *chance.sample(range(0, 1_440, 15), 2)) for _ in range(5)]
    shifts.append((6, chance.choice([75, 135]), chance.choice([150, 600])))
    days_off = [began.date() + timedelta(chance.randrange(18)) for _ in range(2)]
    hours = [f"{DAYS[d]} {a // 60}:{a % 60:02}-{b // 60}:{b % 60:02}" for d, a, b in shifts]
    calendar = Calendar(hours, zone, None, [each.isoformat() for each in days_off])

    def is_worked(clock):
        minute = clock.hour * 60 + clock.minute
        return any(
            day.weekday() == weekday and day not in days_off and a <= since < a + (b - a) % 1_440
            for day, since in [(clock.date(), minute), (clock.date() - timedelta(1), minute + 1440)]
            for weekday, a, b in shifts
        )

    times = [began.timestamp() + each * MINUTE for each in range(18 * 1_440)]
    clocks = [datetime.fromtimestamp(each, ZoneInfo(zone)).replace(tzinfo=None) for each in times]
    # A shift that has ended does not begin again when the clocks go back.
    counts = list(accumulate(map(is_worked, accumulate(clocks, max)), initial=0))
    for _ in range(500):
        start, end = sorted(chance.sample(range(len(times)), 2))
        seconds = (counts[end] - counts[start]) * MINUTE
        assert calendar.between(times[start], times[end]) == seconds
        assert (
            calendar.after(times[start], seconds) == times[bisect_left(counts, counts[end], start)]
        )


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"working_hours": ["9 to 5"]}, "--working-hours.*Mon-Fri 09:00-17:00"),
        ({"working_hours": ["Mon 09:00-24:30"]}, "--working-hours"),
        ({"working_hours": ["Mon-Fry 09:00-17:00"]}, "--working-hours"),
        ({"timezone": "Berlin"}, "--sla-timezone.*Europe/Berlin"),
        ({"timezone": "Europe"}, "--sla-timezone"),
        ({"timezone": ""}, "--sla-timezone"),
        ({"holidays": "XX"}, "--holidays.*DE-BY"),
        ({"holidays": "utils"}, "--holidays"),
        ({"holidays": "DE-XX"}, "--holidays.*DE-BE"),
        ({"days_off": ["24.12.2026"]}, "--day-off.*2026-12-24"),
        ({"days_off": ["2206-12-24"]}, "--day-off.*2100"),
    ],
)
def test_a_bad_setting_is_named(settings, advice):
    with pytest.raises(ForecaseError, match=advice):
        Calendar(**settings)


def test_it_imports_nothing_heavy():
    code = (
        "import sys; from forecase.models.sla.business_calendar import Calendar; "
        "Calendar(['Mon 9:00-17:00']); "
        "assert not {'torch', 'pandas', 'holidays'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
