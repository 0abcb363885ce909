import pytest

from forecase.events.event import Event
from forecase.simulation import BEGINS
from forecase.stream.kafka.zone_shift import ZoneShift
from forecase.times import DAY, HOUR


@pytest.mark.parametrize(
    ("ahead", "hours"),
    [
        ([HOUR - 1, HOUR - 50, HOUR + 2], 1),
        ([-5 * HOUR - 3] * 9 + [-DAY], -5),
        ([5.5 * HOUR] * 3, 5.5),
        ([0] * 100 + [2 * HOUR] * 20, 2),
        ([HOUR] * 2, 0),
        ([-1] * 20, 0),
        ([-HOUR / 2] * 20, 0),
        ([-30 * DAY] * 20, 0),
        ([-minutes * 60 for minutes in range(0, 120, 6)], 0),
    ],
)
def test_only_a_steady_shift_that_a_zone_could_cause_is_told_and_only_once(ahead, hours, caplog):
    shift = ZoneShift()
    for each in ahead:
        shift.warn_once([Event("k", "a", BEGINS + each)], [BEGINS])
    assert shift.hours == hours
    assert caplog.text.count("--local-epochs") == bool(hours)
