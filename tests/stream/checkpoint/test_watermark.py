"""The time that events show, under `--clock events`."""

import pytest

from forecase.events.event import Event
from forecase.simulation import BEGINS
from forecase.stream.checkpoint.watermark import Watermark, min_watermark
from forecase.stream.kafka.topics import TopicOffsets
from forecase.stream.state.offsets import StoredOffsets
from forecase.times import DAY, HOUR, MINUTE


def watermark_after(*events, **how):
    watermark, topic = Watermark(True, **how), TopicOffsets("topic", {0: 0}, {0: 0}, {0: 0})
    for case_id, seconds in events:
        watermark.observe([Event(case_id, "Open", BEGINS + seconds)])
    for _ in range(2):
        watermark.tick(topic, StoredOffsets())
    stored = StoredOffsets(partitions=watermark.advance(StoredOffsets(), {0: 0}))
    return min_watermark(stored, [0]) - BEGINS


@pytest.mark.parametrize("ahead", [MINUTE, HOUR, 29 * DAY, 200 * DAY, 73 * 365 * DAY])
def test_no_single_case_moves_the_time_for_the_others(ahead):
    usual = ("A", 5), ("B", 5)
    assert watermark_after(*usual, ("stray", ahead)) == 5
    assert watermark_after(*usual, ("stray", ahead), ("stray", ahead + 1), *usual) == 5
    assert watermark_after(*usual, ("stray", ahead), *usual, ("another", ahead)) == 5


def test_two_cases_move_it_and_so_does_one_in_a_sorted_replay():
    events = ("A", 0), ("B", 1), ("C", 29 * DAY), ("A", 30 * DAY)
    assert watermark_after(*events) == 29 * DAY
    assert watermark_after(*events, is_sorted=True) == 30 * DAY
