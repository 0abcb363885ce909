"""Working time, against cases worked out by hand and against a count of every minute."""

import math
import random
import subprocess
import sys
from bisect import bisect_left, bisect_right
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

import numpy as np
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


def test_a_make_up_working_day_has_the_usual_hours():
    # In 2024 China worked on Sunday 29 September and Saturday 12 October.
    hours = ["Mon-Thu 09:00-12:00", "Mon-Thu 13:00-18:00", "Fri-Sat 09:00-12:00"]
    calendar = Calendar(hours, "+08:00", "CN")
    assert_takes(calendar, "2024-09-28T11:00+08", 5, "2024-09-29T14:00+08")
    assert_takes(calendar, "2024-10-12T09:00+08", 8, "2024-10-12T18:00+08")
    closed = Calendar(hours, "+08:00", "CN", ["2024-09-29"])
    assert_takes(closed, "2024-09-28T11:00+08", 5, "2024-09-30T14:00+08")


def test_a_half_day():
    calendar = Calendar(OFFICE, BERLIN, "DE", ["2026-12-31 13:00-24:00"])
    assert_takes(calendar, "2026-12-31T11:00+01", 3, "2027-01-04T10:00+01")


def test_the_days_off_are_listed_by_name():
    calendar = Calendar(OFFICE, "Europe/London", "GB", ["2026-04-02 12:00 - 17:00", "2026-04-07"])
    assert calendar.days_off(at("2026-04-01T23:30Z"), at("2026-04-30T00:00Z")) == [
        (date(2026, 4, 2), "Off 12:00-17:00"),
        (date(2026, 4, 3), "Good Friday"),
        (date(2026, 4, 7), "Day off"),
    ]
    assert Calendar().days_off(0, 1e9) == []


def test_only_a_calendar_that_never_stops_is_continuous():
    assert Calendar().is_continuous and Calendar(["Mon-Sun 00:00-24:00"], BERLIN).is_continuous
    assert not (Calendar(OFFICE).is_continuous or Calendar(days_off=["2026-01-01"]).is_continuous)


@pytest.mark.parametrize("hours", [[], OFFICE])
@pytest.mark.parametrize("latest", [False, True])
def test_arrays_give_the_same_bits_as_single_times(hours, latest):
    calendar, chance = Calendar(hours, BERLIN), np.random.default_rng(0)
    odd = [math.nan, math.inf, -1.5, 0.0, -6e10, 2.5e11, 8.0 * HOUR]
    starts = np.concatenate([chance.uniform(-2e9, 6e9, 80), np.arange(48.0) * HOUR, odd[2:]])
    starts = np.append(starts, math.nan)[:, None]
    others = np.concatenate([10 ** chance.uniform(-3, 11, 60), odd])
    rows = [(start, other) for start in starts.ravel().tolist() for other in others.tolist()]
    spans, ends = calendar.between_many(starts, others), calendar.after_many(starts, others, latest)
    np.testing.assert_array_equal(spans.ravel(), [calendar.between(*row) for row in rows])
    np.testing.assert_array_equal(ends.ravel(), [calendar.after(*row, latest) for row in rows])
    assert (np.isnan(ends) == np.isnan(starts + others)).all()
    assert calendar.after_many(-6e10, 5.0) == calendar.after(-6e10, 5.0)


@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_a_count_of_every_minute(seed):
    chance = random.Random(seed)
    zone, first = [
        (BERLIN, "2026-03-20"),
        ("America/New_York", "2026-10-24"),
        ("Australia/Lord_Howe", "2026-09-26"),  # changes by half an hour
        ("Pacific/Apia", "2011-12-22"),  # left out 30 December
        ("Asia/Shanghai", "2025-01-24"),  # the Spring Festival, between two make-up days
        ("-03:00", "2026-01-01"),
    ][seed % 6]
    began = datetime.fromisoformat(first).replace(tzinfo=UTC)
    country, holidays, made_up = None, [], []

    def span():
        return chance.sample(range(0, 1_440, 15), 2)

    def written(a, b):
        return f"{a // 60}:{a % 60:02}-{b // 60}:{b % 60:02}"

    shifts = [(chance.randrange(7), *span()) for _ in range(5)]
    shifts.append((6, chance.choice([75, 135]), chance.choice([150, 600])))
    if zone == "Asia/Shanghai":
        country, made_up = "CN", [date(2025, 1, 26), date(2025, 2, 8)]
        holidays = [date(2025, 1, 28) + timedelta(each) for each in range(8)]
        usual = span()
        shifts = [(0, *span()), *((weekday, *usual) for weekday in range(1, 5))]
    days_off = [began.date() + timedelta(chance.randrange(18)) for _ in range(2)]
    half_days = [(began.date() + timedelta(chance.randrange(18)), *span()) for _ in range(8)]
    calendar = Calendar(
        [f"{DAYS[weekday]} {written(a, b)}" for weekday, a, b in shifts],
        zone,
        country,
        [*map(str, days_off), *(f"{day} {written(a, b)}" for day, a, b in half_days)],
    )

    def is_worked(clock):
        minute = clock.hour * 60 + clock.minute
        days = [(clock.date(), minute), (clock.date() - timedelta(1), minute + 1440)]
        return any(
            (2 if day in made_up else day.weekday()) == weekday and a <= since < a + (b - a) % 1_440
            for day, since in days
            if day not in days_off and day not in holidays
            for weekday, a, b in shifts
        ) and not any(
            day == off and a <= since < a + (b - a) % 1_440
            for day, since in days
            for off, a, b in half_days
        )

    times = [began.timestamp() + each * MINUTE for each in range(18 * 1_440)]
    local = ZoneInfo("Etc/GMT+3" if zone == "-03:00" else zone)
    clocks = [datetime.fromtimestamp(each, local).replace(tzinfo=None) for each in times]
    # A shift that has ended does not begin again when the clocks go back.
    counts = list(accumulate(map(is_worked, accumulate(clocks, max)), initial=0))
    rows = []
    for _ in range(500):
        start, end = sorted(chance.sample(range(len(times)), 2))
        seconds = (counts[end] - counts[start]) * MINUTE
        earliest = times[bisect_left(counts, counts[end], start)]
        assert calendar.between(times[start], times[end]) == seconds
        assert calendar.after(times[start], seconds) == earliest
        if counts[end] < counts[-1]:
            latest = times[bisect_right(counts, counts[end]) - 1]
            assert calendar.after(times[start], seconds, latest=True) == latest
            rows.append((times[start], times[end], seconds, earliest, latest))
    starts, ends, seconds, earliest, latest = np.array(rows).T
    assert (calendar.between_many(starts, ends) == seconds).all()
    assert (calendar.after_many(starts, seconds) == earliest).all()
    assert (calendar.after_many(starts, seconds, latest=True) == latest).all()


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"working_hours": ["9 to 5"]}, "--working-hours.*Mon-Fri 09:00-17:00"),
        ({"working_hours": ["Mon 09:00-24:30"]}, "--working-hours"),
        ({"working_hours": ["Mon-Fry 09:00-17:00"]}, "--working-hours"),
        ({"timezone": "Berlin"}, "--sla-timezone.*Europe/Madrid"),
        ({"timezone": "Europe"}, "--sla-timezone"),
        ({"timezone": ""}, "--sla-timezone"),
        ({"holidays": "XX"}, "--holidays.*DE-BY"),
        ({"holidays": "utils"}, "--holidays"),
        ({"holidays": "DE-XX"}, "--holidays.*DE-BE"),
        ({"days_off": ["24.12.2026"]}, "--day-off.*2026-12-24"),
        ({"days_off": ["2026-12-24 12:00"]}, "--day-off.*12:00-17:00"),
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
